"""Any set of tensorflow-datasets that has an image and a label."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ccgan_tf.base import console, internals
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.intake import Intake
from ccgan_tf.data import loading
from ccgan_tf.data.assembly import Listed, split_name
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.reading import Decoded, of_pixels


def fixed_side(name: str, data_dir: str) -> int | None:
    """The shorter side of the set's images, if they all have one shape."""
    builder, image_key, _ = _builder(name, data_dir)
    sides = builder.info.features[image_key].shape[:2]
    return min(sides) if all(sides) else None


def read_catalog(name: str, data_dir: str, side: int, intake: Intake | None) -> Listed:
    """Every split of the set, through the image cache. A label of -1 is no label."""
    builder, image_key, label_key = _builder(name, data_dir)
    _prepare(builder, name, Path(data_dir))
    classes, entries = builder.info.features[label_key].names, []
    for split in builder.info.splits:
        role = split_name(split).replace("unlabeled", "train")
        for n, label in enumerate(_labels(builder, split, label_key)):
            key = f"tfds:{builder.info.full_name}/{split}/{n}"
            entries.append(Entry(key, (classes[label],) if label >= 0 else (), role))

    def decode(rows: list[int], intake: Intake, identify: bool) -> Iterator[tuple[int, Decoded]]:
        if not rows:
            return
        splits = (builder.as_dataset(split=split) for split in builder.info.splits)
        examples = (example for split in splits for example in split.as_numpy_iterator())
        bar = console.progress("Reading images", len(entries), iterable=examples, unit="", delay=1)
        wanted = set(rows)
        for row, example in enumerate(bar):
            if row in wanted:
                yield row, of_pixels(example[image_key], side, intake, identify)

    keys = [entry.path for entry in entries]
    stamp = f"{builder.data_dir} {Path(builder.data_dir).stat().st_mtime_ns}"
    in_train = np.array([entry.split == "train" for entry in entries])
    sources = [(key, stamp) for key in keys]
    return Listed(entries, *loading.load(keys, sources, decode, side, intake, in_train))


def _builder(name: str, data_dir: str) -> tuple[Any, str, str]:
    """The set's builder, and the keys of its image and its label."""
    import tensorflow_datasets as tfds

    internals.keep_tfds_off_cloud_storage()
    try:
        builder = tfds.builder(name, data_dir=data_dir, try_gcs=False)
    except (tfds.core.DatasetNotFoundError, ValueError) as error:
        raise UserError(f"tensorflow-datasets has no set {name}: check its catalog.") from error

    def key(preferred: str, kind: type) -> str:
        keys = [k for k, feature in builder.info.features.items() if isinstance(feature, kind)]
        if preferred not in keys and len(keys) != 1:
            raise UserError(
                f"tfds:{name} does not have one {preferred} an example: choose another."
            )
        return preferred if preferred in keys else keys[0]

    return builder, key("image", tfds.features.Image), key("label", tfds.features.ClassLabel)


def _prepare(builder: Any, name: str, data_dir: Path) -> None:
    import tensorflow_datasets as tfds

    options = tfds.download.DownloadConfig(try_download_gcs=False)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            builder.download_and_prepare(download_config=options)
    except Exception as error:  # Each builder fails in its own way.
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"Could not prepare tfds:{name} ({reason}). Put its archives in "
            f"{data_dir / 'downloads' / 'manual'}, or copy a prepared set to {data_dir}."
        ) from error


def _labels(builder: Any, split: str, key: str) -> list[int]:
    import tensorflow_datasets as tfds

    examples = builder.as_dataset(split=split, decoders=tfds.decode.PartialDecoding({key: True}))
    return [int(n) for batch in examples.batch(4096).as_numpy_iterator() for n in batch[key]]
