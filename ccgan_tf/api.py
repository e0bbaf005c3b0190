"""The commands as functions. Keywords are the flags' names; a user's mistake raises `UserError`.

Each function checks its options first and imports TensorFlow only then, so mistakes answer at once.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ccgan_tf.base import files, runtime
from ccgan_tf.base.errors import UserError
from ccgan_tf.config import paths as places
from ccgan_tf.config import recipes
from ccgan_tf.config.fields import check_names
from ccgan_tf.config.options import (
    PREDICTION_COLUMNS,
    EvaluateOptions,
    InpaintOptions,
    PredictOptions,
    ReportOptions,
    SuggestOptions,
)

if TYPE_CHECKING:
    from ccgan_tf.commands.predict import Prediction
    from ccgan_tf.run import Run

PathLike = str | os.PathLike[str]
T = TypeVar("T")


def train(**options: Any) -> dict[str, Any]:
    """Trains, resumes or extends a run. Returns its scores as `evaluate` does, and `run_dir`."""
    started = time.monotonic()
    given = {name: value for name, value in options.items() if value is not None}
    if "run_dir" in given and "dataset" not in given:
        given = _first_command(given["run_dir"]) | given
    config = recipes.resolve(given)
    places.check_sources(config)
    place = Path(config.run_dir) if config.run_dir else places.default_run_dir(config, given)
    largest_map = config.batch_size * config.image_size**2 * config.width
    with runtime.tensorflow(small_ops=largest_map <= 2**22 and not config.backbone):
        from ccgan_tf.commands.train.command import train_runs
        from ccgan_tf.results.summary import summarize

        evaluations = train_runs(given, place, started)
        return (summarize(evaluations) if evaluations else {}) | {"run_dir": str(place)}


def evaluate(*runs: PathLike, **options: Any) -> dict[str, Any]:
    """Scores runs. Returns `metric`, `mean`, `std`, a record for each of `runs`, and `groups`."""
    checked, found = _checked(EvaluateOptions, options), _find(*runs)
    with runtime.tensorflow():
        from ccgan_tf.commands.evaluate import evaluate_runs
        from ccgan_tf.results.summary import summarize

        evaluations = evaluate_runs(found, checked)
    if all(evaluation["score"] is None for evaluation in evaluations):
        raise UserError("There are no held-out images to score: give labeled ones with --dataset.")
    return summarize(evaluations)


def inpaint(run: PathLike, *images: PathLike, **options: Any) -> dict[str, Any]:
    """Fills holes. Returns the paths written (`grid`, `images`) and the mean `psnr` by mask."""
    checked, found = _checked(InpaintOptions, options), _first(run)
    with runtime.tensorflow():
        from ccgan_tf.commands.inpaint import inpaint_images

        return inpaint_images(found, [os.fspath(image) for image in images], checked)


def predict(run: PathLike, *inputs: PathLike, **options: Any) -> list["Prediction"]:
    """Labels files and folders. Returns a `Prediction` for each readable image."""
    checked, found = _checked(PredictOptions, options), _first(run)
    if not inputs:
        raise UserError("Name the image files or folders to label, after the run.")
    out = checked.out and _output(checked.out, ".csv")
    if out and out.exists():
        with out.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(100) not in ("", ",".join(PREDICTION_COLUMNS) + "\n"):
                raise UserError(
                    f"{out} holds something other than predictions: choose another --out."
                )
    with runtime.tensorflow():
        from ccgan_tf.commands.predict import csv_rows, predict_files

        predictions = predict_files(found, [os.fspath(item) for item in inputs])
        if out:
            files.write_csv(out, csv_rows(predictions))
        return predictions


def suggest(run: PathLike, **options: Any) -> list[str]:
    """Writes a CSV file to fill in and train on. Returns the paths of the suggested images."""
    checked, found = _checked(SuggestOptions, options), _first(run)
    out = _output(checked.out, ".csv")
    if out.exists():
        raise UserError(f"{out} exists, and may hold your labels: choose another --out.")
    with runtime.tensorflow():
        from ccgan_tf.commands.suggest import suggest_labels

        return suggest_labels(found, out, checked)


def report(run: PathLike, **options: Any) -> Path:
    """Writes the report of a run or set of folds as it stands now. Returns its path."""
    checked, found = _checked(ReportOptions, options), _find(run)
    out = _output(checked.out, ".html")
    with runtime.tensorflow():
        from ccgan_tf.results.report.page import report_runs

        report_runs(out, found, checked.data_dir)
        return out


def _first_command(place: PathLike) -> dict[str, Any]:
    """The options that started the run in this directory, if there is one."""
    try:
        run, *_ = _find(place)
    except UserError:
        return {}
    settings = run.settings()
    options = {name: getattr(settings.config, name) for name in (*recipes.INCIDENTAL, "fold")}
    if run.path != Path(place).expanduser():
        options["fold"] = "all"
    return {
        name: value for name, value in options.items() if value is not None
    } | settings.requested


def _checked(cls: Callable[..., T], options: dict[str, Any]) -> T:
    check_names(cls, options)
    return cls(**{name: value for name, value in options.items() if value is not None})


def _output(name: str, suffix: str) -> Path:
    if not name.lower().endswith(suffix):
        raise UserError(f"--out={name} must end in {suffix}.")
    return Path(name)


def _find(*paths: PathLike) -> list["Run"]:
    from ccgan_tf.run import Run

    if not paths:
        raise UserError("Name at least one run directory.")
    return list(
        {run.path.resolve(): run for path in paths for run in Run.find(Path(path))}.values()
    )


def _first(path: PathLike) -> "Run":
    from ccgan_tf.run import Run

    return Run.one(Path(path))
