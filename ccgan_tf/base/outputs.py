"""Writes where a user says, and never over their work.

A file may be replaced only if it is as we left it. The cache notes a hash of each that we write.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from ccgan_tf.base import files
from ccgan_tf.base.errors import UserError


def check(path: Path, overwrite: bool) -> None:
    if os.path.isdir(path):
        raise UserError(f"{path} is a folder: name a file to write.")
    if overwrite or not os.path.exists(path) or not os.path.getsize(path):
        return
    note = _note(path)
    if not os.path.exists(note):
        cause = "exists, and is not known to be an earlier result"
    elif note.read_text() != _hash(path):
        cause = "has been edited since it was written"
    else:
        return
    raise UserError(f"{path} {cause}: write somewhere else, or add --overwrite to replace it.")


@contextlib.contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Path]:
    """`files.replacing`, for a path that passes `check` at that moment."""
    with files.replacing(Path(os.path.realpath(path)) if path.is_symlink() else path) as partial:
        yield partial
        check(path, overwrite)
    with contextlib.suppress(OSError):  # Without the note, replacing it takes --overwrite.
        files.cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _note(path).parent.mkdir(exist_ok=True)
        _note(path).write_text(_hash(path))


def _note(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    return files.cache_folder() / "written" / name


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
