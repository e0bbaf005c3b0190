"""The one building block of every network: convolution, batch norm, pooling, activation.

A block keeps its weights in stock Keras layers, and `as_layers` applies those for export. Training
and scoring call `bind`, which reads the weights once and returns a function of the same result,
so that several batches share one filter transform.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks import winograd
from ccgan_tf.networks.maps import Maps

EPSILON = 1e-5
MOMENTUM = 0.9


class Mode(NamedTuple):
    """How a network is computed. No field changes its weights or their layout."""

    batch_statistics: bool  # Normalize by the batch, not by the stored statistics.
    winograd: bool = False
    dtype: str = "float32"


# How far a batch moves batch norm's stored statistics toward its own; None leaves them.
UpdateRate: TypeAlias = tf.Tensor | float | None
Bound = Callable[[Maps, UpdateRate], Maps]


def initializer(rng: np.random.Generator) -> keras.Initializer:
    return keras.initializers.RandomNormal(stddev=0.02, seed=int(rng.integers(2**31)))


def dense(name: str, rng: np.random.Generator, inputs: int, outputs: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, kernel_initializer=initializer(rng), name=name)
    layer.build((None, inputs))
    return layer


def named_weights(layer: keras.Layer) -> dict[str, keras.Variable]:
    """The weights by "layer/weight", the names that checkpoints use."""
    return {"/".join(variable.path.split("/")[-2:]): variable for variable in layer.weights}


class Block(keras.layers.Layer):
    """A 3x3 convolution, or a 4x4 one that halves or doubles the side; then batch norm and more."""

    def __init__(
        self,
        name: str,
        rng: np.random.Generator,
        channels: tuple[int, int],
        *,
        stride: int = 1,
        transposed: bool = False,
        pool: bool = False,
        slope: float = 0.0,
    ) -> None:
        super().__init__(name=name)
        self.stride, self.transposed, self.pool, self.slope = stride, transposed, pool, slope
        layer = keras.layers.Conv2DTranspose if transposed else keras.layers.Conv2D
        self.conv = layer(
            channels[1],
            2 + stride,
            stride,
            "same",
            use_bias=False,
            kernel_initializer=initializer(rng),
            name=f"{name}_conv",
        )
        self.norm = keras.layers.BatchNormalization(
            momentum=MOMENTUM, epsilon=EPSILON, name=f"{name}_norm"
        )
        self.conv.build((None, None, None, channels[0]))
        self.norm.build((None, None, None, channels[1]))
        self.built = True

    def as_layers(self, x: keras.KerasTensor) -> keras.KerasTensor:
        x = self.norm(self.conv(x))
        x = keras.layers.MaxPool2D(name=f"{self.name}_pool")(x) if self.pool else x
        return keras.layers.LeakyReLU(self.slope, name=f"{self.name}_relu")(x)

    def bind(self, mode: Mode) -> Bound:
        kernel, gamma, beta = (
            tf.convert_to_tensor(v) for v in (self.conv.kernel, self.norm.gamma, self.norm.beta)
        )
        if not mode.batch_statistics:
            scale = gamma * tf.math.rsqrt(self.norm.moving_variance + EPSILON)
            kernel *= scale[:, None] if self.transposed else scale
            beta -= self.norm.moving_mean * scale
        convolve = bind_convolution(kernel, self.stride, self.transposed, mode)

        def apply(maps: Maps, update_rate: UpdateRate) -> Maps:
            y, tiles = convolve(maps)
            if mode.batch_statistics:
                y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
                    y, gamma, beta, epsilon=EPSILON
                )
                if update_rate is not None:
                    self._record(mean, variance, update_rate)
            if self.pool:  # Pooling commutes with the shift and the activation, which follow it.
                y, tiles = Maps(y, tiles).pooled()
            if not mode.batch_statistics:
                y += tf.cast(beta, y.dtype)
            return Maps(tf.nn.leaky_relu(y, self.slope) if self.slope else tf.nn.relu(y), tiles)

        return apply

    def _record(self, mean: tf.Tensor, variance: tf.Tensor, rate: tf.Tensor | float) -> None:
        for stored, new in (self.norm.moving_mean, mean), (self.norm.moving_variance, variance):
            stored.assign((1 - rate) * stored + rate * tf.stop_gradient(new))


def chain(blocks: Iterable[Block], mode: Mode) -> Bound:
    """Binds blocks that run one after the other."""
    steps = [block.bind(mode) for block in blocks]

    def apply(maps: Maps, update_rate: UpdateRate) -> Maps:
        for step in steps:
            maps = step(maps, update_rate)
        return maps

    return apply


def bind_convolution(
    kernel: tf.Tensor, stride: int, transposed: bool, mode: Mode
) -> Callable[[Maps], Maps]:
    """A "same" convolution: Winograd's where the mode allows it and it is faster, else stock."""
    kernel = tf.cast(kernel, mode.dtype)
    transformed: dict[int, Callable[[Maps], Maps]] = {}

    def apply(maps: Maps) -> Maps:
        side = maps.side * stride if transposed else maps.side  # The larger of input and output.
        # The transforms' cost grows with the side, and the saving with the channels.
        if mode.winograd and kernel.shape[2] >= side * stride**2:
            if side not in transformed:
                axis = winograd.plan_axis(side, kernel.shape[0], stride)
                transformed[side] = winograd.convolution(kernel, axis, transposed)
            return transformed[side](maps)
        x = tf.cast(maps.batch_first(), mode.dtype)
        if transposed:
            shape = [tf.shape(x)[0], side, side, kernel.shape[2]]
            return Maps(tf.nn.conv2d_transpose(x, kernel, shape, stride))
        return Maps(tf.nn.conv2d(x, kernel, stride, "SAME"))

    return apply
