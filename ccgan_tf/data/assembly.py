"""Turns a user's images and labels into a `Dataset` in which nothing held out is trained on."""

import collections
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import Config
from ccgan_tf.data.cache import cached_files
from ccgan_tf.data.dataset import Dataset, Images, Split
from ccgan_tf.data.entries import Entry, class_names, name_key
from ccgan_tf.data.names import SPLIT_NAMES

HOLDOUT = "holdout"


def read_entries(
    entries: Sequence[Entry], side: int, strict: bool = True
) -> tuple[list[Entry], Images]:
    """Decodes files and drops bad ones. If `strict`, a bad labeled or held-out one is an error."""
    images, faults = cached_files([entry.path for entry in entries], side)
    needed = [
        text for n, text in faults.items() if entries[n].labels or entries[n].split != "train"
    ]
    if needed and strict:
        count = console.counted(len(needed), "labeled or held-out file")
        raise UserError(console.listing(f"Cannot read {count}. Repair or remove:", needed))
    if faults:
        heading = f"skipped {console.counted(len(faults), 'unreadable file')}:"
        console.warn(console.listing(heading, list(faults.values())))
    good = np.delete(np.arange(len(entries)), list(faults))
    return [entries[n] for n in good.tolist()], images[good]


def labeled_split(
    name: str, entries: Sequence[Entry], images: Images, classes: Sequence[str], multi_label: bool
) -> Split:
    """Numbers the entries' labels by `classes`. Other labels are left out of multi-label rows."""
    number = {name_key(label): k for k, label in enumerate(classes)}
    number_of = functools.cache(lambda label: number.get(name_key(label)))
    if not multi_label:
        return Split(name, images, np.array([number_of(e.labels[0]) for e in entries], np.int32))
    labels = np.zeros((len(entries), len(classes)), np.int8)
    for row, entry in zip(labels, entries, strict=True):
        row[[k for k in map(number_of, entry.labels) if k is not None]] = 1
    return Split(name, images, labels)


@functools.lru_cache(maxsize=4096)
def label_set(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(name_key, labels))


def assemble(entries: Sequence[Entry], images: Images, config: Config) -> Dataset:
    """Chooses the splits, merges copies, and sets labels aside if no split is held out."""
    train, scored = _choose_splits(entries, config)
    kept = merge_copies(entries, images, train, scored)
    classes = class_names(label for e in kept.values() if e.split == train for label in e.labels)
    if len(classes) < 2:
        raise UserError(
            f"{config.dataset} has labels for {console.counted(len(classes), 'class')}, and "
            "training needs two or more: give each class a subfolder, or a label in the CSV."
        )
    multi_label = any(len(label_set(entry.labels)) > 1 for entry in kept.values())

    def split(name: str) -> Split:
        rows = [n for n, entry in kept.items() if entry.split == name and entry.labels]
        unknown = {x for n in rows for x in label_set(kept[n].labels)} - label_set(tuple(classes))
        if unknown:
            raise UserError(
                f"The {name} split has classes that no training image has: "
                f"{', '.join(sorted(unknown))}. Correct their names, or add training images."
            )
        return labeled_split(
            name, [kept[n] for n in rows], images[np.array(rows, int)], classes, multi_label
        )

    def where(chosen: list[int]) -> Images:
        return images[np.array(chosen, int)]

    dataset = Dataset(
        classes,
        split(train),
        where([n for n, e in kept.items() if e.split == train and not e.labels]),
        (split(scored) or None) if scored else None,
        reserved=where([n for n, e in kept.items() if e.split != train]),
    )
    return dataset if scored else _set_aside(dataset, config.holdout, config.seed)


def split_name(written: str) -> str:
    return SPLIT_NAMES.get(name_key(written), written)


def _choose_splits(entries: Sequence[Entry], config: Config) -> tuple[str, str | None]:
    present = sorted({entry.split for entry in entries if entry.labels})
    train = split_name(config.train_split or "train")
    others = [name for name in present if name != train]
    wanted = config.eval_split and split_name(config.eval_split)
    if present and train not in present:
        raise UserError(
            f"{config.dataset} has no labeled {train} split, only: {', '.join(present)}."
        )
    if wanted and wanted not in (others or [HOLDOUT]):
        choices = ", ".join(others or [HOLDOUT])
        raise UserError(
            f"--eval_split={wanted} is not held out in {config.dataset}: use {choices}."
        )
    preferred = (name for name in (wanted, "test", "val", *others) if name in others)
    return train, next(preferred, None)


def merge_copies(
    entries: Sequence[Entry], images: Images, train: str, scored: str | None
) -> dict[int, Entry]:
    """One entry for each distinct picture: a held-out one if there is one, else a labeled one."""
    digests = images.digests()
    _, first, counts = np.unique(digests, return_index=True, return_counts=True)
    kept = {n: entries[n] for n in first[counts == 1].tolist()}
    groups = collections.defaultdict(list)
    for n in np.flatnonzero(np.isin(digests, digests[first[counts > 1]])).tolist():
        groups[digests[n]].append(n)
    conflicts, leaks = [], 0
    for group in groups.values():
        best = min(
            group,
            key=lambda n: (
                entries[n].split == train,
                entries[n].split != scored,
                not entries[n].labels,
            ),
        )
        kept[best], labeled = entries[best], [entries[n] for n in group if entries[n].labels]
        leaks += sum(entries[n].split == train for n in group) * (entries[best].split != train)
        if len({label_set(entry.labels) for entry in labeled}) > 1:
            conflicts.append(" = ".join(f"{e.path} ({'|'.join(e.labels)})" for e in labeled))
            kept[best] = entries[best]._replace(labels=())
    if conflicts:
        heading = "copies of one picture have different labels, so it is left without a label:"
        console.warn(console.listing(heading, conflicts))
    if leaks:
        console.say(
            f"Left out of training as copies of held-out images: {console.counted(leaks, 'image')}."
        )
    return dict(sorted(kept.items()))


def _set_aside(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Holds out a share of each class, rarest first, and leaves each class a training image.

    The order within a class comes from the pictures' hashes, so it survives renaming and additions.
    """
    labeled = dataset.labeled
    multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) | np.uint64(1)
    rank = labeled.images.digests().view(np.uint64) * multiplier
    aside, settled = np.zeros((2, len(labeled)), bool)
    for members in sorted(map(labeled.members, range(len(dataset.classes))), key=len):
        wanted = min(max(round(share * len(members)), share > 0), len(members) - 1)
        free = members[~settled[members]]
        aside[free[np.argsort(rank[free])][: max(wanted - aside[members].sum(), 0)]] = True
        settled[members] = True
    if not aside.any():
        return dataset
    held_out = dataclasses.replace(labeled[aside], name=HOLDOUT)
    return dataclasses.replace(dataset, labeled=labeled[~aside], held_out=held_out)
