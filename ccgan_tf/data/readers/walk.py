"""Finds the images in folders, and tells of the files that are in a format that cannot be read."""

import collections
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import decoding, names
from ccgan_tf.run import Run


class Children(NamedTuple):
    images: list[str]
    folders: list[str]


class Walk:
    """Lists each folder once, in a fixed order, without hidden files and training runs."""

    def __init__(self) -> None:
        self._listed: dict[str, Children] = {}
        self._unsupported: list[str] = []
        self._closed: set[str] = set()

    def children(self, folder: str) -> Children:
        if folder not in self._listed:
            self._listed[folder] = self._list(folder)
        return self._listed[folder]

    def images(self, folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
        """The image files at any depth."""
        real = os.path.realpath(folder)
        if real in ancestors or Run(Path(folder)).exists():
            return
        images, folders = self.children(folder)
        yield from images
        for child in folders:
            if _is_open(child):
                yield from self.images(child, (*ancestors, real))
            elif child not in self._closed:
                self._closed.add(child)
                console.warn(f"{child} is skipped: there is no permission to read it.")

    def holds_images(self, folder: str) -> bool:
        return _is_open(folder) and any(self.images(folder))

    def report_unsupported(self) -> None:
        if not self._unsupported:
            return
        kinds = collections.Counter(Path(path).suffix.lower() for path in self._unsupported)
        counts = ", ".join(f"{n:,} {kind or 'without suffix'}" for kind, n in kinds.most_common(8))
        heading = (
            f"skipped {console.counted(len(self._unsupported), 'file')} in an unsupported format "
            f"({counts}). To use them, convert them to PNG or JPEG:"
        )
        console.warn(console.listing(heading, sorted(self._unsupported)))

    def _list(self, folder: str) -> Children:
        try:
            with os.scandir(folder) as scan:
                shown = [
                    e for e in scan if e.name[0] != "." and e.name.lower() not in names.CLUTTER
                ]
        except OSError as error:
            raise UserError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
        found = Children([], [])
        for entry in sorted(shown, key=lambda entry: entry.path):
            try:
                if entry.is_dir():
                    if not _leads_back(entry):
                        found.folders.append(entry.path)
                elif _is_image(entry):
                    found.images.append(entry.path)
                elif entry.is_file() and not _is_side_file(entry):
                    self._unsupported.append(entry.path)
            except OSError as error:
                cause = "it is a link to itself" if error.errno == errno.ELOOP else error.strerror
                console.warn(f"{entry.path} is skipped: {cause}.")
        return found


def _is_open(folder: str) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _leads_back(folder: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder that it lies in."""
    if not folder.is_symlink():
        return False
    parent = Path(os.path.realpath(os.path.dirname(folder.path)))
    return parent.is_relative_to(os.path.realpath(folder.path))


def _is_image(file: os.DirEntry[str]) -> bool:
    if names.has_image_suffix(file.name):
        return True
    if not file.is_file():
        return False
    try:
        with decoding.opened(file.path) as image:
            return image.format != "TIFF"  # Raw camera files look like TIFF and hold a thumbnail.
    except decoding.UnreadableError:
        return False


def _is_side_file(file: os.DirEntry[str]) -> bool:
    if "." in file.name:
        return file.name.lower().endswith(names.SIDE_SUFFIXES)
    with open(file.path, "rb") as content:  # LICENSE is text; a DICOM file called IM0001 is not.
        return b"\0" not in content.read(512)
