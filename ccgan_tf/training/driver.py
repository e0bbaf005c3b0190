"""The `train` command, from options to finished run directories."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from ccgan_tf import console, devices, files, recipes
from ccgan_tf.config import FOLDS, Config
from ccgan_tf.data import decoding, sources
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.data.entries import Entry
from ccgan_tf.errors import UserError
from ccgan_tf.evaluation.scoring import Evaluation, score_split
from ccgan_tf.export import export
from ccgan_tf.inference import Classifier
from ccgan_tf.reporting.page import write_report
from ccgan_tf.run import Run, Settings
from ccgan_tf.training import pacing, plan, stages
from ccgan_tf.training.loop import CALIBRATION_IMAGES, Stage
from ccgan_tf.training.resuming import Request, open_run, reconcile


def train_runs(given: dict[str, Any], place: Path, started: float) -> list[Evaluation]:
    """Trains the run, or each fold, and returns their evaluations; other workers return none."""
    cluster, (asked, entries) = devices.cluster(), _resolve(given)
    named = {name: getattr(asked, name) for name in given.keys() - {*recipes.INCIDENTAL, "fold"}}
    top, all_folds = Run(place), asked.fold == "all"
    runs = dict(zip(FOLDS, top.folds(), strict=True)) if all_folds else {asked.fold: top}
    requests = {
        run: Request(asked.changed(fold=fold, run_dir=str(run.path)), named)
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
    if asked.fold != "0" and not (whole.folds or config.labels_per_class):
        raise UserError(
            "This data has no official folds, so --fold draws a subset of the labels: "
            "give its size with --labels_per_class, or repeat the run with another --seed."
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
                limit, now = run.settings().config.time_limit, time.monotonic()
                seconds = limit and pacing.allowance(
                    limit, now - started, len(runs), len(runs) - done
                )
                _complete(run, dataset, now + seconds if seconds else None)
        # Later folds train no longer than the first, so that the folds compare.
        config = config.changed(steps=first.settings().config.steps)
    if not cluster.is_chief:
        return []
    evaluations = [run.evaluation() for run in requests]
    if all_folds and not top.report.exists():
        write_report(top.report, evaluations, whole)
    console.say(f"Report: {top.report}")
    return evaluations


def _resolve(given: dict[str, Any]) -> tuple[Config, list[Entry] | None]:
    """The recipe for these images and devices, with paths that hold from any directory."""
    config, entries = recipes.resolve(given), None
    paths = {"data_dir": config.data_dir, "unlabeled": config.unlabeled}
    if recipes.is_path(config.dataset):
        entries = sources.list_entries(config.dataset, config.unlabeled)
        paths["dataset"] = config.dataset
    side = decoding.typical_side([entry.path for entry in entries or []])
    config = recipes.resolve(given, side, bool(devices.cluster().gpus))
    return config.changed(**{name: os.path.abspath(p) for name, p in paths.items() if p}), entries


def _check_workers_agree(run: Run, dataset: Dataset) -> None:
    cluster = devices.cluster()
    if cluster.workers > 1:
        same = Run.exists(run.path) and run.settings().data == dataset.fingerprint()
        if not cluster.smallest(same)[0]:
            raise UserError("Every worker needs the same data, and --run_dir on a shared disk.")


def _complete(run: Run, dataset: Dataset, deadline: float | None) -> None:
    settings = run.settings()
    plan.announce(settings, dataset)
    _train_stages(run, settings, dataset, deadline)
    if devices.cluster().is_chief:
        console.say("Exporting the classifier, scoring it and writing the report.")
        classifier = Classifier(run)
        export(classifier, run)
        evaluation = score_split(run, classifier, dataset.held_out, stand_in=dataset.stand_in)
        run.write_evaluation(evaluation)
        write_report(run.report, [evaluation], dataset)
        run.mark_finished(True)


def _train_stages(run: Run, settings: Settings, dataset: Dataset, deadline: float | None) -> None:
    config, cluster = settings.config, devices.cluster()
    tuning = stages.finetune_config(config)
    last = tuning if config.finetune_steps else config
    scored = len(dataset.held_out or ()) * config.eval_crops + 2 * CALIBRATION_IMAGES
    closing = 1.3 * scored * last.image_size**2

    def pacer(own: Config, later: float) -> pacing.Pacer | None:
        if deadline is None:
            return None
        work = pacing.step_work(own)
        return pacing.Pacer(time.monotonic(), deadline, closing / work, later / work)

    with cluster.strategy.scope():
        model = stages.build(settings, "train")
        model.compile()
    later = config.finetune_steps * pacing.step_work(tuning)
    Stage("train", run, model, dataset, pacer(config, later)).complete()
    if config.finetune_steps:
        cluster.smallest(0)  # The others wait until the chief has cleared old checkpoints.
        with cluster.strategy.scope():
            tuned = stages.build(settings, "finetune")
            stages.start_finetuning(tuned, model)
        del model
        Stage("finetune", run, tuned, dataset, pacer(tuning, 0)).complete()
