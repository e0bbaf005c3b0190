"""Finds the image that each row of a label file means, and never picks one of two by chance."""

import collections
import filecmp
import functools
import itertools
import os
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import names
from ccgan_tf.data.entries import name_key
from ccgan_tf.data.readers.walk import Walk

_ELSEWHERE = re.compile(r"/|[a-zA-Z]:/|\w+://")
_UPLOAD = re.compile(r"/data/upload/\d+/((?:[0-9a-f]{8}-)?(.+))")  # Label Studio's copies.


class Wanted(NamedTuple):
    """A row's path cell, and the cells that tell files of one name apart."""

    path: str
    label: str
    split: str | None


class Locator:
    """Each answer is a list of the files that fit: one if all is well."""

    def __init__(self, file: Path) -> None:
        self._file, self._home = file, str(file.parent.resolve())
        self._listed = functools.cache(_listing)

    def beside(self, written: str) -> list[str]:
        return self._under(self._home, written)

    def predicted(self, rows: Sequence[Wanted]) -> list[list[str]]:
        """Paths that start where `predict` ran: at the file, above it, or where we are now."""
        above = [*Path(self._home).parents, *self._file.absolute().parents]
        bases = dict.fromkeys(str(path.resolve()) for path in [Path(self._home), *above, Path()])
        return self._under_one_of(list(bases), rows) or [self.beside(row.path) for row in rows]

    def listed(self, rows: Sequence[Wanted]) -> list[list[str]]:
        """Paths that start at the file or, if most do not, at folders below or above it."""
        direct = [self.beside(row.path) for row in rows]
        if all(direct):
            return direct
        walk = Walk()
        if _mostly_found(direct):  # Only the ids below 100 may have lost their zeros.
            padded = _search(walk.children(self._home).images, self._home, rows)
            return [here or other for here, other in zip(direct, padded, strict=True)]
        below = _search(list(walk.images(self._home)), self._home, rows)
        above = self._under_one_of(list(map(str, Path(self._home).parents)), rows)
        if above and _mostly_found(below):
            return [list(dict.fromkeys(a + b)) for a, b in zip(above, below, strict=True)]
        if not (above or any(below)):  # labels/train.csv beside images/
            parent = os.path.dirname(self._home)
            siblings = (path for paths in self._listed(parent).values() for path in paths)
            folders = [
                path
                for path in sorted(siblings)
                if names.is_usual("image folder", os.path.basename(path)) and os.path.isdir(path)
            ]
            below = _search([path for f in folders for path in walk.images(f)], parent, rows)
        found = [other or here for here, other in zip(direct, above or below, strict=True)]
        if any(len(paths) != 1 for paths in found):
            walk.report_unsupported()
        else:
            console.say(f"{self._file}: {rows[0].path} is read as {found[0][0]}, and so on.")
        return found

    def _under_one_of(self, bases: list[str], rows: Sequence[Wanted]) -> list[list[str]] | None:
        """The files under the one base that has most of the relative paths, if there is one."""
        relative = [row.path for row in rows if not os.path.isabs(row.path)]
        sample = relative[:: max(1, len(relative) // 200)]
        fitting = [base for base in bases if _mostly_found([self._under(base, p) for p in sample])]
        if not fitting:
            return None
        readings = [[self._under(base, row.path) for row in rows] for base in fitting]
        for other in readings[1:]:
            for row, one, two in zip(rows, readings[0], other, strict=True):
                if one and two and one != two and not filecmp.cmp(one[0], two[0], shallow=False):
                    raise UserError(
                        f"{row.path} in {self._file} may be {one[0]} or {two[0]}: write absolute "
                        "paths, or rename the folder that is not meant."
                    )
        return max(readings, key=lambda found: sum(map(bool, found)))

    def _under(self, base: str, written: str) -> list[str]:
        path = os.path.normpath(os.path.join(base, written.replace("\\", "/")))
        if not written or os.path.isfile(path):
            return [path] if written else []
        folder, name = os.path.split(path)
        parent = self._folder(folder)
        found = [] if parent is None else self._listed(parent).get(name_key(name), [])
        files = [path for path in found if os.path.isfile(path)]
        # A whole name wins over an id: a.jpg is not a.jpg.png.
        return [f for f in files if name_key(os.path.basename(f)) == name_key(name)] or files

    def _folder(self, path: str) -> str | None:
        """Finds a folder as Windows and macOS do: in any case and form of accents."""
        folder, name = os.path.split(path)
        if not name or os.path.isdir(path):
            return path
        parent = self._folder(folder)
        found = [] if parent is None else self._listed(parent).get(name_key(name), [])
        found = [path for path in found if os.path.isdir(path)]
        return found[0] if len(found) == 1 else None


def _mostly_found(found: list[list[str]]) -> bool:
    return sum(map(bool, found)) > len(found) / 2


def _keys(name: str) -> set[str]:
    """What a row may call this file: its name, or an image's name without the suffix."""
    key = name_key(name)
    return {key, os.path.splitext(key)[0]} if names.has_image_suffix(key) else {key}


def _listing(folder: str) -> dict[str, list[str]]:
    found = collections.defaultdict(list)
    if os.path.isdir(folder) and os.access(folder, os.R_OK):
        for name in sorted(os.listdir(folder)):
            for key in _keys(name):
                found[key].append(os.path.join(folder, name))
    return found


Tail = tuple[str, ...]  # The last parts of a path, as name keys.


class _Index:
    """Images by the ends of their paths."""

    def __init__(self, images: list[str]) -> None:
        self._images = images
        self._by_depth = functools.cache(self._build)

    def _build(self, depth: int) -> dict[Tail, list[str]]:
        found = collections.defaultdict(list)
        for path in self._images:
            *folders, name = path.split(os.sep)[-depth:]
            keys = _keys(name)
            keys |= {f"\0{key.lstrip('0') or 0}" for key in keys if key.isdigit()}
            for key in keys:
                found[*map(name_key, folders), key].append(path)
        return found

    def exactly(self, tail: Tail) -> list[str]:
        return self._by_depth(len(tail)).get(tail, [])

    def as_number(self, tail: Tail) -> Tail:
        """The key under which 7 and 7.0, as Excel and pandas rewrite ids, find 007.jpg."""
        number = re.fullmatch(r"(0|[1-9]\d*)(?:\.0+)?", tail[-1])
        return (*tail[:-1], f"\0{number[1]}") if number else tail


def _tails(rows: Sequence[Wanted], index: _Index) -> list[Tail]:
    """The part of each path that must match.

    Paths from another machine lose the folders that they share, except for the last.
    """
    paths = [row.path.replace("\\", "/") for row in rows]
    paths = [urllib.parse.unquote(p.replace("?d=", "")) if "?d=" in p else p for p in paths]
    paths = [urllib.parse.unquote(p) if "://" in p else p for p in paths]
    tails = [tuple(name_key(x) for x in path.split("/") if x not in ("", ".")) for path in paths]
    is_here = functools.cache(os.path.isdir)
    moved = [
        n for n, p in enumerate(paths) if _ELSEWHERE.match(p) and not is_here(p.rpartition("/")[0])
    ]
    levels = zip(*{tails[n][:-1] for n in moved}, strict=False)
    shared = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))
    originals = collections.Counter(m[2] for m in map(_UPLOAD.search, set(paths)) if m)
    for n in moved:
        if upload := _UPLOAD.search(paths[n]):
            stored, original = (name_key(upload[1]),), (name_key(upload[2]),)
            tails[n] = stored if index.exactly(stored) or originals[upload[2]] > 1 else original
        else:
            tails[n] = tails[n][max(shared - 1, 0) :]
    tails = [tail or ("",) for tail in tails]
    claimed = {path for tail in set(tails) for path in index.exactly(tail)}

    @functools.cache
    def settled(tail: Tail) -> Tail:
        number = index.as_number(tail)
        return (
            tail if index.exactly(tail) or claimed.intersection(index.exactly(number)) else number
        )

    return list(map(settled, tails))


