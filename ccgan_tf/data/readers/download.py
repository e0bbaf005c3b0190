"""Fetches the official archives with tensorflow-datasets' download manager, which checks sums."""

import contextlib
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError


def official_archive(builder: str, filename: str) -> tuple[str, Any]:
    """An archive's address, and its size and sum, as tensorflow-datasets records them."""
    import tensorflow_datasets as tfds

    infos = tfds.builder_cls(builder).url_infos
    return next((url, info) for url, info in infos.items() if info.filename == filename)


def unpack(builder: str, filename: str, data_dir: Path, last: str) -> None:
    """Unpacks an archive in `data_dir`, after downloading it unless it is there already.

    The file `last` appears after all others, so its presence shows that the archive is complete.
    """
    import tensorflow_datasets as tfds

    url, info = official_archive(builder, filename)
    by_hand = data_dir / filename
    remedy = f"Fetch {filename} (SHA-256 {info.checksum}) elsewhere and put it at {by_hand}"
    try:
        manager = tfds.download.DownloadManager(
            download_dir=data_dir / "downloads", manual_dir=data_dir, url_infos={url: info}
        )
        console.say(
            f"Checking {by_hand}" if by_hand.exists() else f"Downloading {url} ({info.size})"
        )
        with contextlib.redirect_stdout(sys.stderr):
            archive = Path(manager.download(url))
    except tfds.download.download_manager.NonMatchingChecksumError as error:
        culprit = by_hand if by_hand.exists() else "The download"
        raise UserError(
            f"{culprit} has the wrong checksum, so it is no whole copy of {url}. {remedy}."
        ) from error
    except (OSError, tfds.download.DownloadError) as error:
        raise UserError(
            f"Could not download {url} ({type(error).__name__}). {remedy}, "
            "or point --data_dir at a folder that has it."
        ) from error
    console.say(f"Unpacking {filename}")
    with tempfile.TemporaryDirectory(dir=data_dir) as scratch:
        names = _extract_files(archive, Path(scratch))
        for name in sorted(names, key=lambda name: name == PurePosixPath(last)):
            (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(data_dir / name)


def _extract_files(archive: Path, folder: Path) -> set[PurePosixPath]:
    """Copies out the plain files: no links, devices, owners or modes, and nothing outside `folder`.

    `extractall(filter="data")` needs Python 3.11.4, and Debian 12 has 3.11.2.
    """
    names = set()
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise UserError(f"{archive} would write outside its folder ({name}): remove it.")
            if member.isfile() and (content := tar.extractfile(member)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with content, (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
                names.add(name)
    return names
