"""The `suggest` command: which unlabeled images to label next."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ccgan_tf.base import console, files, outputs
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.command_options import SuggestOptions
from ccgan_tf.data import sources
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.holdout import HOLDOUT
from ccgan_tf.data.readers.table import label_cell, path_cell
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.run import Run

CANDIDATES_PER_PICK = 10


def uncertainty(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """From 0 to 1: how close the two likeliest classes are, or any label is to 0.5."""
    if multi_label:
        return np.asarray(1 - np.abs(2 * probabilities - 1).min(1))
    second, first = np.sort(probabilities, 1)[:, -2:].T
    return np.asarray(1 - (first - second))


def pick_varied(features: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Greedily picks rows with a high weight that point away from those picked before."""
    unit = features - features.mean(0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
    distance = np.full(len(unit), 2.0)
    picks: list[int] = []
    for _ in range(min(count, len(unit))):
        gain = weights * distance
        gain[picks] = -1
        picks.append(int(gain.argmax()))
        distance = np.minimum(distance, np.maximum(1 - unit @ unit[picks[-1]], 0))
    return picks


def suggest(run: Run, options: SuggestOptions) -> list[str]:
    """Writes the run's whole data as a CSV file, suggestions first. Returns their paths."""
    config, count, out = run.settings.config, options.count, Path(options.out)
    outputs.check(out, options.overwrite)
    config = config.changed(
        dataset=options.dataset or config.dataset, unlabeled=options.unlabeled or config.unlabeled
    )
    config.check_sources()
    if not config.dataset_is_path:
        raise UserError(
            f"Suggestions need a run on a folder or CSV file, and this is on {config.dataset}."
        )
    entries = sources.list_entries(config.dataset, config.unlabeled)
    dataset = sources.load(config, run.settings.intake, entries)
    if not dataset.unlabeled:
        raise UserError("This run's data has no unlabeled images: give some with --unlabeled.")
    classifier = Classifier.load(run)
    bar = console.progress(
        "Scoring", len(dataset.unlabeled), iterable=dataset.unlabeled, unit="", delay=2
    )
    batches = (uncertainty(o.probabilities, classifier.multi_label) for o in classifier.stream(bar))
    doubt = np.concatenate(list(batches))
    candidates = np.argsort(-doubt, kind="stable")[: CANDIDATES_PER_PICK * count]
    probabilities, features = map(
        np.concatenate, zip(*classifier.stream(dataset.unlabeled[candidates]), strict=True)
    )
    names, classes = dataset.unlabeled.names(), classifier.classes
    guesses = {
        names[candidates[n]]: classes[probabilities[n].argmax()]
        for n in pick_varied(features, doubt[candidates], count)
    }
    with outputs.writing(out, options.overwrite) as partial:
        files.write_csv(partial, _rows(entries, dataset, guesses, out.absolute().parent.resolve()))
    return list(guesses)


def _rows(
    entries: Sequence[Entry], dataset: Dataset, guesses: dict[str, str], base: Path
) -> Iterator[Sequence[str]]:
    """Every image that was listed, with the labels that were set aside as the val split."""
    rows = {path: Entry(path) for path in guesses} | {entry.path: entry for entry in entries}
    rows |= {path: Entry(path) for path in dataset.unlabeled.names() if path not in rows}
    if dataset.held_out and dataset.held_out.name == HOLDOUT:
        rows |= {path: rows[path]._replace(split="val") for path in dataset.held_out.images.names()}
    yield "path", "label", "split", "guess"
    for path, labels, split in rows.values():
        cell = path_cell(Path(os.path.relpath(path, base)).as_posix())
        yield (
            cell,
            label_cell(labels),
            split,
            label_cell([guesses[path]] if path in guesses else []),
        )
