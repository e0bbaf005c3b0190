"""The trunks that are trained from scratch."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks.blocks import Block, Mode, UpdateRate, chain, named_weights
from ccgan_tf.networks.maps import Maps

SLOPE = 0.2


def layout(name: str, image_size: int) -> list[str]:
    """Each layer's channels as a multiple of the width; "p" pools and "s" has a stride of 2."""
    if name == "vgg":  # VGG-A'
        return "1p 2p 4 4p 8 8p 8 8p".split()
    # Large maps cost the most and teach the least, so this one strides past them.
    return [
        *["1s"] * (image_size > 32),
        *"2s 2 4p 4 8p 8".split(),
        *["8p", "8"] * (image_size >= 128),
    ]


class BlockTrunk(keras.layers.Layer):
    """Images in [-1, 1] -> features of `map_shape`."""

    learns_statistics = True

    def __init__(self, rng: np.random.Generator, name: str, image_size: int, width: int) -> None:
        super().__init__(name=name)
        self.blocks, side, channels = [], image_size, 3
        for index, layer in enumerate(layout(name, image_size), 1):
            sizes, pool, stride = (
                (channels, int(layer[0]) * width),
                "p" in layer,
                1 + ("s" in layer),
            )
            self.blocks.append(
                Block(f"block{index}", rng, sizes, stride=stride, pool=pool, slope=SLOPE)
            )
            side, channels = side // stride // (1 + pool), sizes[1]
        self.map_shape = side, side, channels
        self.built = True

    def bind(self, mode: Mode) -> Callable[..., tf.Tensor]:
        """Returns the function from images, and their `UpdateRate`, to features."""
        blocks = chain(self.blocks, mode)

        def trunk(images: tf.Tensor, update_rate: UpdateRate = None) -> tf.Tensor:
            return tf.cast(blocks(Maps(images), update_rate).batch_first(), tf.float32)

        return trunk

    def named_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self)

    def as_layers(self, pixels: keras.KerasTensor) -> keras.KerasTensor:
        """The features of pixel values from 0 to 255, through stock layers with these weights."""
        x = keras.layers.Rescaling(1 / 127.5, -1, name="scale")(pixels)
        for block in self.blocks:
            x = block.as_layers(x)
        return x