def _search(images: list[str], root: str, rows: Sequence[Wanted]) -> list[list[str]]:
    """Finds names and ids among `images`. A row's label or split may name the right folder."""
    index = _Index(images)
    tails = _tails(rows, index)

    def base(path: str, tail: Tail) -> str:
        return path.rsplit(os.sep, len(tail))[0]

    @functools.cache
    def splits_in(folder: str) -> set[str | None]:
        return {names.split_mentioned(part)[0] for part in folder[len(root) :].split(os.sep)}

    @functools.cache
    def hinted(tail: Tail, label: str, split: str | None) -> list[str]:
        by_label = index.exactly((name_key(label), *tail))
        paths = by_label or index.exactly(tail)
        by_split = [p for p in paths if split and split in splits_in(base(p, tail))]
        if not by_split and split == "val":  # Often carved out of the training folder.
            by_split = [p for p in paths if "train" in splits_in(base(p, tail))]
        return by_split or by_label

    distinct = set(tails)
    cover = collections.Counter(b for t in distinct for b in {base(p, t) for p in index.exactly(t)})
    wide = [folder for folder, count in cover.items() if count > len(distinct) / 2]
    only = wide[0] if len(wide) == 1 and cover[wide[0]] == len(distinct) else None
    splits = {row.split for row in rows}
    if only and splits == {"train"} and splits_in(only) - {None} == {"test"}:
        return [[] for _ in rows]  # The training images are missing; the test images share ids.
    # Where folders share names, a row whose own file is gone must not get its namesake.
    holders = ({base(path, tail) for path in index.exactly(tail)} for tail in distinct)
    rivals = {folder for folders in holders if len(folders) > 1 for folder in folders}
    rival_splits = {split for folder in rivals for split in splits_in(folder)} - {None}

    def choose(row: Wanted, tail: Tail) -> list[str]:
        paths = index.exactly(tail)
        if found := hinted(tail, row.label, row.split):
            return found
        if only and row.split not in rival_splits:
            return [path for path in paths if base(path, tail) == only]
        return [] if len(paths) == 1 and base(paths[0], tail) in rivals else paths

    return [choose(row, tail) for row, tail in zip(rows, tails, strict=True)]
