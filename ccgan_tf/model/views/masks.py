"""The mask schemes. A mask is [N, S, S, 1]: 1 where a pixel is kept, 0 in the hole."""

import tensorflow as tf

from ccgan_tf.model.views.draws import Draws

STROKES = 6


def draw_masks(scheme: str, draws: Draws, size: int, hole: int) -> tf.Tensor:
    """One mask an image, for images of side `size` and a nominal hole of side `hole`."""
    if scheme == "strokes":
        return _strokes(draws, size, hole)
    # How many boxes, and their smallest and largest side as a share of the nominal hole.
    boxes, low, high = {"rectangle": (1, 0.5, 1.5), "multi": (4, 0.25, 0.75)}.get(scheme, (1, 1, 1))
    length, position = tf.unstack(draws.uniform("mask", 2, boxes, 2), axis=1)
    sides = tf.clip_by_value(tf.round(hole * (low + (high - low) * length)), 1, size - 1)
    starts = (size - sides) // 2 if scheme == "center" else tf.floor(position * (size - sides + 1))
    offsets = tf.range(size, dtype=tf.float32) - starts[..., None]
    rows, columns = tf.unstack((offsets >= 0) & (offsets < sides[..., None]), axis=2)
    covered = tf.reduce_any(rows[..., None] & columns[..., None, :], axis=1)[..., None]
    return tf.cast(covered if scheme == "inverse" else ~covered, tf.float32)


def _strokes(draws: Draws, size: int, hole: int) -> tf.Tensor:
    """Straight strokes that start inside the image: many thin ones, or a few thick ones."""
    start, course = tf.unstack(draws.uniform("strokes", 2, STROKES, 2), axis=1)
    start, course = start * (size - 1), (course - 0.5) * 1.5 * size
    radius = 0.75 * (hole / 2) ** (draws.uniform("strokes/radius", 1) ** 1.5)
    is_drawn = tf.range(STROKES, dtype=tf.float32) * radius < hole / 3
    line = tf.range(size, dtype=tf.float32)
    y, x = line[:, None] - start[..., :1, None], line - start[..., 1:, None]
    dy, dx = course[..., :1, None], course[..., 1:, None]
    along = tf.clip_by_value((y * dy + x * dx) / (dy**2 + dx**2 + 1e-6), 0, 1)
    inside = (y - along * dy) ** 2 + (x - along * dx) ** 2 < radius[..., None, None] ** 2
    return tf.cast(~tf.reduce_any(inside & is_drawn[..., None, None], 1)[..., None], tf.float32)


def paste(generated: tf.Tensor, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """x_I = (1 - m) * x_G + m * x. Denton et al. (2016), Eq. 3."""
    return (1 - masks) * generated + masks * images


def shrink(images: tf.Tensor) -> tf.Tensor:
    """The generator's low-resolution input: the mean of each 4x4 square of the whole image."""
    return tf.nn.avg_pool2d(images, 4, 4, "VALID")
