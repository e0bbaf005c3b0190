"""The `predict` command: a label for each image file."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import PREDICTION_COLUMNS
from ccgan_tf.data import decoding
from ccgan_tf.data.readers.folder import find_images
from ccgan_tf.data.readers.table import label_cell, path_cell
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.results.exports import chosen_classes
from ccgan_tf.run import Run


class Prediction(NamedTuple):
    """One image's answer. With several labels, `confidence` is that of the least certain one."""

    path: str
    labels: tuple[str, ...]
    confidence: float
    probabilities: np.ndarray  # In the order of `class_names`.
    class_names: Sequence[str]

    @property
    def label(self) -> str:
        return "|".join(self.labels)


def expand(inputs: Sequence[str]) -> list[str]:
    """The files, and the images in the folders."""
    paths = [p for item in inputs for p in (find_images(item) if os.path.isdir(item) else [item])]
    if not paths:
        raise UserError(f"There are no images in {', '.join(inputs)}: check the path.")
    return paths


def predict_files(run: Run, inputs: Sequence[str]) -> list[Prediction]:
    paths, classifier = expand(inputs), Classifier(run)
    settings = classifier.settings
    readable, faults = [], []

    def images() -> Iterator[np.ndarray]:
        results = decoding.read_images(paths, settings.config.load_size)
        bar = console.progress("Predicting", len(paths), iterable=results, unit="", delay=2)
        for path, result in zip(paths, bar, strict=True):
            if isinstance(result, np.ndarray):
                readable.append(path)
                yield result
            else:
                faults.append(str(result))

    batches = [outputs.probabilities for outputs in classifier.stream(images())]
    if faults:
        text = console.listing(f"Cannot read {console.counted(len(faults), 'file')}:", faults)
        if not batches:
            raise UserError(text)
        console.warn(text)
    probabilities, names = np.concatenate(batches), np.array(settings.classes, object)
    chosen = chosen_classes(probabilities, settings.multi_label).numpy()
    return [
        Prediction(path, tuple(names[which]), float(row[which].min()), row, settings.classes)
        for path, row, which in zip(readable, probabilities, chosen, strict=True)
    ]


def csv_rows(predictions: Sequence[Prediction]) -> Iterator[Sequence[str]]:
    yield PREDICTION_COLUMNS
    yield from (
        (path_cell(p.path), label_cell(p.labels), f"{p.confidence:.6f}") for p in predictions
    )
