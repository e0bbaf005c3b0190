"""The context generator, which fills holes, and DCGAN's generator, which starts from noise."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks.blocks import (
    EPSILON,
    MOMENTUM,
    Block,
    Mode,
    bind_convolution,
    dense,
    initializer,
)
from ccgan_tf.networks.maps import Maps

NOISE_SIZE = 100


def encoder_channels(image_size: int, width: int) -> list[int]:
    """64, 128, 256, 512 at the paper's width; from 128 px on, one more layer of 512."""
    return [multiple * width for multiple in (1, 2, 4, 8, 8)[: 5 if image_size >= 128 else 4]]


class Decoder(keras.layers.Layer):
    """Transposed convolutions that mirror the encoder, from the bottleneck to images in [-1, 1]."""

    def __init__(self, rng: np.random.Generator, bottleneck: int, encoder: list[int]) -> None:
        super().__init__(name="decoder")
        sizes = itertools.pairwise([bottleneck, *encoder[-2::-1]])
        self.blocks = [
            Block(f"up{index}", rng, channels, stride=2, transposed=True)
            for index, channels in enumerate(sizes, 1)
        ]
        self.kernel = self.add_weight((4, 4, 3, encoder[0]), initializer(rng), name="kernel")
        self.bias = self.add_weight((3,), "zeros", name="bias")
        self.built = True

    def decode(self, maps: Maps, mode: Mode, skips: Sequence[Maps] = ()) -> tf.Tensor:
        """Each of `skips` is added to the output of one block."""
        for block, skip in itertools.zip_longest(self.blocks, skips):
            maps = block.bind(mode)(maps, 1 - MOMENTUM)
            maps = maps if skip is None else maps.plus(skip)
        last = bind_convolution(tf.convert_to_tensor(self.kernel), 2, True, mode)
        return tf.tanh(tf.cast(last(maps).batch_first(), tf.float32) + self.bias)


class ContextGenerator(keras.Model):
    """x_G = G(m * x), optionally given noise and a low-resolution copy of the whole image.

    As a U-Net, it also sees the mask, and its encoder's maps are added to its decoder's.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        image_size: int,
        width: int,
        lowres: bool = False,
        noise: bool = False,
        unet: bool = False,
    ) -> None:
        super().__init__(name="generator")
        self.unet = unet
        outputs = encoder_channels(image_size, width)
        inputs = [3 + unet, outputs[0], outputs[1] + 3 * lowres, *outputs[2:-1]]
        self.encoder = [
            Block(f"down{index}", rng, channels, stride=2)
            for index, channels in enumerate(zip(inputs, outputs, strict=True), 1)
        ]
        self.projection = dense("noise", rng, NOISE_SIZE, outputs[-1]) if noise else None
        self.decoder = Decoder(rng, outputs[-1] * (1 + noise), outputs)
        self.built = True

    def call(
        self,
        images: tf.Tensor,
        keep: tf.Tensor,
        lowres: tf.Tensor | None = None,
        noise: tf.Tensor | None = None,
        mode: Mode = Mode(False),  # noqa: B008
    ) -> tf.Tensor:
        """Takes [N, S, S, 3], its mask [N, S, S, 1], [N, S / 4, S / 4, 3] and [N, 100]."""
        maps, outputs = Maps(keep * images), []
        if self.unet:
            maps = maps.joined(1 - keep)
        for index, block in enumerate(self.encoder):
            if index == 2 and lowres is not None:
                maps = maps.joined(lowres)
            maps = block.bind(mode)(maps, 1 - MOMENTUM)
            outputs.append(maps)
        if self.projection is not None:
            projected = self.projection(noise)[:, None, None]
            maps = maps.joined(tf.tile(projected, [1, maps.side, maps.side, 1]))
        return self.decoder.decode(maps, mode, outputs[-2::-1] if self.unet else ())


class NoiseGenerator(keras.Model):
    """G(z) of Radford et al. (2016): a projection with batch norm and ReLU, then the decoder."""

    def __init__(self, rng: np.random.Generator, image_size: int, width: int) -> None:
        super().__init__(name="generator")
        channels = encoder_channels(image_size, width)
        side = image_size >> len(channels)
        self.bottleneck = side, side, channels[-1]
        self.kernel = self.add_weight(
            (NOISE_SIZE, side * side * channels[-1]), initializer(rng), name="kernel"
        )
        self.norm = keras.layers.BatchNormalization(momentum=MOMENTUM, epsilon=EPSILON, name="norm")
        self.norm.build((None, *self.bottleneck))
        self.decoder = Decoder(rng, channels[-1], channels)
        self.built = True

    def call(self, noise: tf.Tensor, mode: Mode = Mode(False)) -> tf.Tensor:  # noqa: B008
        x = tf.reshape(tf.matmul(noise, self.kernel), [-1, *self.bottleneck])
        x = tf.nn.relu(self.norm(x, training=mode.batch_statistics))
        return self.decoder.decode(Maps(x), mode)
