"""The `predict` command: a label for each image file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccgan_tf.base import console, files, outputs
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.command_options import PredictOptions
from ccgan_tf.data.readers.folder import files_and_images_in
from ccgan_tf.data.readers.table import label_cell, path_cell
from ccgan_tf.data.reading import Reading
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.model.answers import chosen_classes
from ccgan_tf.run import Run

COLUMNS = "path", "label", "confidence"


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


def predict(run: Run, inputs: Sequence[str], options: PredictOptions) -> list[Prediction]:
    out = Path(options.out) if options.out else None
    if out:
        outputs.check(out, options.overwrite)
    predictions = _predict_files(files_and_images_in(inputs), Classifier.load(run))
    if out:
        with outputs.writing(out, options.overwrite) as partial:
            files.write_csv(partial, csv_rows(predictions))
    return predictions


def _predict_files(paths: Sequence[str], classifier: Classifier) -> list[Prediction]:
    reading = Reading(paths, classifier.config.load_size, classifier.intake, "Predicting")
    images = (decoded.pixels for _, decoded in reading)
    batches = [batch.probabilities for batch in classifier.stream(images)]
    if reading.faults:
        heading = f"Cannot read {console.counted(len(reading.faults), 'file')}:"
        text = console.listing(heading, list(reading.faults.values()))
        if not batches:
            raise UserError(text)
        console.warn(text)
    readable = [path for n, path in enumerate(paths) if n not in reading.faults]
    probabilities, names = np.concatenate(batches), np.array(classifier.classes, object)
    chosen = chosen_classes(probabilities, classifier.multi_label).numpy()
    return [
        Prediction(path, tuple(names[which]), float(row[which].min()), row, classifier.classes)
        for path, row, which in zip(readable, probabilities, chosen, strict=True)
    ]


def csv_rows(predictions: Sequence[Prediction]) -> Iterator[Sequence[str]]:
    yield COLUMNS
    yield from (
        (path_cell(p.path), label_cell(p.labels), f"{p.confidence:.6f}") for p in predictions
    )
