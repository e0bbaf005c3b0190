"""Many image files to small pictures, in parallel.

JPEG and PNG go through `preprocessing`, as they do in the SavedModel. `decoding` reads the rest,
or says what is wrong with the file.
"""

import concurrent.futures
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.base import console
from ccgan_tf.base.runtime import cores
from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.data import copies, decoding, orientation, preprocessing, tones
from ccgan_tf.data.dataset import digest_of
from ccgan_tf.data.preprocessing import JPEG, PNG, is_format

_CHUNK = 32
_FEW = 64  # Files. So few are decoded sooner than a graph for them is built.
_IDENTITY_SIDE = 64  # A JPEG's thumbnail is made from its pixels as decompressed for this side.
# Pixels. Up to so many, a JPEG is identified at its full size, just as a lossless copy of it is.
_IDENTIFIED_IN_FULL = 2_100_000
_LARGE = 30_000_000  # Pixels. Such files are read one at a time, unless the decoder shrinks them.
_one_large_file = threading.Lock()


class Picture(NamedTuple):
    """What is known of a file whatever the size, and the `Intake`, that a run reads it with."""

    identity: int
    height: int
    width: int
    thumbnail: np.ndarray
    tones: tones.Tones


class Decoded(NamedTuple):
    pixels: np.ndarray
    picture: Picture | None = None


class Reading:
    """Yields (position, `Decoded`) for each file that can be read, and notes why others cannot.

    With `identify`, each has its `Picture`.
    """

    def __init__(
        self, paths: Sequence[str], side: int, intake: Intake, title: str, identify: bool = False
    ) -> None:
        self._paths, self._title = paths, title
        self._how = side, intake, identify
        self.faults: dict[int, str] = {}

    def __iter__(self) -> Iterator[tuple[int, Decoded]]:
        if not self._paths:
            return
        results = self._results()
        bar = console.progress(self._title, len(self._paths), iterable=results, unit="", delay=1)
        for n, result in enumerate(bar):
            if isinstance(result, Decoded):
                yield n, result
            else:
                self.faults[n] = result

    def _results(self) -> Iterator[Decoded | str]:
        with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
            start = 0
            for decoded, stop in _with_tensorflow(self._paths, *self._how):
                # A long run of other formats is taken in pieces, to bound the memory.
                for first in range(start, stop, _CHUNK):
                    numbers = range(first, min(first + _CHUNK, stop))
                    others = pool.map(self._other, [n for n in numbers if n not in decoded])
                    yield from (decoded[n] if n in decoded else next(others) for n in numbers)
                start = stop

    def _other(self, n: int) -> Decoded | str:
        path, (side, intake, identify) = self._paths[n], self._how
        try:
            with decoding.explained(path), _turn_to_read(path):
                return of_pixels(decoding.read_upright(path, intake), side, intake, identify)
        except decoding.UnreadableError as error:
            return str(error)


def _turn_to_read(path: str) -> contextlib.AbstractContextManager[object]:
    with contextlib.suppress(decoding.UnreadableError), decoding.opened(path) as image:
        if image.width * image.height <= _LARGE:
            return contextlib.nullcontext()
    return _one_large_file


def of_pixels(pixels: np.ndarray, side: int, intake: Intake, identify: bool) -> Decoded:
    """From an upright image [H, W, C] of any type."""
    standardize, thumbnail = _resizers(side)
    rgb = tf.constant(tones.to_rgb(pixels, intake))
    standardized = standardize(rgb).numpy()
    if not identify:
        return Decoded(standardized)
    own = tones.measure(pixels)
    if own.kind == tones.Kind.ORDINARY:
        fingerprint = _fingerprint(rgb)
    else:  # Neither its identity nor its thumbnail may depend on the set.
        fingerprint = digest_of(pixels)
        del rgb
        rgb = tf.constant(tones.to_rgb(pixels, tones.fit_coarsely(own)))
    height, width = pixels.shape[:2]
    identity = digest_of(np.array([fingerprint, height, width, 1], np.int64))
    return Decoded(standardized, Picture(identity, height, width, thumbnail(rgb).numpy(), own))


@functools.cache
def _resizers(side: int) -> list[Callable[[tf.Tensor], tf.Tensor]]:
    signature = [tf.TensorSpec([None, None, 3], tf.uint8)]
    functions = (lambda image: preprocessing.standardize(image, side)), _thumbnail
    return [tf.function(function, signature, autograph=False) for function in functions]


def _thumbnail(image: tf.Tensor, extent: tf.Tensor | None = None) -> tf.Tensor:
    """`extent` is the picture's height and width, if a decoder has rounded them up."""
    extent = tf.cast(tf.shape(image)[:2] if extent is None else extent, tf.float32)
    small = tf.raw_ops.ScaleAndTranslate(
        images=image[None],
        size=[copies.SIDE] * 2,
        scale=copies.SIDE / extent,
        translation=[0.0, 0.0],
        kernel_type="triangle",
    )
    return preprocessing.to_bytes(small[0])


