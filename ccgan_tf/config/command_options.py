"""The options of the commands that read a run."""

import dataclasses
from pathlib import Path

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.fields import Checked, option
from ccgan_tf.config.options import MASKS


def _check_suffix(out: str | None, *suffixes: str) -> None:
    if out and Path(out).suffix.lower() not in suffixes:
        raise UserError(f"--out={out} must end in {' or '.join(suffixes)}.")


_OVERWRITE = "Replace a file that we did not write, or that was edited since."


@dataclasses.dataclass(frozen=True)
class RunOptions(Checked):
    """What every command that reads a run's data accepts."""

    data_dir: str | None = option(None, "Where stl10, voc2007 or tfds data is now, if it moved.")


@dataclasses.dataclass(frozen=True)
class EvaluateOptions(RunOptions):
    """Scores runs on held-out images, and compares them."""

    dataset: str | None = option(None, "Score on this folder or CSV file, not the run's own data.")
    eval_split: str | None = option(None, "The split to score on; by default the run's.")
    eval_crops: int | None = option(None, "Crops to average; by default the run's.", low=1)
    json: bool = option(False, "Print only JSON.")


@dataclasses.dataclass(frozen=True)
class InpaintOptions(RunOptions):
    """Draws a grid of in-paintings, of the given images or else of held-out ones."""

    out: str | None = option(None, "The grid, as .png or .pdf; by default grid.png.")
    out_dir: str | None = option(None, "Write each image here at its original size, as PNG.")
    overwrite: bool = option(False, _OVERWRITE)
    mask: str | None = option(
        None, "How holes are drawn; all is one row a scheme.", choices=(*MASKS, "all")
    )
    mask_file: str | None = option(None, "An image that is white in the hole and black elsewhere.")
    box: str | None = option(None, "The hole as left,top,right,bottom, in the image's pixels.")
    classical: bool = option(False, "Show the fill of Telea's method too, which needs no training.")
    count: int = option(8, "How many held-out images to show.", low=1, high=64)
    seed: int = option(0, "Seed of the choice of images and holes.", low=0, high=2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(hole is not None for hole in (self.mask, self.mask_file, self.box)) > 1:
            raise UserError("Give only one of --mask, --mask_file and --box.")
        _check_suffix(self.out, ".png", ".pdf")
        if self.out_dir and self.mask == "all":
            raise UserError("--out_dir writes one result an image: choose one --mask.")


@dataclasses.dataclass(frozen=True)
class PredictOptions(Checked):
    """Labels image files and folders."""

    out: str | None = option(None, "The CSV file to write; by default standard output.")
    overwrite: bool = option(False, _OVERWRITE)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_suffix(self.out, ".csv")


@dataclasses.dataclass(frozen=True)
class SuggestOptions(Checked):
    """Lists the unlabeled images whose labels would teach the most, in a CSV to train on."""

    out: str = option("to_label.csv", "The CSV file to write.")
    overwrite: bool = option(False, _OVERWRITE)
    dataset: str | None = option(None, "Where the run's folder or CSV file is now, if it moved.")
    unlabeled: str | None = option(None, "The folder to choose from; by default the run's.")
    count: int = option(50, "How many images to suggest.", low=1, high=10_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_suffix(self.out, ".csv")


@dataclasses.dataclass(frozen=True)
class ReportOptions(RunOptions):
    """Writes the HTML report of a run, finished or not, or of a set of folds."""

    out: str = option("report.html", "The page to write.")
    overwrite: bool = option(False, _OVERWRITE)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_suffix(self.out, ".html")
