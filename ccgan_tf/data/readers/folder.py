"""Finds the images in a folder, and reads classes and splits from its subfolders' names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import decoding
from ccgan_tf.data.entries import SPLIT_NAMES, Entry, name_key
from ccgan_tf.run import Run

SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .heic .heif .avif".split())
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "lost+found")


def find_images(folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """The image files at any depth, in a fixed order, without hidden files and training runs."""
    real = os.path.realpath(folder)
    if real in ancestors or Run(Path(folder)).exists():
        return
    files, folders = _children(folder)
    yield from files
    for child in folders:
        if os.access(child, os.R_OK | os.X_OK):
            yield from find_images(child, (*ancestors, real))
        else:
            console.warn(f"{child} is skipped: there is no permission to read it.")


def files_and_images_in(inputs: Sequence[str]) -> list[str]:
    """The files, and the images in the folders."""
    paths = [p for item in inputs for p in (find_images(item) if os.path.isdir(item) else [item])]
    if not paths:
        raise UserError(f"There are no images in {', '.join(inputs)}: check the path.")
    return paths


def _children(folder: str) -> tuple[list[str], list[str]]:
    """The images and the folders directly inside."""
    try:
        with os.scandir(folder) as scan:
            shown = [e for e in scan if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
    files = sorted(e.path for e in shown if not e.is_dir() and _is_image(e))
    return files, sorted(e.path for e in shown if e.is_dir())


def _is_image(file: os.DirEntry[str]) -> bool:
    if file.name.lower().endswith(SUFFIXES):
        return True
    if not file.is_file():
        return False
    try:
        with decoding.opened(file.path) as image:
            return image.format != "TIFF"  # Raw camera files look like TIFF and hold a thumbnail.
    except decoding.UnreadableError:
        return False


def list_folder(root: Path, pool: str | None = None) -> list[Entry]:
    """Reads class subfolders, or train/, val/, test/ and unlabeled/.

    A subfolder that is also `pool`, the further folder of unlabeled images, is no class.
    """
    pool = pool and os.path.realpath(pool)

    def split_of(folder: str) -> str | None:
        is_pool = os.path.realpath(folder) == pool
        return "unlabeled" if is_pool else SPLIT_NAMES.get(name_key(os.path.basename(folder)))

    def by_class(folder: str, split: str) -> Iterator[Entry]:
        files, folders = _children(folder)
        yield from (Entry(path, (), split) for path in files)
        _check_class_folders([child for child in folders if split_of(child) != "unlabeled"])
        for child in folders:
            labels = () if split_of(child) == "unlabeled" else (os.path.basename(child),)
            found = [Entry(path, labels, split) for path in find_images(child)]
            if labels and not found:
                console.warn(f"{child} holds no images, so it is no class.")
            yield from found

    def holds_classes(folder: str) -> bool:
        """Tells a split from a class that happens to be called "train"."""
        files, inside = _children(folder)
        return bool(inside) and (not files or all(map(split_of, folders)))

    loose, folders = _children(str(root))
    if not any(split_of(f) in ("train", "val", "test") and holds_classes(f) for f in folders):
        return list(by_class(str(root), "train"))
    entries = [Entry(path) for path in loose]
    for folder in folders:
        split = split_of(folder)
        if split == "unlabeled":
            entries += map(Entry, find_images(folder))
        elif split:
            entries += by_class(folder, split)
        elif next(find_images(folder), None):
            console.warn(f"{folder} is not used: it is not train, val, test or unlabeled.")
    return entries


def _check_class_folders(folders: list[str]) -> None:
    seen: dict[str, str] = {}
    for folder in folders:
        key = name_key(os.path.basename(folder))
        if SPLIT_NAMES.get(key) in ("val", "test"):
            raise UserError(
                f"{folder} would be read as a class. For splits, put class subfolders in train/ "
                "and in it, or list the labels in a CSV file; if it is a class, rename it."
            )
        if seen.setdefault(key, folder) != folder:
            raise UserError(
                f"{seen[key]} and {folder} differ only in case or spaces: merge or rename them."
            )
