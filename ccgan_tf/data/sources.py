"""Picks the reader for `--dataset`, and applies the options that all sources share."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.config.options import Config
from ccgan_tf.config.settings import Settings
from ccgan_tf.data import decoding, holdout, identity
from ccgan_tf.data.assembly import assemble, read_entries
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.readers import demo, stl10, voc
from ccgan_tf.data.readers.catalog import fixed_side, read_catalog
from ccgan_tf.data.readers.folder import find_images, list_folder
from ccgan_tf.data.readers.table import list_table

_READERS: dict[str, Callable[[Config, Intake], Dataset]] = {
    "demo": lambda config, _: demo.read(config),
    "stl10": lambda config, _: stl10.read(config),
    "voc2007": voc.read,
}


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


def load(
    config: Config, intake: Intake | None = None, entries: list[Entry] | None = None
) -> Dataset:
    """The whole set, before a fold is chosen, with no copy of a held-out picture in training.

    `intake` is that of a run that has begun. `entries` saves listing a folder or table again.
    """
    if config.dataset_is_path:
        entries = (entries or list_entries(config.dataset, config.unlabeled)) + _pool_of(config)
        dataset = assemble(read_entries(entries, config.load_size, intake), config)
        return holdout.keep_apart(dataset)
    dataset = _read(config, intake)
    if config.dataset not in _READERS:  # The splits of the others are fixed.
        dataset = holdout.keep_apart(dataset)
    return _with_further_pool(dataset, config) if config.unlabeled else dataset


def reload(
    settings: Settings, data_dir: str | None = None, eval_split: str | None = None
) -> Dataset:
    """A run's data as it is now, for its held-out images: not to train on."""
    config = settings.config
    config = config.changed(
        data_dir=data_dir or config.data_dir, eval_split=eval_split or config.eval_split
    )
    return _read(config, settings.intake)


def _read(config: Config, intake: Intake | None) -> Dataset:
    name, side = config.dataset, config.load_size
    if name in _READERS:
        intake = intake or ORDINARY
        return dataclasses.replace(_READERS[name](config, intake), intake=intake)
    if name.startswith("tfds:"):
        return assemble(
            read_catalog(name.removeprefix("tfds:"), config.data_dir, side, intake), config
        )
    return assemble(read_entries(list_entries(name, config.unlabeled), side, intake), config)


def recall_pictures(settings: Settings, trained_on: np.ndarray) -> None:
    """Reads a run's data again if the cache has lost the thumbnails by which copies are found."""
    config = settings.config
    if settings.intake.version == 1 or config.dataset in _READERS or identity.are_known(trained_on):
        return
    with contextlib.suppress(UserError):
        reload(settings)
        read_entries(_pool_of(config), config.load_size, settings.intake)
    if not identity.are_known(trained_on):
        console.warn(
            "some of the run's images are gone, so only exact copies of those are recognized."
        )


def is_gone(config: Config) -> bool:
    place = config.dataset if config.dataset_is_path else config.data_dir
    return config.dataset != "demo" and not Path(place).exists()


def _pool_of(config: Config) -> list[Entry]:
    entries = [Entry(path) for path in find_images(config.unlabeled)] if config.unlabeled else []
    if config.unlabeled and not entries:
        raise UserError(f"--unlabeled={config.unlabeled} holds no images: check the path.")
    return entries


def _with_further_pool(dataset: Dataset, config: Config) -> Dataset:
    """Adds each picture of `--unlabeled` to a published set, unless that has it already."""
    images = read_entries(_pool_of(config), config.load_size, dataset.intake).images
    identities = images.identities()
    first = np.sort(np.unique(identities, return_index=True)[1])
    images = images[first[~np.isin(identities[first], dataset.pool.identities())]]
    if dataset.intake.version > 1:
        identity.make_known(dataset.out_of_bounds)
    copied = identity.are_copies(images.identities(), dataset.out_of_bounds.identities())
    holdout.say_left_out(copied.sum())
    return dataclasses.replace(dataset, unlabeled=dataset.unlabeled + images[~copied])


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
