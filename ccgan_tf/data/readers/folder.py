"""Reads classes and splits from the names of a folder's subfolders."""

import collections
import os
from collections.abc import Collection, Iterator, Sequence
from os.path import basename
from pathlib import Path

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import names
from ccgan_tf.data.entries import Entry, name_key
from ccgan_tf.data.readers.walk import Walk


def find_images(folder: str) -> Iterator[str]:
    """The image files at any depth, in a fixed order, without hidden files and training runs."""
    walk = Walk()
    yield from walk.images(folder)
    walk.report_unsupported()


def files_and_images_in(inputs: Sequence[str]) -> list[str]:
    """The files, and the images in the folders."""
    paths = [p for item in inputs for p in (find_images(item) if os.path.isdir(item) else [item])]
    if not paths:
        raise UserError(f"There are no images in {', '.join(inputs)}: check the path.")
    return paths


def list_folder(root: Path, pool: str | None = None) -> list[Entry]:
    """Reads class subfolders, or split folders that hold them.

    A subfolder that is also `pool`, the further folder of unlabeled images, is no class.
    """
    walk = Walk()
    entries = list(_Layout(walk, pool).entries(str(root)))
    walk.report_unsupported()
    return entries


class _Layout:
    def __init__(self, walk: Walk, pool: str | None) -> None:
        self._walk, self._pool = walk, pool and os.path.realpath(pool)

    def entries(self, root: str) -> Iterator[Entry]:
        loose, folders = self._walk.children(root)
        splits, content = self._splits(root), self._content(root)
        if not splits and not (len(content) == 1 and self._wraps(content[0])):
            self._check_no_data_set_among(content)
            yield from self._by_class(root, "train")
            return
        yield from map(Entry, loose)
        pools = self._pools(root)
        unused = [folder for folder in content if folder not in splits]
        if unused and set(splits.values()) == {"train"}:
            train = next(iter(splits))
            raise UserError(
                f"{train} may be the training split, or a class beside {basename(unused[0])}. For "
                "splits, call them train, val and test; for a class, move its images out of "
                "subfolders."
            )
        trained = {
            name_key(basename(child))
            for folder, split in splits.items()
            if split == "train"
            for child in self._content(self._unwrapped(folder))
        }
        for folder in folders:
            if folder in pools or splits.get(folder) == "unlabeled":
                yield from map(Entry, self._walk.images(folder))
            elif folder in splits:
                inner = self._unwrapped(folder)
                yield from self._by_class(inner, splits[folder], trained)
                for pool in sorted(self._pools(folder)) if inner != folder else ():
                    yield from (Entry(path, (), splits[folder]) for path in self._walk.images(pool))
            elif folder in unused and splits:
                console.warn(f"{folder} is not used: it is not train, val, test or unlabeled.")
            elif folder in unused:
                yield from self.entries(folder)

    def _by_class(self, folder: str, split: str, trained: Collection[str] = ()) -> Iterator[Entry]:
        loose, folders = self._walk.children(folder)
        yield from (Entry(path, (), split) for path in loose)
        pools = self._pools(folder)
        if len(folders) == 1 and trained and name_key(basename(folders[0])) not in trained:
            # Keras and torchvision need a subfolder even where there are no labels: test/unknown/.
            kinds = "unlabeled or class", "image folder"
            pools |= {f for f in folders if any(names.is_usual(k, basename(f)) for k in kinds)}
        _check_class_folders(
            [f for f in folders if f not in pools and (_is_plain(f) or self._walk.holds_images(f))]
        )
        for child in folders:
            labels = () if child in pools else (basename(child),)
            parts = (labels and split == "train" and self._splits_in_class(child)) or {child: split}
            found = [
                Entry(p, labels, parts[part]) for part in parts for p in self._walk.images(part)
            ]
            if labels and not found:
                console.warn(f"{child} holds no images, so it is no class.")
            yield from found

    def _splits_in_class(self, folder: str) -> dict[str, str]:
        """Those of cat/train and cat/test; none, unless they are all that the class holds."""
        loose, folders = self._walk.children(folder)
        splits = _splits_by_name(folders)
        return splits if 1 < len(splits) == len(folders) and not loose else {}

    def _pools(self, parent: str) -> set[str]:
        """The subfolders of unlabeled images."""
        folders = self._walk.children(parent).folders
        siblings = [basename(folder) for folder in folders]
        return {
            folder
            for folder in folders
            if os.path.realpath(folder) == self._pool
            or names.means_unlabeled(basename(folder), siblings)
        }

    def _content(self, parent: str) -> list[str]:
        """The subfolders that may hold labeled images."""
        pools, folders = self._pools(parent), self._walk.children(parent).folders
        return [f for f in folders if f not in pools and self._walk.holds_images(f)]

    def _splits(self, parent: str) -> dict[str, str]:
        """The split of each subfolder that is one. Empty if they are classes."""
        pools, content = self._pools(parent), self._content(parent)
        folders = [f for f in self._walk.children(parent).folders if f not in pools]
        splits = _splits_by_name([f for f in folders if _is_plain(f) or self._walk.holds_images(f)])
        only_splits = all(folder in splits for folder in content)

        def holds_classes(folder: str) -> bool:
            """Tells a split from a class that happens to be called "train"."""
            loose, inside = self._walk.children(folder)
            return bool(inside) and (not loose or only_splits)

        if not any(map(holds_classes, splits)):
            return {}
        for split, count in collections.Counter(splits.values()).items():
            rivals = [folder for folder in splits if splits[folder] == split]
            if count > 1 and not _is_plain(rivals[0]):
                raise UserError(
                    f"{rivals[0]} and {rivals[1]} may both be the {split} split: merge them, or "
                    f"call the right one {split}."
                )
        further = (f for f in content if names.is_usual("unlabeled or class", basename(f)))
        if {"val", "test"} & set(splits.values()):
            splits |= {f: "unlabeled" for f in further if not self._holds_two_folders(f)}
        return splits

    def _holds_two_folders(self, folder: str) -> bool:
        return len(self._content(folder)) > 1

    def _wraps(self, folder: str) -> bool:
        """Whether a lone folder is no class but holds the data set, as an unpacked archive does."""
        if self._splits(folder):
            return True
        loose, content = self._walk.children(folder).images, self._content(folder)
        return not loose and (len(content) > 1 or any(map(self._wraps, content)))

    def _unwrapped(self, folder: str) -> str:
        """Steps into the inner folder of seg_train/seg_train/ or train/images/cat/."""
        content = self._content(folder)
        if len(content) != 1 or self._walk.children(folder).images:
            return folder
        outer, inner = basename(folder), basename(content[0])
        repeats = inner == outer or names.split_named(inner) == names.split_mentioned(outer)[0]
        groups = names.is_usual("image folder", inner) and self._holds_two_folders(content[0])
        return content[0] if repeats or groups else folder

    def _check_no_data_set_among(self, classes: list[str]) -> None:
        """Refuses class folders that look like a whole data set, or like its splits."""
        whole = [f for f in classes if len(set(self._splits(f).values())) > 1]
        if len(whole) == 1:
            raise UserError(
                f"{whole[0]} holds split folders, but would be read as a class: give "
                f"--dataset={whole[0]}, or move the folders beside it away."
            )
        mentioned = {names.split_mentioned(basename(folder))[0] for folder in classes}
        if "train" in mentioned and len(mentioned) > 1 and None not in mentioned:
            inside = [{name_key(basename(child)) for child in self._content(f)} for f in classes]
            if len(set.intersection(*inside)) > 1:
                raise UserError(
                    f"{classes[0]} and {classes[1]} may be splits or classes. For splits, call "
                    "them train, val or test; for classes, move their images out of subfolders."
                )


