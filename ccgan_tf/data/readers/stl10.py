"""STL-10 (Coates, Lee and Ng, 2011), mapped from the official binary files.

tensorflow-datasets' own copy is shuffled and has no indices, so the folds cannot be applied to it.
"""

import dataclasses
from pathlib import Path

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import Config
from ccgan_tf.data.dataset import ArrayStore, Dataset, Images, Split
from ccgan_tf.data.readers import download

SIDE = 96
ARCHIVE = "stl10_binary.tar.gz"
OFFICIAL_SIZES = 5000, 100_000


def read(config: Config) -> Dataset:
    if (config.train_split, config.eval_split) != ("train", "test"):
        raise UserError("stl10 trains on train and is scored on test: drop the split flags.")
    if config.load_size != SIDE:
        raise UserError(f"stl10 is read at its own {SIDE} px: drop --load_size.")
    data_dir = Path(config.data_dir)
    root = data_dir / "stl10_binary"
    if not (root / "train_X.bin").exists():
        download.unpack("stl10", ARCHIVE, data_dir, last="stl10_binary/train_X.bin")
    try:
        classes = (root / "class_names.txt").read_text().split()
        lines = (root / "fold_indices.txt").read_text().strip().splitlines()
        folds = [np.array(line.split(), int) for line in lines]
        train, unlabeled = _split(root, "train"), _images(root, "unlabeled")
        test = _split(root, "test") if (root / "test_X.bin").exists() else None
    except (OSError, ValueError) as error:
        raise UserError(f"{root} is incomplete ({error}): unpack {ARCHIVE} there again.") from error
    if test is None:
        console.warn(f"{root} has no test_X.bin, so the run will have no score.")
    elif (len(train), len(unlabeled)) != OFFICIAL_SIZES:
        test = dataclasses.replace(test, stand_in=True)
    return Dataset(classes, train, unlabeled, test, folds)


def _images(root: Path, name: str) -> Images:
    file = root / f"{name}_X.bin"
    if file.stat().st_size % (3 * SIDE * SIDE):
        raise ValueError(f"{file.name} ends inside an image")
    pixels = np.memmap(file, np.uint8, "r").reshape(-1, 3, SIDE, SIDE).transpose(0, 3, 2, 1)
    return Images.of(ArrayStore(name, pixels))


def _split(root: Path, name: str) -> Split:
    images, labels = _images(root, name), np.fromfile(root / f"{name}_y.bin", np.uint8)
    if len(images) != len(labels):
        raise ValueError(f"{name} has {len(images)} images and {len(labels)} labels")
    return Split(name, images, labels.astype(np.int32) - 1, official=True)
