"""Winograd convolution (Lavin and Gray, 2015) as plain matrix products.

With the batch and channels last, each transform is one small matrix along an axis, and no tensor
is transposed. An 8x8 tile of a 3x3 convolution takes 100 products in place of 576.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.networks.maps import Maps

# Interpolation points, besides infinity. Pairs of reciprocals keep float32 rounding near 2e-5
# for 8x8 tiles and 1e-6 for 4x4 ones.
POINTS = (0.0, 0.8, -0.8, 1.25, -1.25, 0.4, -0.4, 2.5, -2.5)
LARGEST_TILE = 8


class Axis(NamedTuple):
    """A 1-D convolution: each output tile is `back @ ((taps @ kernel) * (into @ signal))`."""

    into: np.ndarray  # [points, tiles, input side], with the padding and the tiles' overlap
    taps: np.ndarray  # [points, kernel side]
    back: np.ndarray  # [tile side, points]


@functools.cache
def plan_axis(side: int, kernel: int, stride: int) -> Axis:
    """Plans a convolution with one pixel of zero padding on each side.

    A strided convolution is the sum of `stride` unit-stride ones, each with its own points.
    """
    outputs, taps = side // stride, kernel // stride
    tile = max(n for n in range(1, LARGEST_TILE + 1) if outputs % n == 0)
    tiles, points = outputs // tile, tile + taps - 1

    def powers(count: int) -> np.ndarray:
        finite = np.vander(POINTS[: points - 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    into, filters = np.zeros((stride, points, tiles, side + 2)), np.zeros((stride, points, kernel))
    for phase in range(stride):
        filters[phase, :, phase::stride] = powers(taps)
        for t in range(tiles):
            start = stride * t * tile + phase
            window = slice(start, start + stride * points, stride)
            into[phase, :, t, window] = np.linalg.inv(powers(points)).T
    back = np.tile(powers(tile).T, stride)
    return Axis(np.concatenate(into[..., 1:-1]), np.concatenate(filters), back)


def convolution(kernel: tf.Tensor, axis: Axis, transposed: bool) -> Callable[[Maps], Maps]:
    """Transforms a [side, side, C, K] kernel once, and returns the function that applies it.

    The transposed convolution, from K channels to C, is the same three products in reverse.
    """
    points, tiles, side = axis.into.shape
    filters = _left(np.kron(axis.taps, axis.taps), tf.reshape(kernel, [kernel.shape[0] ** 2, -1]))
    filters = tf.reshape(filters, [points, 1, points, *kernel.shape[2:]])
    into = axis.into.reshape(points * tiles, side)

    def multiply(x: tf.Tensor) -> tf.Tensor:
        x = tf.reshape(x, [points, tiles, points, -1, x.shape[-1]])
        y = tf.matmul(x, filters, transpose_b=transposed)
        return tf.reshape(y, [len(into), len(into), -1, y.shape[-1]])

    def forward(maps: Maps) -> Maps:
        maps = maps.tiled(maps.tiles or 1)
        stored_order = np.arange(side).reshape(maps.tiles, -1).T.ravel()
        product = multiply(_both_axes(into[:, stored_order], maps.values))
        return Maps(_both_axes(axis.back, product), tiles)

    def backward(maps: Maps) -> Maps:
        product = multiply(_both_axes(axis.back.T, maps.tiled(tiles).values))
        return Maps(_both_axes(into.T, product), tiles=1)

    return backward if transposed else forward


def _left(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    return tf.matmul(matrix.astype(np.float32), x)


def _both_axes(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """Applies a matrix along H and W of [H, W, N, C]; a narrower one, to each interleaved tile."""
    (rows, columns), channels = matrix.shape, x.shape[-1]
    side = x.shape[0] // columns * rows
    if side == rows and rows * columns <= 24:  # For so small a map, one product beats two.
        x = _left(np.kron(matrix, matrix), tf.reshape(x, [columns**2, -1]))
    else:
        x = _left(matrix, tf.reshape(x, [columns, -1]))
        x = _left(matrix[None], tf.reshape(x, [side, columns, -1]))
    return tf.reshape(x, [side, side, -1, channels])
