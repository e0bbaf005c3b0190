"""Gathers what the report shows. `report.html.j2` lays it out, and escapes every name."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from ccgan_tf.base import outputs
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import STAGE_STEPS
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.inference.inpainter import Inpainter
from ccgan_tf.results import fills, grids, summary, wording
from ccgan_tf.results.records import Evaluation, Mistake, ScoredRun
from ccgan_tf.results.report import pictures
from ccgan_tf.run import LogRow, Run
from ccgan_tf.training import health

LARGEST_MATRIX = 30  # With more classes, the commonest confusions are listed instead.


class _ShownMistake(NamedTuple):
    mistake: Mistake
    file: str
    picture: str


def write_report(
    path: Path, scored: Sequence[ScoredRun], dataset: Dataset | None, overwrite: bool = True
) -> None:
    """One page for a run, or for a set of folds; pictures of images come from the first run."""
    (run, first), evaluations = scored[0], [each.evaluation for each in scored]
    settings, config = run.settings, run.fitted_config()
    metrics = [each.run.metrics() for each in scored]
    confusion: collections.Counter[tuple[str, str]] = collections.Counter()
    for evaluation in evaluations:
        confusion.update({(true, guess): n for true, guess, n in evaluation.get("confusion", [])})
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.j2").render(
        name=(run.path.parent if len(scored) > 1 else run.path).resolve().name,
        group=summary.group(scored),
        evaluations=evaluations,
        first=first,
        classes=settings.classes,
        pool=settings.pool_images - settings.labeled_images if config.uses_unlabeled else 0,
        findings=dict.fromkeys(finding for rows in metrics for finding in _findings(rows)),
        curves=pictures.of_figure(pictures.curves(metrics)),
        confusion=confusion,
        largest_matrix=LARGEST_MATRIX,
        mistakes=_mistakes(first, dataset),
        grid=_grid(run, dataset) if dataset and run.has_generator else None,
        fills=wording.fills(evaluations),
        settings=dataclasses.asdict(config),
        requested=[*settings.requested, "dataset", "unlabeled"],
        gain=wording.gain(evaluations),
        percent=wording.percent,
        protocol=wording.protocol,
        published_note=wording.PUBLISHED_NOTE,
    )
    with outputs.writing(path, overwrite) as partial:
        partial.write_text(page, "utf-8", errors="replace")


def _findings(rows: Sequence[LogRow]) -> list[str]:
    by_stage = ([row for row in rows if row.stage == stage] for stage in STAGE_STEPS)
    return [finding for own in by_stage for finding in health.diagnose(own)]


def _mistakes(evaluation: Evaluation, dataset: Dataset | None) -> list[_ShownMistake]:
    if not (dataset and dataset.held_out):
        return []
    images = dataset.held_out.images
    position = {name: n for n, name in enumerate(images.names())}
    shown = [mistake for mistake in evaluation.get("mistakes", []) if mistake["image"] in position]
    chosen = images[np.array([position[mistake["image"]] for mistake in shown], int)]
    return [
        _ShownMistake(each, "/".join(Path(each["image"]).parts[-2:]), pictures.of_pixels(pixels))
        for each, pixels in zip(shown, chosen, strict=True)
    ]


def _grid(run: Run, dataset: Dataset) -> str:
    inpainter = Inpainter.load(run)
    squares = fills.tiles(inpainter, dataset.examples(8, seed=0), run.settings.intake)
    whole = "generated" in METHODS[inpainter.config.method].fakes
    rows = grids.stage_rows(fills.fill_examples(inpainter, squares), whole, classical=True)
    return pictures.of_figure(grids.draw(rows))