def _is_plain(folder: str) -> bool:
    return name_key(basename(folder)) in names.SPLIT_NAMES


def _splits_by_name(folders: list[str]) -> dict[str, str]:
    """For each split, the folders with the plainest name: train, training_set, then seg_train."""
    mentions = {folder: names.split_mentioned(basename(folder)) for folder in folders}
    mentions = {f: found for f, found in mentions.items() if found[0] not in (None, "unlabeled")}
    # `seg_test` is a split beside `seg_train`; `test tube` is none beside `train station`.
    uses = collections.Counter(rest for _, rest in set(mentions.values()))
    ranks = {
        folder: 0 if _is_plain(folder) else 1 if names.split_named(basename(folder)) else 2
        for folder, (_, rest) in mentions.items()
        if names.split_named(basename(folder)) or uses[rest] > 1
    }
    if not any(mentions[folder][0] == "train" for folder in ranks):
        ranks = {folder: rank for folder, rank in ranks.items() if rank == 0}
    best = {mentions[f][0]: ranks[f] for f in sorted(ranks, key=lambda f: -ranks[f])}
    return {f: str(mentions[f][0]) for f, rank in ranks.items() if rank == best[mentions[f][0]]}


def _check_class_folders(folders: list[str]) -> None:
    splits = _splits_by_name(folders)
    named = {
        folder: names.split_named(basename(folder)) or splits.get(folder) for folder in folders
    }
    counts = collections.Counter(named.values())  # `test 1` beside `test 2` is a class.
    seen: dict[str, str] = {}
    for folder, split in named.items():
        is_class = counts[split] > 1 or names.is_usual("split or class", basename(folder))
        if split in ("val", "test") and (_is_plain(folder) or not is_class):
            raise UserError(
                f"{folder} would be read as a class. For splits, put class subfolders in train/ "
                "and in it, or list the labels in a CSV file; if it is a class, rename it."
            )
        key = name_key(basename(folder))
        if seen.setdefault(key, folder) != folder:
            raise UserError(
                f"{seen[key]} and {folder} differ only in case or spaces: merge or rename them."
            )
