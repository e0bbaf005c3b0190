"""Every command's options. Training defaults are the paper's; `recipes.py` has the others."""

import dataclasses
from pathlib import Path
from typing import Any

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.fields import Checked, option, parse_duration
from ccgan_tf.config.methods import METHODS

MASKS = ("square", "center", "rectangle", "multi", "inverse")
FOLDS = tuple(str(fold) for fold in range(10))
STAGE_STEPS = {"train": "steps", "finetune": "finetune_steps"}  # The option for each length.
PREDICTION_COLUMNS = "path", "label", "confidence"
SIZE_STEP = 32  # The trunk halves the image five times.
LARGEST_SIZE = 256


@dataclasses.dataclass(frozen=True)
class Config(Checked):
    """Trains a classifier from few labels and many unlabeled images."""

    dataset: str = option("", "demo, stl10, voc2007, tfds:NAME, a folder, or a CSV file.")
    data_dir: str = option("~/tensorflow_datasets", "Where downloads go, or already are.")
    unlabeled: str | None = option(None, "A further folder of unlabeled images.")
    train_split: str | None = option(
        None, "The split to train on; by default the paper's, or train."
    )
    eval_split: str | None = option(None, "The split to score on; by default test, else val.")
    holdout: float = option(
        0.2,
        "Share of the labels set aside if no split is held out; 0 trains on all.",
        low=0,
        high=0.9,
    )
    fold: str = option(
        "0",
        "STL-10's official fold; elsewhere, a seeded draw of the labels.",
        choices=(*FOLDS, "all"),
    )
    labels_per_class: int | None = option(
        None, "Keep this many labels a class; the other images become unlabeled.", low=1
    )
    label_share: float = option(
        1.0, "Keep this share of the labeled images; the others become unlabeled.", low=1e-6, high=1
    )
    balance: bool = option(False, "Draw each class equally often from the labeled images.")

    recipe: str = option(
        "paper", "Whose defaults apply: the paper's, or our best.", choices=("paper", "tuned")
    )
    baseline: bool = option(False, "Also train on the labels alone, and report the difference.")
    method: str = option("ccgan2", "The training method.", choices=tuple(METHODS))
    image_size: int = option(64, "Side of the training crops, in pixels: a multiple of 32.", low=1)
    hole_size: int = option(0, "Side of the hole; by default half of the image.", low=0)
    lowres: int = option(0, "Side of the generator's low-resolution input: a quarter, or 0.", low=0)
    mask: str = option("square", "How holes are drawn.", choices=MASKS)
    noise: bool = option(False, "Give the context generator a noise input too.")
    unet: bool = option(False, "Give the context generator the mask, and skip connections.")
    hole_every: int = option(1, "One in this many unlabeled images gets a hole.", low=1)
    trunk: str = option("vgg", "The paper's VGG-A', or a faster trunk.", choices=("vgg", "compact"))
    width: int = option(
        64,
        "Scales both networks: VGG-A' has this many channels in its first layer.",
        low=1,
        high=512,
    )
    backbone: str | None = option(
        None, "A pretrained trunk: a KerasHub preset, a .keras file, or an earlier run."
    )
    frozen_share: float = option(
        0.5, "Share of the backbone's layers, from the first on, that never change.", low=0, high=1
    )
    spread: int = option(
        0, "Unlabeled images that a backbone's first class head learns from.", low=0, high=50_000
    )
    pooled_head: bool = option(False, "The heads read the mean of the last map, not all of it.")
    dropout: float = option(0.5, "Channel dropout before the class head.", low=0, high=0.95)

    class_weight: float = option(1.0, "Weight of the classification loss.", low=0)
    consistency_weight: float = option(
        0.0, "Weight of the loss that ties a strong view of an image to a weak one.", low=0
    )
    consistency_ramp: int = option(500, "Steps over which that weight rises.", low=1)
    reconstruction_weight: float = option(0.0, "Weight of an L1 loss inside the hole.", low=0)
    l2_penalty: float = option(0.0, "Weight of half the squared norm of the kernels.", low=0)

    load_size: int = option(0, "Shorter side of images as read; usually --image_size.", low=0)
    min_crop: float = option(1.0, "Smallest crop, as a share of the shorter side.", low=0.1, high=1)
    shift: float = option(0.0, "How far a crop may pass the edge, as its share.", low=0, high=0.5)
    flip: bool = option(True, "Mirror half of the images. Use --noflip for text or digits.")
    strong_augmentation: bool = option(False, "Also rotate and recolour the labeled images.")

    batch_size: int = option(100, "Labeled images a step.", low=2)
    unlabeled_ratio: int = option(1, "Unlabeled images a step, for each labeled one.", low=1)
    steps: int = option(100_000, "Training steps; with --time_limit, the most.", low=1)
    time_limit: str | None = option(None, "Fit the whole run into this time, such as 30m or 2h.")
    learning_rate: float = option(2e-4, "The discriminator's rate.", low=0)
    generator_rate: float = option(2e-4, "Adam's rate for the generator and patch critic.", low=0)
    beta1: float = option(0.5, "The discriminator's momentum.", low=0, high=0.999)
    decay: bool = option(False, "Warm the rates up, and lower them toward the end.")
    muon: bool = option(False, "Train the trunk's kernels with Muon, not Adam.")
    tether: float = option(0.0, "How hard Muon draws kernels back to their start.", low=0, high=100)
    average_decay: float = option(
        0.0, "Serve a moving average of the weights with this decay; 0 is none.", low=0, high=0.9999
    )
    finetune_steps: int = option(0, "Most steps of fine-tuning on whole images; 0 skips it.", low=0)
    eval_crops: int = option(1, "Random crops averaged for the score; 1 is the centre.", low=1)
    seed: int = option(0, "Seed of everything random.", low=0, high=2**31 - 1)

    precision: str = option(
        "auto", "auto is bfloat16 on GPUs that have it.", choices=("auto", "float32", "bfloat16")
    )
    run_dir: str | None = option(None, "Where the run goes; by default a name under runs/.")
    checkpoint_every: str = option("2m", "Time between checkpoints.")
    log_every: int = option(20, "Steps between rows of metrics.", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        size, method = self.image_size, METHODS[self.method]
        if size % SIZE_STEP or size > LARGEST_SIZE:
            below = min(size - size % SIZE_STEP, LARGEST_SIZE)
            near = [str(s) for s in (below, below + SIZE_STEP) if 0 < s <= LARGEST_SIZE]
            raise UserError(
                f"--image_size={size} is not a multiple of {SIZE_STEP} up to {LARGEST_SIZE}, which "
                f"the networks need: use {' or '.join(near)}."
            )
        object.__setattr__(self, "hole_size", self.hole_size or size // 2)
        object.__setattr__(self, "load_size", self.load_size or size)
        if self.hole_size >= size:
            raise UserError(
                f"--hole_size={self.hole_size} leaves no context: use less than {size}."
            )
        if not SIZE_STEP <= self.load_size <= 2 * LARGEST_SIZE:
            raise UserError(f"--load_size must be between {SIZE_STEP} and {2 * LARGEST_SIZE}.")
        for name in "lowres", "noise", "unet", "reconstruction_weight":
            if getattr(self, name) and not method.inpaints:
                raise UserError(
                    f"--{name} needs a generator that in-paints, and --method={self.method} has "
                    "none: drop the flag, or use a ccgan method."
                )
        if self.lowres not in (0, size // 4):
            raise UserError(
                f"--lowres must be a quarter of --image_size={size}: use --lowres={size // 4}."
            )
        if self.labels_per_class and self.label_share < 1:
            raise UserError("Give only one of --labels_per_class and --label_share.")
        if self.backbone and self.finetune_steps:
            raise UserError("A backbone is fine-tuned by the main stage: drop --finetune_steps.")
        if self.baseline and not self.uses_unlabeled:
            raise UserError(
                "--baseline would repeat this run, which uses the labels alone: drop it."
            )
        parse_duration(self.checkpoint_every, "checkpoint_every")
        if self.time_limit is not None:
            parse_duration(self.time_limit, "time_limit")

    def changed(self, **changes: Any) -> "Config":
        return dataclasses.replace(self, **changes)

    def labels_only(self) -> "Config":
        """The same, without the generator and all that reads unlabeled images."""
        names = (
            "baseline hole_size lowres noise unet spread consistency_weight reconstruction_weight"
        )
        unused = {name: getattr(Config, name) for name in names.split()}
        return self.changed(method="supervised", **unused)

    def check_labels(self, multi_label: bool) -> None:
        if multi_label and METHODS[self.method].critic == "classes":
            raise UserError(
                f"--method={self.method} assumes one class an image, and this data has several: "
                "use ccgan2 or ccgan_patch."
            )

    @property
    def drops_labels(self) -> bool:
        """Whether only a seeded draw of the labels is kept."""
        return bool(self.labels_per_class or self.label_share < 1)

    @property
    def pool_ratio(self) -> int:
        """The unlabeled images that a step reads, for each labeled one."""
        return (
            self.unlabeled_ratio if METHODS[self.method].generator or self.consistency_weight else 0
        )

    @property
    def uses_unlabeled(self) -> bool:
        return bool(self.pool_ratio or (self.backbone and self.spread))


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
    mask: str | None = option(
        None, "How holes are drawn; all is one row a scheme.", choices=(*MASKS, "all")
    )
    mask_file: str | None = option(None, "An image that is white in the hole and black elsewhere.")
    box: str | None = option(None, "The hole as left,top,right,bottom, in the image's pixels.")
    count: int = option(8, "How many held-out images to show.", low=1, high=64)
    seed: int = option(0, "Seed of the choice of images and holes.", low=0, high=2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(hole is not None for hole in (self.mask, self.mask_file, self.box)) > 1:
            raise UserError("Give only one of --mask, --mask_file and --box.")
        if self.out and Path(self.out).suffix.lower() not in (".png", ".pdf"):
            raise UserError(f"--out={self.out} must end in .png or .pdf.")
        if self.out_dir and self.mask == "all":
            raise UserError("--out_dir writes one result an image: choose one --mask.")


@dataclasses.dataclass(frozen=True)
class PredictOptions(Checked):
    """Labels image files and folders."""

    out: str | None = option(None, "The CSV file to write; by default standard output.")


@dataclasses.dataclass(frozen=True)
class SuggestOptions(Checked):
    """Lists the unlabeled images whose labels would teach the most, in a CSV to train on."""

    out: str = option("to_label.csv", "The CSV file to write.")
    dataset: str | None = option(None, "Where the run's folder or CSV file is now, if it moved.")
    unlabeled: str | None = option(None, "The folder to choose from; by default the run's.")
    count: int = option(50, "How many images to suggest.", low=1, high=10_000)


@dataclasses.dataclass(frozen=True)
class ReportOptions(RunOptions):
    """Writes the HTML report of a run, finished or not, or of a set of folds."""

    out: str = option("report.html", "The page to write.")
