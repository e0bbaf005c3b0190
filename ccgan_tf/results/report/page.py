"""Gathers what the report shows. `report.html.j2` lays it out, and escapes every name."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ccgan_tf.base import files
from ccgan_tf.commands.evaluate import data_is_gone, evaluate_runs, own_data
from ccgan_tf.commands.inpaint import examples
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import EvaluateOptions
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.inference.classifier import central_views, draw_keep, fill_holes, load_generator
from ccgan_tf.results import grids as grid
from ccgan_tf.results import summary, tables
from ccgan_tf.results.report import pictures
from ccgan_tf.results.scoring import Evaluation
from ccgan_tf.run import Run
from ccgan_tf.training import health

LARGEST_MATRIX = 30  # With more classes, the commonest confusions are listed instead.


def write_report(path: Path, evaluations: Sequence[Evaluation], dataset: Dataset | None) -> None:
    """One page for a run, or for a set of folds; pictures of images come from the first run."""
    runs = [Run(Path(evaluation["run"])) for evaluation in evaluations]
    first, settings = evaluations[0], runs[0].settings()
    metrics = [run.metrics() for run in runs]
    confusion: collections.Counter[tuple[str, str]] = collections.Counter()
    for evaluation in evaluations:
        confusion.update({(true, guess): n for true, guess, n in evaluation.get("confusion", [])})
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.j2").render(
        name=(runs[0].path.parent if len(runs) > 1 else runs[0].path).resolve().name,
        group=summary.group(evaluations),
        evaluations=evaluations,
        first=first,
        classes=settings.classes,
        pool=settings.pool_images - settings.labeled_images
        if settings.config.uses_unlabeled
        else 0,
        findings=dict.fromkeys(finding for rows in metrics for finding in health.diagnose(rows)),
        curves=pictures.of_figure(pictures.curves(metrics)),
        confusion=confusion,
        largest_matrix=LARGEST_MATRIX,
        mistakes=_mistakes(first, dataset),
        grid=_grid(runs[0], dataset)
        if dataset and METHODS[settings.config.method].inpaints
        else None,
        settings=dataclasses.asdict(settings.config),
        requested=[*settings.requested, "dataset", "unlabeled"],
        gain=summary.gain(evaluations),
        percent=summary.percent,
        protocol=summary.protocol,
        published_note=tables.PUBLISHED_NOTE,
    )
    files.write_text(path, page)


def _mistakes(evaluation: Evaluation, dataset: Dataset | None) -> list[dict[str, Any]]:
    if not (dataset and dataset.held_out):
        return []
    images = dataset.held_out.images
    position = {name: n for n, name in enumerate(images.names())}
    shown = [mistake for mistake in evaluation.get("mistakes", []) if mistake["image"] in position]
    chosen = images[np.array([position[mistake["image"]] for mistake in shown], int)]
    return [
        {
            **mistake,
            "file": "/".join(Path(mistake["image"]).parts[-2:]),
            "picture": pictures.of_pixels(pixels),
        }
        for mistake, pixels in zip(shown, chosen, strict=True)
    ]


def _grid(run: Run, dataset: Dataset) -> str:
    model, views = load_generator(run), central_views(examples(dataset, 8, seed=0))
    result = fill_holes(model, views, draw_keep(model, len(views)))
    return pictures.of_figure(grid.draw(grid.stage_rows(result, "generated" in model.method.fakes)))


def report_runs(path: Path, runs: Sequence[Run], data_dir: str | None) -> None:
    """Scores the runs' newest checkpoints, and writes their report."""
    evaluations = evaluate_runs(runs, EvaluateOptions(data_dir=data_dir))
    config = runs[0].settings().config
    gone = not data_dir and data_is_gone(config)
    write_report(path, evaluations, None if gone else own_data(config, data_dir))
