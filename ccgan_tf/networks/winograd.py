"""Winograd convolution (Lavin and Gray, 2015) as plain matrix products.

Activations are laid out [height, width, batch, channels]. Along one axis, padding, tiling and
the tile transform are then a single matrix, and no tensor is ever transposed.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

# Interpolation points, besides infinity. Pairs of reciprocals keep float32 rounding near 2e-5
# for 8x8 tiles and 1e-6 for 4x4 ones.
POINTS = (0.0, 0.8, -0.8, 1.25, -1.25, 0.4, -0.4, 2.5, -2.5)
LARGEST_TILE = 8


class Axis(NamedTuple):
    """A 1-D convolution written as `back @ ((taps @ kernel) * (into @ signal))`."""

    into: np.ndarray  # [points, tiles, input side]
    taps: np.ndarray  # [points, kernel side]
    back: np.ndarray  # [points, tiles, output side]

    def adjoint(self) -> "Axis":
        """The transposed convolution with the same kernel."""
        return Axis(self.back, self.taps, self.into)


@functools.cache
def plan_axis(side: int, kernel: int, stride: int) -> Axis:
    """Plans a convolution with one pixel of zero padding on each side.

    A strided convolution is the sum of `stride` unit-stride ones, each with its own points.
    """
    outputs, taps = side // stride, kernel // stride
    tiles = math.ceil(outputs / LARGEST_TILE)
    tile = math.ceil(outputs / tiles)
    points = tile + taps - 1

    def powers(count: int) -> np.ndarray:
        finite = np.vander(POINTS[: points - 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    into = np.zeros((stride, points, tiles, stride * (tiles * tile + taps)))
    filters = np.zeros((stride, points, kernel))
    back = np.zeros((stride, points, tiles, tiles * tile))
    for phase in range(stride):
        filters[phase, :, phase::stride] = powers(taps)
        for t in range(tiles):
            start = stride * t * tile + phase
            window = slice(start, start + stride * points, stride)
            into[phase, :, t, window] = np.linalg.inv(powers(points)).T
            back[phase, :, t, t * tile : (t + 1) * tile] = powers(tile)
    parts = into[..., 1 : side + 1], filters, back[..., :outputs]
    return Axis(*(np.concatenate(part) for part in parts))


def convolution(kernel: tf.Tensor, axis: Axis, adjoint: bool) -> Callable[[tf.Tensor], tf.Tensor]:
    """Transforms a [side, side, C, K] kernel once, and returns the function that applies it.

    The function maps [H, H, N, C] to [H', H', N, K]; with `adjoint`, K channels to C.
    """
    into, taps, back = axis.adjoint() if adjoint else axis
    points, tiles, side = into.shape
    rows, out = points * tiles, back.shape[-1]
    channels = kernel.shape[2 if adjoint else 3]
    filters = _left(np.kron(taps, taps), tf.reshape(kernel, [kernel.shape[0] ** 2, -1]))
    filters = tf.reshape(filters, [points, 1, points, *kernel.shape[2:]])
    into, back = into.reshape(rows, side), back.reshape(rows, out).T

    def apply(x: tf.Tensor) -> tf.Tensor:
        v = tf.reshape(_both_axes(into, x), [points, tiles, points, -1, x.shape[-1]])
        y = tf.matmul(v, filters, transpose_b=adjoint)
        return _both_axes(back, tf.reshape(y, [rows, rows, -1, channels]))

    return apply


def _left(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    return tf.matmul(matrix.astype(np.float32), x)


def _both_axes(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """Multiplies each of the first two axes of [H, H, N, C] by a [H', H] matrix."""
    (rows, side), channels = matrix.shape, x.shape[-1]
    x = _left(matrix, tf.reshape(x, [side, -1]))
    x = _left(matrix[None], tf.reshape(x, [rows, side, -1]))
    return tf.reshape(x, [rows, rows, -1, channels])
