"""The one definition of how an image becomes the classifier's input.

It is written in TensorFlow ops, so training, scoring, `predict` and the SavedModel all run it:
bytes -> `decode` -> `standardize` -> `central_square` -> `to_floats`.
"""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

PIXEL_LIMIT = 250_000_000
LONGEST_ASPECT = 1.5
JPEG, PNG = b"\xff\xd8", b"\x89P"
_HEADER_BYTES = 1 << 18


def is_decodable(data: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any(tf.strings.substr(data, 0, 2) == [JPEG, PNG])


def decode(data: tf.Tensor, side: int) -> tf.Tensor:
    """JPEG or PNG bytes -> upright uint8 [H, W, 3] whose shorter side is `side`."""
    with tf.control_dependencies([tf.Assert(is_decodable(data), ["Not a JPEG or PNG image."])]):
        is_jpeg = tf.strings.substr(data, 0, 2) == JPEG
    image, orientation = tf.cond(is_jpeg, lambda: _jpeg(data, side), lambda: _png(data, side))
    return tf.cond(orientation > 1, lambda: _upright(image, orientation), lambda: image)


def standardize(image: tf.Tensor, side: int, shape: tf.Tensor | None = None) -> tf.Tensor:
    """Resizes uint8 [H, W, 3] to a shorter side of `side` and a longer of up to 1.5 times it.

    A longer image is squeezed. `shape` is the (height, width) that the image had before any
    shrinking by its decoder.
    """
    own = tf.shape(image)[:2]
    shape = tf.cast(own if shape is None else shape, tf.float32)
    target = tf.cast(
        tf.round(side * tf.minimum(shape / tf.reduce_min(shape), LONGEST_ASPECT)), tf.int32
    )
    return tf.cond(
        tf.reduce_all(own == target),
        lambda: image,
        lambda: _to_bytes(tf.image.resize(image, target, antialias=True)),
    )


def central_square(image: tf.Tensor | np.ndarray, side: int) -> tf.Tensor | np.ndarray:
    """The middle [side, side, 3] of a standardized image."""
    shape = image.shape if isinstance(image, np.ndarray) else tf.shape(image)
    top, left = (shape[0] - side) // 2, (shape[1] - side) // 2
    return image[top : top + side, left : left + side]


def central_views(images: Iterable[np.ndarray]) -> np.ndarray:
    """The `central_square` of each standardized image, as one batch."""
    return np.stack([central_square(image, min(image.shape[:2])) for image in images])


def fit_square(images: tf.Tensor, size: int) -> tf.Tensor:
    """uint8 [N, H, W, 3] -> the central squares as floats from 0 to 255, [N, size, size, 3]."""
    if tuple(images.shape[1:3]) != (size, size):
        side = tf.reduce_min(tf.shape(images)[1:3])
        images = tf.image.resize_with_crop_or_pad(images, side, side)
        images = tf.image.resize(images, [size, size], antialias=True)
    return tf.cast(images, tf.float32)


def to_floats(images: tf.Tensor, size: int) -> tf.Tensor:
    """`fit_square`, scaled to the networks' range of [-1, 1]."""
    return fit_square(images, size) / 127.5 - 1


def to_pixels(images: tf.Tensor) -> tf.Tensor:
    """Floats in [-1, 1] -> uint8."""
    return _to_bytes((images + 1) * 127.5)


def _to_bytes(x: tf.Tensor) -> tf.Tensor:
    return tf.saturate_cast(tf.round(x), tf.uint8)


def _within_limit(data: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    fits = tf.reduce_prod(tf.cast(shape, tf.int64)) <= PIXEL_LIMIT
    with tf.control_dependencies([tf.Assert(fits, [f"The image has over {PIXEL_LIMIT} pixels."])]):
        return tf.identity(data)


def _jpeg(data: tf.Tensor, side: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Lets the decoder shrink a large photo by up to 8, as long as twice `side` remains."""
    shape = tf.image.extract_jpeg_shape(data)[:2]
    data = _within_limit(data, shape)
    halvings = tf.reduce_sum(
        tf.cast(tf.reduce_min(shape) >= [4 * side, 8 * side, 16 * side], tf.int32)
    )
    decoders = [
        lambda ratio=ratio: tf.io.decode_jpeg(data, 3, ratio, dct_method="INTEGER_ACCURATE")
        for ratio in (1, 2, 4, 8)
    ]
    image = standardize(tf.switch_case(halvings, decoders), side, shape)
    return image, _orientation(tf.strings.substr(data, 0, _HEADER_BYTES), b"Exif\0\0")


def _png(data: tf.Tensor, side: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Lays transparent pixels over white."""
    shape = tf.io.decode_raw(tf.strings.substr(data, 16, 8), tf.int32, little_endian=False)
    rgba = tf.io.decode_png(_within_limit(data, shape), 4)
    colour, alpha = rgba[..., :3], rgba[..., 3:]

    def over_white() -> tf.Tensor:
        ink = tf.cast(255 - colour, tf.uint16) * tf.cast(alpha, tf.uint16)
        return 255 - tf.cast(tf.truncatediv(ink + 127, 255), tf.uint8)

    # Where a file has no alpha, the decoder fills in the largest value of the file's bit depth.
    depth = tf.io.decode_raw(tf.strings.substr(data, 24, 1), tf.uint8)[0]
    filler = tf.bitwise.right_shift(tf.constant(255, tf.uint8), 8 - tf.minimum(depth, 8))
    image = tf.cond(tf.reduce_all(alpha == filler), lambda: colour, over_white)
    return standardize(image, side), _orientation(data, b"eXIf")


def _orientation(data: tf.Tensor, marker: bytes) -> tf.Tensor:
    """The EXIF orientation, 1 to 8, in the TIFF block that follows `marker`; 1 if there is none."""
    parts = tf.raw_ops.StringSplitV2(input=data[None], sep=marker, maxsplit=1).values

    def read() -> tf.Tensor:
        block = tf.cast(
            tf.io.decode_raw(tf.strings.substr(parts[1], 0, 1 << 16), tf.uint8), tf.int64
        )
        block = tf.pad(block, [[0, 1]])

        def number(at: tf.Tensor | int, length: int) -> tf.Tensor:
            """Unsigned integers at the offsets `at`; 0 past the end."""
            places = tf.range(length, dtype=tf.int64)
            offsets = tf.cast(at, tf.int64)[..., None] + places
            digits = tf.gather(block, tf.minimum(offsets, tf.size(block, tf.int64) - 1))
            return tf.reduce_sum(
                digits * 256 ** tf.where(block[0] == ord("I"), places, places[::-1]), -1
            )

        directory = number(4, 4)
        entries = directory + 2 + 12 * tf.range(number(directory, 2))
        values = tf.where(number(entries, 2) == 0x0112, number(entries + 8, 2), 0)
        value = tf.reduce_max(tf.pad(values, [[0, 1]]))
        valid = (number(2, 2) == 42) & (value >= 1) & (value <= 8)
        return tf.where(valid, tf.cast(value, tf.int32), 1)

    return tf.cond(tf.size(parts) == 2, read, lambda: tf.constant(1))


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    image = tf.transpose(image, tf.where(orientation > 4, [1, 0, 2], [0, 1, 2]))
    flips = tf.gather(
        [[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4
    )
    return tf.ensure_shape(tf.reverse(image, tf.where(flips)[:, 0]), [None, None, 3])
