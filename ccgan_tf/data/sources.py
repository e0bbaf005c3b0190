"""Picks the reader for `--dataset`, and applies the options that all sources share."""

import dataclasses
from pathlib import Path

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import Config
from ccgan_tf.data import decoding
from ccgan_tf.data.assembly import assemble, read_entries
from ccgan_tf.data.dataset import Dataset, Images
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.readers import demo, stl10, voc
from ccgan_tf.data.readers.catalog import fixed_side, read_catalog
from ccgan_tf.data.readers.folder import find_images, list_folder
from ccgan_tf.data.readers.table import list_table

_READERS = {"demo": demo.read, "stl10": stl10.read, "voc2007": voc.read}


def list_entries(source: str, pool: str | None = None) -> list[Entry]:
    """What a folder or a CSV file holds, without decoding anything."""
    path = Path(source)
    if not path.exists():
        raise UserError(f"{source} does not exist: give the data's present place with --dataset.")
    entries = list_folder(path, pool) if path.is_dir() else list_table(path)
    if not entries:
        raise UserError(f"{source} holds no images: check the path.")
    return entries


def list_own(config: Config) -> list[Entry] | None:
    """The entries of `--dataset`, if it is a folder or a table."""
    return list_entries(config.dataset, config.unlabeled) if config.dataset_is_path else None


def typical_side(config: Config, entries: list[Entry] | None) -> int | None:
    """The images' usual shorter side, if it can be told without reading them all."""
    if config.dataset.startswith("tfds:"):
        return fixed_side(config.dataset.removeprefix("tfds:"), config.data_dir)
    return decoding.typical_side([entry.path for entry in entries or []])


def load(config: Config, entries: list[Entry] | None = None) -> Dataset:
    """The whole set, before a fold is chosen. `entries` saves listing a folder or CSV again."""
    name, side = config.dataset, config.load_size
    if name in _READERS:
        dataset = _READERS[name](config)
    elif name.startswith("tfds:"):
        dataset = assemble(*read_catalog(name.removeprefix("tfds:"), config.data_dir, side), config)
    else:
        dataset = assemble(
            *read_entries(entries or list_entries(name, config.unlabeled), side), config
        )
    return _with_pool(dataset, config.unlabeled, side) if config.unlabeled else dataset


def reload(config: Config, data_dir: str | None = None, eval_split: str | None = None) -> Dataset:
    """A run's data as it is now, without the further unlabeled folder."""
    entries = list_own(config)
    config = config.changed(
        data_dir=data_dir or config.data_dir,
        eval_split=eval_split or config.eval_split,
        unlabeled=None,
    )
    return load(config, entries)


def is_gone(config: Config) -> bool:
    place = config.dataset if config.dataset_is_path else config.data_dir
    return config.dataset != "demo" and not Path(place).exists()


def _with_pool(dataset: Dataset, folder: str, side: int) -> Dataset:
    """Adds the folder's pictures, except those that are held out or already there."""
    _, images = read_entries([Entry(path) for path in find_images(folder)], side)
    if not images:
        raise UserError(f"--unlabeled={folder} holds no readable images: check the path.")
    digests = images.digests()
    held_out = dataset.reserved + (dataset.held_out.images if dataset.held_out else Images())
    leaked = np.isin(digests, held_out.digests())
    if leaked.any():
        count = console.counted(int(leaked.sum()), "image")
        console.say(f"Left out of {folder} as copies of held-out images: {count}.")
    first = np.sort(np.unique(digests, return_index=True)[1])
    new = first[~(leaked | np.isin(digests, dataset.pool.digests()))[first]]
    return dataclasses.replace(dataset, unlabeled=dataset.unlabeled + images[new])


def for_fold(dataset: Dataset, config: Config) -> Dataset:
    """Keeps the labels of one fold. Nothing depends on those outside an official fold."""
    fold, labeled, unlabeled = int(config.fold), dataset.labeled, dataset.unlabeled
    if dataset.folds:
        labeled = labeled[dataset.folds[fold]]
    if config.drops_labels:
        rng, kept = np.random.default_rng([config.seed, fold]), np.zeros(len(labeled), bool)
        if not config.labels_per_class:
            kept[rng.permutation(len(labeled))[: round(config.label_share * len(labeled))]] = True
        # With several labels an image, those kept for a rare class count for the others too.
        for members in sorted(map(labeled.members, range(len(dataset.classes))), key=len):
            missing = max((config.labels_per_class or 1) - kept[members].sum(), 0)
            kept[rng.permutation(members[~kept[members]])[:missing]] = True
        labeled, unlabeled = labeled[kept], labeled.images[~kept] + unlabeled
    return dataclasses.replace(dataset, labeled=labeled, unlabeled=unlabeled, folds=())
