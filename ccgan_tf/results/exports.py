"""Writes `classifier.keras` and the SavedModel, which need nothing from this package."""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import tensorflow as tf

from ccgan_tf.base import files
from ccgan_tf.data import preprocessing
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.model import answers

Reader = Callable[[tf.Tensor, int], tf.Tensor]


def write_keras(classifier: Classifier, path: Path) -> None:
    with files.replacing(path) as partial:
        _standalone(classifier).save(partial)


def _standalone(classifier: Classifier) -> keras.Model:
    return answers.standalone(classifier.network, classifier.size, classifier.multi_label)


def write_saved_model(classifier: Classifier, path: Path) -> None:
    model, side = _standalone(classifier), classifier.config.load_size
    archive = keras.export.ExportArchive()
    archive.track(model)
    inputs: dict[str, tuple[Reader, tf.TensorSpec]] = {
        "serving_default": (preprocessing.decode, tf.TensorSpec([None], tf.string, "image_bytes")),
        "pixels": (
            preprocessing.standardize,
            tf.TensorSpec([None, None, None, 3], tf.uint8, "images"),
        ),
    }
    for name, (read, spec) in inputs.items():
        endpoint = _endpoint(read, side, model, classifier.classes, classifier.multi_label)
        archive.add_endpoint(name, endpoint, [spec])
    with files.replacing(path) as partial:
        archive.write_out(str(partial), verbose=False)


def _endpoint(
    read: Reader,
    side: int,
    model: keras.Model,
    classes: Sequence[str],
    multi_label: bool,
) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    def view(item: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(
            preprocessing.central_square(read(item, side), side), [side, side, 3]
        )

    @tf.autograph.experimental.do_not_convert
    def serve(batch: tf.Tensor) -> dict[str, tf.Tensor]:
        views = tf.map_fn(
            tf.autograph.experimental.do_not_convert(view),
            batch,
            fn_output_signature=tf.TensorSpec([side, side, 3], tf.uint8),
        )
        probabilities = model(preprocessing.fit_square(views, model.input_shape[1]))
        names = tf.tile(tf.constant([classes]), [tf.shape(probabilities)[0], 1])
        parts = tf.where(answers.chosen_classes(probabilities, multi_label), names + "|", "")
        joined = tf.strings.reduce_join(parts, axis=-1)
        label = tf.strings.substr(
            joined, tf.zeros_like(joined, tf.int32), tf.strings.length(joined) - 1
        )
        return {"probabilities": probabilities, "label": label, "class_names": names}

    return serve
