"""Fetches the official archives with tensorflow-datasets' download manager, which checks sums."""

import contextlib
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
        culprit = by_hand if by_hand.exists() else f"The download of {url}"
        raise UserError(
            f"{culprit} has the wrong checksum, so it is damaged or another file. "
            f"Put a whole copy of {url} at {by_hand}."
        ) from error
    except (OSError, tfds.download.DownloadError) as error:
        raise UserError(
            f"Could not download {url} ({type(error).__name__}). Fetch it elsewhere and put it at "
            f"{by_hand}, or point --data_dir at a folder that has it."
        ) from error
    console.say(f"Unpacking {filename}")
    with tarfile.open(archive) as tar, tempfile.TemporaryDirectory(dir=data_dir) as scratch:
        tar.extractall(scratch, filter="data")
        names = [PurePosixPath(member.name) for member in tar if member.isfile()]
        for name in sorted(names, key=lambda name: name == PurePosixPath(last)):
            (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(data_dir / name)
