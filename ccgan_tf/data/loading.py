"""Sources to `Images`: each is decoded once, and from then on comes from the caches."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.data import tones
from ccgan_tf.data.cache import PICTURE, PictureCache, PixelCache, Source
from ccgan_tf.data.dataset import Images
from ccgan_tf.data.reading import Decoded, Reading

# Given positions, an `Intake` and whether to identify, it yields (position, image) for those.
Decoder = Callable[[list[int], Intake, bool], Iterable[tuple[int, Decoded]]]


@dataclasses.dataclass(frozen=True)
class CachedStore:
    cache: PixelCache
    names: Sequence[str]
    records: np.ndarray
    identities: np.ndarray

    @functools.cached_property
    def canvas(self) -> tuple[int, int]:
        height, width = (int(self.records[name].max(initial=0)) for name in ("height", "width"))
        return height, width

    def __len__(self) -> int:
        return len(self.names)

    def read(self, row: int) -> np.ndarray:
        return self.cache.read(self.digest(row))

    def digest(self, row: int) -> int:
        return int(self.records["digest"][row])

    def identity(self, row: int) -> int:
        return int(self.identities[row]) or self.digest(row)

    def name(self, row: int) -> str:
        return self.names[row]


class Loaded(NamedTuple):
    images: Images  # One a source, unusable where there is a fault.
    intake: Intake
    faults: dict[int, str]


def load_files(
    paths: Sequence[str], side: int, intake: Intake | None, fit_to: np.ndarray | None = None
) -> Loaded:
    """Without an `intake`, one is fitted to the files, or to those that `fit_to` marks."""
    faults: dict[int, str] = {}

    def decode(rows: list[int], intake: Intake, identify: bool) -> Iterable[tuple[int, Decoded]]:
        rows = [row for row in rows if row not in faults]
        reading = Reading([paths[row] for row in rows], side, intake, "Reading images", identify)
        yield from ((rows[n], decoded) for n, decoded in reading)
        faults.update({rows[n]: fault for n, fault in reading.faults.items()})

    sources = [(key, _stamp(key)) for key in map(os.path.abspath, paths)]
    images, intake = load(paths, sources, decode, side, intake, fit_to)
    return Loaded(images, intake, dict(sorted(faults.items())))


def load(
    names: Sequence[str],
    sources: Sequence[Source],
    decode: Decoder,
    side: int,
    intake: Intake | None,
    fit_to: np.ndarray | None = None,
) -> tuple[Images, Intake]:
    pixels = PixelCache(side, (intake or ORDINARY).version)
    pictures = np.zeros(len(sources), PICTURE)
    if (intake or ORDINARY).version > 1:
        pictures = _identify(sources, decode, pixels)
    if intake is None:
        seen = pictures if fit_to is None else pictures[fit_to]
        intake = tones.fit(np.column_stack([seen["kind"], seen["low"], seen["high"]]))

    # An ordinary image is the same under any intake, and was cached as it was identified.
    sources = [
        (f"{key}\0{intake}", stamp) if kind else (key, stamp)
        for (key, stamp), kind in zip(sources, pictures["kind"].tolist(), strict=True)
    ]
    records = pixels.look_up(sources)
    missing = np.flatnonzero(records["height"] == 0).tolist()
    for chunk in _chunks(decode(missing, intake, False)):
        pixels.add((sources[row], decoded.pixels) for row, decoded in chunk)
    records[missing] = pixels.look_up([sources[row] for row in missing])
    return Images.of(CachedStore(pixels, names, records, pictures["identity"])), intake


def _identify(sources: Sequence[Source], decode: Decoder, pixels: PixelCache) -> np.ndarray:
    cache = PictureCache()
    pictures = cache.look_up(sources)
    missing = np.flatnonzero(pictures["identity"] == 0).tolist()
    for chunk in _chunks(decode(missing, ORDINARY, True)):
        found = [(sources[row], image, picture) for row, (image, picture) in chunk if picture]
        pixels.add((source, image) for source, image, picture in found if not picture.tones.kind)
        cache.add((source, picture) for source, _, picture in found)
    pictures[missing] = cache.look_up([sources[row] for row in missing])
    return pictures


def _chunks(items: Iterable[tuple[int, Decoded]]) -> Iterable[list[tuple[int, Decoded]]]:
    """Short transactions let other runs in, and survive an interruption."""
    items = iter(items)
    return iter(lambda: list(itertools.islice(items, 512)), [])


def _stamp(path: str) -> str:
    """Changes whenever the file does, even if a copy kept its size and modification time."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
