"""Writes `classifier.keras` and the SavedModel, which need nothing from this package."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from ccgan_tf.base import files
from ccgan_tf.data import preprocessing
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.run import Run

Reader = Callable[[tf.Tensor, int], tf.Tensor]


def stock_classifier(model: CCGAN) -> keras.Model:
    """Pixel values from 0 to 255, [N, S, S, 3] -> probabilities. It shares the model's weights."""
    size = model.config.image_size
    pixels = keras.Input((size, size, 3), name="pixels")
    logits = model.classifier.stock(pixels)
    activation = keras.layers.Activation(
        "sigmoid" if model.multi_label else "softmax", name="probabilities"
    )
    return keras.Model(pixels, activation(logits), name="classifier")


def chosen_classes(probabilities: tf.Tensor, multi_label: bool) -> tf.Tensor:
    """bool [N, K]: the likeliest class and, with several labels, all others from 0.5 up."""
    best = tf.one_hot(tf.argmax(probabilities, -1), probabilities.shape[-1]) > 0
    return best | (probabilities >= 0.5) if multi_label else best


def export(classifier: Classifier, run: Run) -> None:
    settings, model = classifier.settings, stock_classifier(classifier.model)
    with files.replacing(run.keras_model) as partial:
        model.save(partial)
    side = settings.config.load_size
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
        endpoint = _endpoint(read, side, model, settings.classes, settings.multi_label)
        archive.add_endpoint(name, endpoint, [spec])
    with files.replacing(run.saved_model) as partial:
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
        parts = tf.where(chosen_classes(probabilities, multi_label), names + "|", "")
        joined = tf.strings.reduce_join(parts, axis=-1)
        label = tf.strings.substr(
            joined, tf.zeros_like(joined, tf.int32), tf.strings.length(joined) - 1
        )
        return {"probabilities": probabilities, "label": label, "class_names": names}

    return serve