def _fingerprint(pixels: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(tf.fingerprint(tf.reshape(pixels, [1, -1]))[0], tf.int64)


def _with_tensorflow(
    paths: Sequence[str], side: int, intake: Intake, identify: bool
) -> Iterator[tuple[dict[int, Decoded], int]]:
    """Yields the images that could be decoded, by position, and the position reached."""

    def decode(number: tf.Tensor, path: tf.Tensor) -> tuple[tf.Tensor, ...]:
        data, nothing = tf.io.read_file(path), tf.zeros([0, 0, 3], tf.uint8)
        # Other formats give an empty image, so that batches keep coming in a folder of them.
        if identify:
            image, *picture = tf.cond(
                _is_for_tensorflow(data, ordinary_only=True),
                lambda: _identified(data, side),
                lambda: (nothing, nothing, tf.zeros([4], tf.int64)),
            )
            return number, tf.shape(image), image, *picture
        image = tf.cond(
            _is_for_tensorflow(data, ordinary_only=False),
            lambda: preprocessing.decode(data, side, intake),
            lambda: nothing,
        )
        return number, tf.shape(image), image

    def unpacked(rows: Iterable[Sequence[np.ndarray]]) -> dict[int, Decoded]:
        return {
            int(number): Decoded(image[:height, :width], _picture(*picture) if picture else None)
            for number, (height, width, _), image, *picture in rows
            if height
        }

    names = [os.fsencode(os.path.abspath(path)) for path in paths]
    if len(names) <= _FEW:
        for number, name in enumerate(names):
            with contextlib.suppress(tf.errors.OpError):
                yield unpacked([list(map(np.asarray, decode(number, name)))]), number + 1
    else:
        files = tf.data.Dataset.from_tensor_slices(names).enumerate()
        images = files.map(tf.autograph.experimental.do_not_convert(decode), cores())
        for batch in images.ignore_errors().padded_batch(_CHUNK).prefetch(2).as_numpy_iterator():
            yield unpacked(zip(*batch, strict=True)), batch[0][-1] + 1
    yield {}, len(paths)


def _is_for_tensorflow(data: tf.Tensor, ordinary_only: bool) -> tf.Tensor:
    def suitable_png() -> tf.Tensor:
        # TensorFlow's decoder crashes the process if its memory runs out.
        suitable = tf.reduce_prod(preprocessing.stored_shape(data)) <= _LARGE
        if ordinary_only:
            suitable &= (preprocessing.png_depth(data) <= 8) & ~preprocessing.png_has_alpha(data)
        return suitable

    return tf.cond(is_format(data, PNG), suitable_png, lambda: is_format(data, JPEG))


def _identified(data: tf.Tensor, side: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """`preprocessing.decode`, the thumbnail and what identifies it; mostly from one decoding."""
    shape, is_jpeg = preprocessing.stored_shape(data), is_format(data, JPEG)
    turn = orientation.read(data, is_jpeg, ORDINARY)
    pixels = own = preprocessing.decompress(data, shape, _IDENTITY_SIDE, ORDINARY)
    if side != _IDENTITY_SIDE:
        halvings = [preprocessing.jpeg_halvings(shape, each) for each in (side, _IDENTITY_SIDE)]
        own = tf.cond(
            is_jpeg & (halvings[0] != halvings[1]),
            lambda: preprocessing.decompress(data, shape, side, ORDINARY),
            lambda: pixels,
        )
    shrunk_by = 2 ** tf.where(is_jpeg, preprocessing.jpeg_halvings(shape, _IDENTITY_SIDE), 0)
    fingerprint = tf.cond(
        (shrunk_by > 1) & (tf.reduce_prod(shape) <= _IDENTIFIED_IN_FULL),
        lambda: _fingerprint(preprocessing.decode_jpeg(data)),
        lambda: _fingerprint(pixels),
    )
    marks = tf.stack([fingerprint, *tf.unstack(tf.cast(shape, tf.int64)), tf.cast(turn, tf.int64)])
    image = preprocessing.standardize(own, side, shape)
    thumbnail = _thumbnail(pixels, shape / shrunk_by)
    return orientation.upright(image, turn), orientation.upright(thumbnail, turn), marks


def _picture(thumbnail: np.ndarray, marks: np.ndarray) -> Picture:
    _, height, width, turn = marks.tolist()
    shape = (width, height) if turn > 4 else (height, width)
    return Picture(digest_of(marks), *shape, thumbnail, tones.Tones())
