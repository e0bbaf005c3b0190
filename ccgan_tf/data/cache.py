"""The on-disk cache of decoded images: one SQLite file for each size.

Pixels are keyed by their hash and never changed, so runs can share the file while it grows.
"""

import contextlib
import dataclasses
import functools
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ccgan_tf.base.errors import UserError
from ccgan_tf.data import decoding
from ccgan_tf.data.dataset import Images, digest_of

_SCHEMA = """
CREATE TABLE IF NOT EXISTS pixels (digest INTEGER PRIMARY KEY, height, data);
CREATE TABLE IF NOT EXISTS files (key PRIMARY KEY, stamp, digest, height, width) WITHOUT ROWID;
"""


class Cache:
    def __init__(self, side: int) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = home / "ccgan_tf" / f"images-v1-{side}px.sqlite"
        with self._explained():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=600, check_same_thread=False)
            self._db.executescript(_SCHEMA)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"The image cache {self.path} cannot be used: {error}. Delete it, free some "
                "space, or set XDG_CACHE_HOME to another folder."
            ) from error

    def look_up(self, keys: Sequence[str], stamps: Sequence[str]) -> np.ndarray:
        """(digest, height, width) for each key; zeros where it is unknown or its stamp changed."""
        records = np.zeros((len(keys), 3), np.int64)
        query = "SELECT digest, height, width FROM files WHERE key = ? AND stamp = ?"
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            for n, (key, stamp) in enumerate(zip(keys, stamps, strict=True)):
                records[n] = self._db.execute(query, (os.fsencode(key), stamp)).fetchone() or 0
        return records

    def add(self, items: Iterable[tuple[str, str, np.ndarray]]) -> None:
        """Stores (key, stamp, pixels), in short transactions that survive an interruption."""
        items = iter(items)
        while chunk := list(itertools.islice(items, 512)):
            with self._explained(), self._db:
                for key, stamp, pixels in chunk:
                    digest, (height, width, _) = digest_of(pixels), pixels.shape
                    image = digest, height, pixels.tobytes()
                    self._db.execute("INSERT OR IGNORE INTO pixels VALUES (?, ?, ?)", image)
                    file = os.fsencode(key), stamp, digest, height, width
                    self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", file)

    def read(self, digest: int) -> np.ndarray:
        query = "SELECT height, data FROM pixels WHERE digest = ?"
        [(height, data)] = self._db.execute(query, (digest,)).fetchall()
        return np.frombuffer(data, np.uint8).reshape(height, -1, 3)


@dataclasses.dataclass(frozen=True)
class CachedStore:
    cache: Cache
    names: Sequence[str]
    records: np.ndarray

    @functools.cached_property
    def canvas(self) -> tuple[int, int]:
        height, width = self.records[:, 1:].max(0, initial=0).tolist()
        return height, width

    def __len__(self) -> int:
        return len(self.names)

    def read(self, row: int) -> np.ndarray:
        return self.cache.read(self.digest(row))

    def digest(self, row: int) -> int:
        return int(self.records[row, 0])

    def name(self, row: int) -> str:
        return self.names[row]


def cached_files(paths: Sequence[str], side: int) -> tuple[Images, dict[int, str]]:
    """One image a path, decoded unless the cache has it; and the faults, by position."""
    cache, keys = Cache(side), [os.path.abspath(path) for path in paths]
    stamps = [_stamp(key) for key in keys]
    records = cache.look_up(keys, stamps)
    missing = np.flatnonzero(records[:, 1] == 0).tolist()
    reading = decoding.Reading([paths[n] for n in missing], side, "Reading images")
    cache.add((keys[missing[n]], stamps[missing[n]], pixels) for n, pixels in reading)
    faults = {missing[n]: fault for n, fault in reading.faults.items()}
    records[missing] = cache.look_up([keys[n] for n in missing], [stamps[n] for n in missing])
    return Images.of(CachedStore(cache, paths, records)), faults


def _stamp(path: str) -> str:
    """Changes whenever the file does, even if a copy kept its size and modification time."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
