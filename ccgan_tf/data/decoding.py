"""Image files to pixels.

JPEG and PNG go through `preprocessing.decode`, as they do in the SavedModel. Pillow reads what
that refuses, or says what is wrong with the file.
"""

import concurrent.futures
import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pillow_heif
import tensorflow as tf
from PIL import Image, ImageOps

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.base.runtime import cores
from ccgan_tf.data import preprocessing

pillow_heif.register_heif_opener()
# Pillow refuses twice this many pixels from the header alone, and only warns below that.
Image.MAX_IMAGE_PIXELS = preprocessing.PIXEL_LIMIT // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")
_CHUNK = 32


class UnreadableError(UserError):
    """A file that gives no image. The message is "path: reason"."""


@contextlib.contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    """Opens an image without decoding it. Any failure inside becomes an `UnreadableError`."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except Image.DecompressionBombError as error:
        limit = preprocessing.PIXEL_LIMIT // 10**6
        raise UnreadableError(f"{path}: larger than the limit of {limit} megapixels") from error
    except Image.UnidentifiedImageError as error:
        reason = "not an image in a supported format" if os.path.getsize(path) else "empty file"
        raise UnreadableError(f"{path}: {reason}") from error
    except Exception as error:  # Decoders raise many types for damaged files.
        raise UnreadableError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_upright(path: str) -> Image.Image:
    """The first frame at full size and in its own mode, turned as its EXIF data says."""
    with opened(path) as image:
        return ImageOps.exif_transpose(image)


def to_rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB, with deep greys scaled down and transparent pixels laid over white."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        white = 65535 if image.mode != "F" else max(1, values.max())
        image = Image.fromarray(np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def typical_side(paths: Sequence[str]) -> int | None:
    """The median shorter side of a few of the files."""
    sides = []
    for path in paths[:: max(1, len(paths) // 32)]:
        with contextlib.suppress(UnreadableError), opened(path) as image:
            sides.append(min(image.size))
    return int(np.median(sides)) if sides else None


@functools.cache
def standardizer(side: int) -> Callable[[np.ndarray], tf.Tensor]:
    signature = [tf.TensorSpec([None, None, 3], tf.uint8)]
    return tf.function(
        lambda image: preprocessing.standardize(image, side), signature, autograph=False
    )


class Reading:
    """Yields (position, image) for each file that can be read, and notes why the others cannot."""

    def __init__(self, paths: Sequence[str], side: int, title: str) -> None:
        self._paths, self._side, self._title = paths, side, title
        self.faults: dict[int, str] = {}

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        results = read_images(self._paths, self._side)
        bar = console.progress(self._title, len(self._paths), iterable=results, unit="", delay=1)
        for n, result in enumerate(bar):
            if isinstance(result, np.ndarray):
                yield n, result
            else:
                self.faults[n] = str(result)


def read_images(paths: Sequence[str], side: int) -> Iterator[np.ndarray | UnreadableError]:
    """Decodes files in parallel. Yields, in order, each standardized image or why there is none."""
    if not paths:
        return

    def with_pillow(path: str) -> np.ndarray | UnreadableError:
        try:
            return np.asarray(standardizer(side)(np.asarray(to_rgb(read_upright(path)))))
        except UnreadableError as error:
            return error

    with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
        start = 0
        for decoded, stop in _with_tensorflow(paths, side):
            # A long run of other formats is taken in pieces, to bound the memory.
            for first in range(start, stop, _CHUNK):
                numbers = range(first, min(first + _CHUNK, stop))
                others = pool.map(with_pillow, [paths[n] for n in numbers if n not in decoded])
                yield from (decoded[n] if n in decoded else next(others) for n in numbers)
            start = stop


def _with_tensorflow(
    paths: Sequence[str], side: int
) -> Iterator[tuple[dict[int, np.ndarray], int]]:
    """Yields the images that could be decoded, by position, and the position reached."""

    def decode(number: tf.Tensor, path: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        data = tf.io.read_file(path)
        # Other formats give an empty image, so that batches keep coming in a folder of them.
        image = tf.cond(
            preprocessing.is_decodable(data),
            lambda: preprocessing.decode(data, side),
            lambda: tf.zeros([0, 0, 3], tf.uint8),
        )
        return number, tf.shape(image), image

    files = tf.data.Dataset.from_tensor_slices([os.fsencode(os.path.abspath(p)) for p in paths])
    images = files.enumerate().map(
        tf.autograph.experimental.do_not_convert(decode), num_parallel_calls=cores()
    )
    batches = images.ignore_errors().padded_batch(_CHUNK).prefetch(2)
    for numbers, shapes, pixels in batches.as_numpy_iterator():
        rows = zip(numbers.tolist(), shapes, pixels, strict=True)
        yield (
            {n: image[: shape[0], : shape[1]] for n, shape, image in rows if shape[0]},
            numbers[-1] + 1,
        )
    yield {}, len(paths)
