"""The `train` command, from options to finished run directories."""

import contextlib
import os
from pathlib import Path
from typing import Any

import keras

from ccgan_tf.base import console, devices, files, runtime
from ccgan_tf.base.errors import UserError
from ccgan_tf.commands.train import announce as plan
from ccgan_tf.commands.train.finish import complete_run
from ccgan_tf.commands.train.resume import Request, open_run, reconcile
from ccgan_tf.config import paths as places
from ccgan_tf.config import recipes
from ccgan_tf.config.options import FOLDS, Config
from ccgan_tf.data import decoding, sources
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.data.entries import Entry
from ccgan_tf.data.readers import catalog
from ccgan_tf.networks import pretrained
from ccgan_tf.results.report.page import write_report
from ccgan_tf.results.scoring import Evaluation
from ccgan_tf.run import Run


def train_runs(given: dict[str, Any], place: Path, started: float) -> list[Evaluation]:
    """Trains the run, or each fold, and returns their evaluations; other workers return none."""
    cluster, top, all_folds = devices.cluster(), Run(place), str(given.get("fold")) == "all"
    targets = top.folds() if all_folds else [top]
    backbone = _backbone(recipes.resolve(given).backbone, targets)
    asked, entries = _resolve(given, backbone)
    named = {name: getattr(asked, name) for name in given.keys() - {*recipes.INCIDENTAL, "fold"}}
    if asked.backbone:  # As it was typed, so that the command holds after a move.
        named["backbone"] = str(given["backbone"])
    runs = dict(zip(FOLDS if all_folds else [asked.fold], targets, strict=True))
    requests = {
        run: Request(asked.changed(fold=fold, run_dir=str(run.path)), named, backbone)
        for fold, run in runs.items()
    }
    first = next(iter(requests))
    config = requests[first].config
    if Run.exists(first.path):
        config = reconcile(first, first.settings(), requests[first]).config
    else:
        top.check_unused(all_folds)
    plan.check_machine(config, len(runs))
    whole = sources.load(config, entries)
    config.check_labels(whole.multi_label)
    if asked.fold != "0" and not (whole.folds or config.drops_labels):
        raise UserError(
            "This data has no official folds, so --fold draws a subset of the labels: "
            "give its size with --labels_per_class or --label_share, or use another --seed."
        )

    for done, (run, request) in enumerate(requests.items()):
        config = config.changed(fold=request.config.fold, run_dir=request.config.run_dir)
        dataset = sources.for_fold(whole, config)
        with contextlib.ExitStack() as stack:
            with cluster.following_chief():
                if cluster.is_chief:
                    open_run(run, config, request, dataset, stack)
            _check_workers_agree(run, dataset)
            if cluster.smallest(run.finished)[0]:
                console.say(f"{run.path} is finished. More --steps would extend it.")
            else:
                if cluster.is_chief:
                    files.remove(top.report)
                complete_run(run, dataset, started, len(runs), len(runs) - done)
        # Later folds train no longer than the first, so that the folds compare.
        config = config.changed(steps=first.settings().config.steps)
    if not cluster.is_chief:
        return []
    evaluations = [run.evaluation() for run in requests]
    if all_folds and not top.report.exists():
        write_report(top.report, evaluations, whole)
    console.say(f"Report: {top.report}")
    return evaluations


def _backbone(source: str | None, runs: list[Run]) -> keras.Model | None:
    """The trunk for those of the runs that are new. A run that exists has its own copy."""
    begun = [run for run in runs if Run.exists(run.path)]
    if not source or begun == runs:
        return None
    if begun and begun[0].backbone.exists():
        return pretrained.read_file(begun[0].backbone)
    return pretrained.load(source)


def _resolve(
    given: dict[str, Any], backbone: keras.Model | None
) -> tuple[Config, list[Entry] | None]:
    """The recipe for these images and devices, with paths that hold from any directory."""
    config, entries = recipes.resolve(given), None
    paths = {"data_dir": config.data_dir, "unlabeled": config.unlabeled}
    if places.is_path(config.dataset):
        entries = sources.list_entries(config.dataset, config.unlabeled)
        paths["dataset"] = config.dataset
    if config.backbone and not places.is_preset(config.backbone):
        paths["backbone"] = config.backbone
    side = decoding.typical_side([entry.path for entry in entries or []])
    if config.dataset.startswith("tfds:"):
        side = catalog.fixed_side(config.dataset.removeprefix("tfds:"), config.data_dir)
    facts = recipes.Facts(side, bool(devices.cluster().gpus), runtime.cores())
    if backbone is not None:
        facts = facts._replace(
            backbone_weights=backbone.count_params(), backbone_side=pretrained.own_side(backbone)
        )
    if earlier := pretrained.earlier_run(config.backbone):
        facts = facts._replace(earlier_load_size=earlier.settings().config.load_size)
    config = recipes.resolve(given, facts)
    return config.changed(**{name: os.path.abspath(p) for name, p in paths.items() if p}), entries


def _check_workers_agree(run: Run, dataset: Dataset) -> None:
    cluster = devices.cluster()
    if cluster.workers > 1:
        same = Run.exists(run.path) and run.settings().data == dataset.fingerprint()
        if not cluster.smallest(same)[0]:
            raise UserError("Every worker needs the same data, and --run_dir on a shared disk.")
