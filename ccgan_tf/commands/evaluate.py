"""Finds the images to score a run on: its own held-out split, or new labeled data."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.config import paths as places
from ccgan_tf.config import recipes
from ccgan_tf.config.options import Config, EvaluateOptions
from ccgan_tf.data import assembly, sources
from ccgan_tf.data.dataset import Dataset, Split
from ccgan_tf.data.entries import name_key
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.results.scoring import Evaluation, score_split
from ccgan_tf.run import Run, Settings

# Runs that agree in these options, as folds do, share their held-out images.
_READ_BY = ("dataset", "data_dir", "train_split", "eval_split", "load_size", "holdout", "seed")


def own_data(config: Config, data_dir: str | None = None, eval_split: str | None = None) -> Dataset:
    """A run's data as it is now, without the further unlabeled folder."""
    is_path = places.is_path(config.dataset)
    entries = sources.list_entries(config.dataset, config.unlabeled) if is_path else None
    config = config.changed(
        data_dir=data_dir or config.data_dir,
        eval_split=eval_split or config.eval_split,
        unlabeled=None,
    )
    return sources.load(config, entries)


def evaluate_runs(runs: Sequence[Run], options: EvaluateOptions) -> list[Evaluation]:
    evaluations, loaded = [], {}
    for run in runs:
        if len(runs) > 1 and not run.has_checkpoint("train"):
            console.warn(f"{run.path} has no checkpoint yet, and is left out.")
            continue
        settings = run.settings()
        config = settings.config
        if options == EvaluateOptions(json=options.json) and run.finished and data_is_gone(config):
            console.warn(
                f"the data of {run.path} is not here, so this is the score stored at its end."
            )
            evaluations.append(run.evaluation())
            continue
        key = tuple(getattr(config, name) for name in _READ_BY), *settings.classes
        if key not in loaded:
            loaded[key] = (
                _new_split(settings, options) if options.dataset else _own_split(settings, options)
            )
        split, stand_in = loaded[key]
        if split and (options.dataset or config.backbone or config.dataset not in recipes.PAPER):
            split = unseen(split, run)
        evaluation = score_split(run, Classifier(run), split, options.eval_crops, stand_in)
        evaluations.append(evaluation | {"dataset": options.dataset or config.dataset})
    if not evaluations:
        raise UserError("None of these runs has a checkpoint yet: let them train for longer.")
    return evaluations


def data_is_gone(config: Config) -> bool:
    place = config.dataset if places.is_path(config.dataset) else config.data_dir
    return config.dataset != "demo" and not Path(place).exists()


def _own_split(settings: Settings, options: EvaluateOptions) -> tuple[Split | None, bool]:
    dataset = own_data(settings.config, options.data_dir, options.eval_split)
    same_classes = list(map(name_key, dataset.classes)) == list(map(name_key, settings.classes))
    if not same_classes or dataset.multi_label != settings.multi_label:
        raise UserError(
            f"The classes of {settings.config.dataset} have changed since training: "
            "name it with --dataset to match them by name."
        )
    return dataset.held_out, dataset.stand_in


def _new_split(settings: Settings, options: EvaluateOptions) -> tuple[Split, bool]:
    """The labeled images of a folder or CSV file: its test or val split if it has one, else all."""
    source = str(options.dataset)
    entries = [entry for entry in sources.list_entries(source) if entry.labels]
    present = {entry.split for entry in entries}
    choices = (
        [assembly.split_name(options.eval_split)]
        if options.eval_split
        else ["test", "val", "train"]
    )
    name = next((choice for choice in choices if choice in present), None)
    if name is None:
        raise UserError(
            f"{source} has no labeled images"
            + (f" in a {options.eval_split} split" if present else "")
            + ": give a folder of class subfolders, or a CSV file with labels."
        )
    entries = [entry for entry in entries if entry.split == name]
    known = assembly.label_set(tuple(settings.classes))
    unknown = sorted({label for e in entries for label in e.labels if name_key(label) not in known})
    usable = [entry for entry in entries if assembly.label_set(entry.labels) & known]
    if not usable:
        raise UserError(
            f"The run knows none of the classes in {source} ({', '.join(unknown)}): "
            f"its own are {', '.join(settings.classes)}."
        )
    if unknown:
        left_out = console.counted(len(entries) - len(usable), "image")
        console.warn(
            f"the run does not know these classes: {', '.join(unknown)}. Not scored: {left_out}."
        )
    for entry in usable:
        if not settings.multi_label and len(assembly.label_set(entry.labels)) > 1:
            raise UserError(
                f"{entry.path} has several labels, and this run gives one an image: keep one."
            )
    usable, images = assembly.read_entries(usable, settings.config.load_size, strict=False)
    kept = {n: e for n, e in assembly.merge_copies(usable, images, "", name).items() if e.labels}
    usable, images = list(kept.values()), images[np.array(list(kept), int)]
    if not usable:
        raise UserError(f"None of the labeled images in {source} can be used.")
    title = name if len(present) > 1 or name != "train" else "labeled"
    return assembly.labeled_split(
        title, usable, images, settings.classes, settings.multi_label
    ), False


def unseen(split: Split, run: Run) -> Split:
    """Leaves out the pictures that the run was trained on, with or without their labels."""
    seen = np.isin(split.images.digests(), run.trained_on())
    if seen.all():
        console.warn(f"{run.path} was trained on all of these images, so the score says little.")
        return dataclasses.replace(split, name="training")
    if seen.any():
        console.say(f"Left out {seen.sum():,} of the images, since the run was trained on them.")
    return split[~seen]
