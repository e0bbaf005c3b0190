"""Random views of a batch: uint8 images of any shape in, square floats in [-1, 1] out."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.model.views.draws import Draws

LUMA = (0.299, 0.587, 0.114)
# Only the work on pixels is compiled. Given all, XLA on a CPU redoes the geometry for each pixel.
_compiled = functools.partial(tf.function, jit_compile=True, autograph=False)


class Crop(NamedTuple):
    """A random square crop, rescaled to `size`.

    Its side is between `smallest` and 1 times the image's shorter side. It may reach past the
    edge by `shift` times its side, where the image is mirrored. No image has a shorter side below
    `source`. With `whole`, the crop has the image's own proportions, and is squeezed to a square.
    """

    size: int
    smallest: float = 1.0
    shift: float = 0.0
    flip: bool = True
    source: int = 0
    whole: bool = False
    each_smallest: tf.Tensor | None = None  # [N, 1], in place of `smallest`.


def augment(
    images: tf.Tensor, extents: tf.Tensor, draws: Draws, name: str, crop: Crop, strong: bool = False
) -> tf.Tensor:
    """Crops and flips; a strong view is also rotated, sheared and changed in colour.

    `images` is uint8 [N, H, W, 3]. Image n fills the top left `extents[n]` = (height, width).
    """
    extents = tf.cast(extents, tf.float32)
    excess = round(crop.source * crop.smallest) // crop.size
    if excess > 1:  # Bilinear sampling alone would skip pixels.
        images = tf.nn.avg_pool2d(tf.cast(images, tf.float32), excess, excess, "VALID")
        extents //= excess
    pixels = _sample(images, extents, *_coordinates(extents, draws, name, crop, strong))
    return _recolour(pixels, _some_of(draws, f"{name}/colour", 7, 0.5)) if strong else pixels


def is_mirrored(draws: Draws, name: str, flip: bool) -> tf.Tensor:
    """bool [N, 1]: which images `augment` mirrors in the view of this name."""
    return flip & (draws.uniform(name, 4)[:, 3:] < 0.5)


def _coordinates(
    extents: tf.Tensor, draws: Draws, name: str, crop: Crop, strong: bool
) -> list[tf.Tensor]:
    """Where in its image each pixel of a view lies: y and x, each [N, S, S]."""
    numbers = draws.uniform(name, 4)
    zoom, corner = numbers[:, :1], numbers[:, 1:3]
    largest = extents if crop.whole else tf.reduce_min(extents, axis=1, keepdims=True)
    smallest = crop.smallest if crop.each_smallest is None else crop.each_smallest
    side = tf.round(largest * (smallest + (1 - smallest) * zoom))
    reach = tf.round(crop.shift * side)
    # Whole-pixel corners keep a crop that needs no rescaling sharp.
    centre = tf.floor(corner * (extents - side + 2 * reach + 1)) - reach + (side - 1) / 2

    # How far y and x move for one pixel down the view, and for one across it: [N, 2].
    down, across = (side / crop.size)[:, :1], (side / crop.size)[:, -1:]
    sign = tf.where(is_mirrored(draws, name, crop.flip), -1.0, 1.0)
    y, x = down * [1.0, 0.0], across * sign * [0.0, 1.0]
    if strong:
        angle, shear, stretch = _some_of(draws, f"{name}/shape", 3, chance=0.35)
        y, x = y * (1 + 0.2 * stretch), x + 0.3 * shear * y
        cos, sin = tf.cos(0.5 * angle), tf.sin(0.5 * angle)
        y, x = cos * y - sin * x, sin * y + cos * x
    rows = tf.concat([tf.stack([y, x], 1), centre[..., None]], -1)
    line = np.arange(crop.size, dtype=np.float32) - (crop.size - 1) / 2
    grid = np.stack(np.broadcast_arrays(line[:, None], line, np.float32(1)))
    return tf.unstack(tf.tensordot(rows, grid, 1), axis=1)


def _some_of(draws: Draws, name: str, count: int, chance: float) -> list[tf.Tensor]:
    """`count` strengths of shape [N, 1]: each in [-1, 1] with the given chance, else 0."""
    strength, used = tf.unstack(draws.uniform(name, 2, count, 1), axis=1)
    return tf.unstack(tf.where(used < chance, 2 * strength - 1, 0.0), axis=1)


@_compiled
def _sample(images: tf.Tensor, extents: tf.Tensor, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Bilinear interpolation at the coordinates (y, x)."""
    count, height, width, _ = images.shape

    def neighbours(at: tf.Tensor, extent: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
        last = extent[:, None, None] - 1
        at = tf.clip_by_value(last - tf.abs(last - tf.abs(at)), 0, last)
        low = tf.floor(at)
        pairs = (low, 1 - (at - low)), (tf.minimum(low + 1, last), at - low)
        return [(tf.cast(index, tf.int32), weight) for index, weight in pairs]

    flat, first_row = tf.reshape(images, [-1, 3]), height * tf.range(count)[:, None, None]
    pixels = sum(
        tf.cast(tf.gather(flat, (first_row + row) * width + column), tf.float32)
        * (row_weight * column_weight)[..., None]
        for row, row_weight in neighbours(y, extents[:, 0])
        for column, column_weight in neighbours(x, extents[:, 1])
    )
    return pixels / 127.5 - 1


@_compiled
def _recolour(images: tf.Tensor, strengths: list[tf.Tensor]) -> tf.Tensor:
    """Changes saturation, contrast, brightness and tint, and solarizes a few images."""
    saturation, contrast, brightness, solarize, *tint = (s[..., None] for s in strengths)
    x = (tf.transpose(images, [3, 0, 1, 2]) + 1) / 2  # Channels first is five times as fast.
    grey = sum(weight * x[channel] for channel, weight in enumerate(LUMA))
    x += saturation * (x - grey)
    x += 0.6 * contrast * (x - tf.reduce_mean(grey, [1, 2], keepdims=True))
    x = tf.clip_by_value(x * (1 + 0.5 * brightness + 0.15 * tf.stack(tint)), 0, 1)
    return tf.transpose(2 * tf.where(x > 1.5 - solarize, 1 - x, x) - 1, [1, 2, 3, 0])
