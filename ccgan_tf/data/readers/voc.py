"""PASCAL VOC 2007 classification (Everingham et al.), from the official lists."""

from pathlib import Path

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.intake import Intake
from ccgan_tf.config.options import Config
from ccgan_tf.data.assembly import read_entries
from ccgan_tf.data.dataset import Dataset, Images, Split
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.readers import download

CLASSES = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
).split()
ROOT = "VOCdevkit/VOC2007"
PARTS = {"train": {"train"}, "val": {"val"}, "trainval": {"train", "val"}, "test": {"test"}}


def read(config: Config, intake: Intake) -> Dataset:
    train, scored = str(config.train_split), str(config.eval_split)
    for name in train, scored:
        if name not in PARTS:
            raise UserError(f"voc2007 has no split {name}: use {', '.join(PARTS)}.")
    if PARTS[train] & PARTS[scored]:
        raise UserError(
            f"The {scored} split shares images with {train}, which is trained on: "
            "use --train_split=train --eval_split=val, or the default splits."
        )
    data_dir = Path(config.data_dir)
    labeled = _split(data_dir, train, config.load_size, intake)
    try:
        _fetch(data_dir, scored)
    except UserError as error:
        console.warn(f"the {scored} split is missing, so the run will have no score. {error}")
        return Dataset(CLASSES, labeled, Images(), None)
    return Dataset(CLASSES, labeled, Images(), _split(data_dir, scored, config.load_size, intake))


def _fetch(data_dir: Path, name: str) -> list[str]:
    """Downloads the split unless its list and images are there. Returns the images' paths."""
    part = "test" if name == "test" else "trainval"
    listing = f"{ROOT}/ImageSets/Main/{name}.txt"

    def paths() -> list[Path]:
        ids = (data_dir / listing).read_text().split() if (data_dir / listing).exists() else []
        return [data_dir / ROOT / "JPEGImages" / f"{id_}.jpg" for id_ in ids]

    if not any(path.exists() for path in paths()):
        download.unpack("voc", f"VOC{part}_06-Nov-2007.tar", data_dir, last=listing)
    return [str(path) for path in paths()]


def _split(data_dir: Path, name: str, side: int, intake: Intake) -> Split:
    paths = _fetch(data_dir, name)
    labels = np.zeros((len(paths), len(CLASSES)), np.int8)
    for k, label in enumerate(CLASSES):
        file = data_dir / ROOT / "ImageSets/Main" / f"{label}_{name}.txt"
        try:
            words = file.read_text().split()
            marks = dict(zip(words[::2], words[1::2], strict=True))
            # The lists have 0 where the only instances are "difficult"; such images are ignored.
            labels[:, k] = [{"1": 1, "-1": 0, "0": -1}[marks[Path(path).stem]] for path in paths]
        except (OSError, ValueError, KeyError) as error:
            raise UserError(
                f"{file} is missing or incomplete: unpack the archive again."
            ) from error
    images = read_entries([Entry(path, ("labeled",)) for path in paths], side, intake).images
    return Split(name, images, labels, official=True)
