"""From class logits to answers: the one definition for scores, `predict` and every export."""

import keras
import tensorflow as tf

from ccgan_tf.networks.discriminator import Discriminator


def activation(multi_label: bool) -> str:
    return "sigmoid" if multi_label else "softmax"


def probabilities(logits: tf.Tensor, multi_label: bool) -> tf.Tensor:
    return getattr(tf.nn, activation(multi_label))(logits)


def chosen_classes(probabilities: tf.Tensor, multi_label: bool) -> tf.Tensor:
    """bool [N, K]: the likeliest class and, with several labels, all others from 0.5 up."""
    best = tf.one_hot(tf.argmax(probabilities, -1), probabilities.shape[-1]) > 0
    return best | (probabilities >= 0.5) if multi_label else best


def standalone(network: Discriminator, size: int, multi_label: bool) -> keras.Model:
    """Pixel values from 0 to 255, [N, S, S, 3] -> probabilities, in Keras's built-in layers.

    It shares the network's weights.
    """
    pixels = keras.Input((size, size, 3), name="pixels")
    last = keras.layers.Activation(activation(multi_label), name="probabilities")
    return keras.Model(pixels, last(network.as_layers(pixels)), name="classifier")
