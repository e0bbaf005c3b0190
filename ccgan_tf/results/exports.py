"""Writes `classifier.keras` and the SavedModel, which need nothing from this package."""

import functools
from collections.abc import Callable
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
    model = _standalone(classifier)
    archive = keras.export.ExportArchive()
    archive.track(model)
    inputs: dict[str, tuple[Reader, tf.TensorSpec]] = {
        "serving_default": (
            functools.partial(preprocessing.decode, intake=classifier.intake),
            tf.TensorSpec([None], tf.string, "image_bytes"),
        ),
        "pixels": (
            preprocessing.standardize,
            tf.TensorSpec([None, None, None, 3], tf.uint8, "images"),
        ),
    }
    for name, (read, spec) in inputs.items():
        endpoint = _endpoint(read, model, classifier)
        archive.add_endpoint(name, endpoint, [spec])
    with files.replacing(path) as partial:
        archive.write_out(str(partial), verbose=False)


def _endpoint(
    read: Reader, model: keras.Model, classifier: Classifier
) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    config, size = classifier.config, classifier.size

    @tf.autograph.experimental.do_not_convert
    def view(item: tf.Tensor) -> tf.Tensor:
        image = read(item, config.load_size)[None]
        square = preprocessing.fit_square(image, size, config.whole_image)[0]
        return tf.ensure_shape(square, [size, size, 3])

    @tf.autograph.experimental.do_not_convert
    def serve(batch: tf.Tensor) -> dict[str, tf.Tensor]:
        views = tf.map_fn(view, batch, fn_output_signature=tf.TensorSpec([size, size, 3]))
        probabilities = tf.cond(
            tf.shape(batch)[0] > 0,
            lambda: model(views),  # An empty batch would crash the process in oneDNN.
            lambda: tf.zeros([0, len(classifier.classes)]),
        )
        names = tf.tile(tf.constant([classifier.classes]), [tf.shape(probabilities)[0], 1])
        parts = tf.where(
            answers.chosen_classes(probabilities, classifier.multi_label), names + "|", ""
        )
        joined = tf.strings.reduce_join(parts, axis=-1)
        label = tf.strings.substr(
            joined, tf.zeros_like(joined, tf.int32), tf.strings.length(joined) - 1
        )
        return {"probabilities": probabilities, "label": label, "class_names": names}

    return serve
