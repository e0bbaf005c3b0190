"""The `train` command, from options to finished run directories."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from ccgan_tf import console, devices, recipes
from ccgan_tf.config import FOLDS, Config
from ccgan_tf.data import decoding, sources
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.errors import UserError
from ccgan_tf.evaluation.scoring import Evaluation, score_split
from ccgan_tf.export import export
from ccgan_tf.inference import Classifier
from ccgan_tf.options import parse_duration
from ccgan_tf.reporting.page import write_report
from ccgan_tf.run import Run, Settings
from ccgan_tf.training import plan, resuming, stages
from ccgan_tf.training.loop import CALIBRATION_IMAGES, Stage
from ccgan_tf.training.pacing import Pacer, step_work


def train_runs(given: dict[str, Any], place: Path, started: float) -> list[Evaluation]:
    """Trains the run, or each fold, and returns their evaluations; other workers return none."""
    cluster, asked = devices.cluster(), recipes.resolve(given)
    entries = None
    if recipes.is_path(asked.dataset):
        entries = sources.list_entries(asked.dataset, asked.unlabeled)
    side = decoding.typical_side([entry.path for entry in entries or []])
    asked = _anchored(recipes.resolve(given, side, bool(cluster.gpus)))
    requested = {name: getattr(asked, name) for name in given if name not in recipes.INCIDENTAL}

    top, all_folds = Run(place), asked.fold == "all"
    runs = dict(zip(FOLDS, top.folds(), strict=True)) if all_folds else {asked.fold: top}
    fold, first = next(iter(runs.items()))
    config = asked.changed(fold=fold)
    if all_folds or not Run.exists(place):
        top.check_unused(all_folds)
    if Run.exists(first.path):
        config = resuming.reconcile(first.path, first.settings(), config, requested).config
    cluster.check_batch(config.batch_size)
    plan.check_memory(config)
    whole = sources.load(config, entries)
    config.check_labels(whole.multi_label)
    if fold != "0" or all_folds:
        _check_folds_differ(config, whole)

    share = parse_duration(asked.time_limit, "time_limit") / len(runs) if asked.time_limit else None
    trained = 0
    for fold, run in runs.items():
        config = config.changed(fold=fold, run_dir=str(run.path))
        dataset = sources.for_fold(whole, config)
        deadline = share and started + share * (trained + 1)
        with _explained_failures():
            trained += _train_run(
                run, config, asked.changed(fold=fold), requested, dataset, deadline
            )
        # Later folds train no longer than the first, so that the folds compare.
        config = config.changed(steps=first.settings().config.steps)
    if not cluster.is_chief:
        return []
    evaluations = [run.evaluation() for run in runs.values()]
    if all_folds and (trained or not top.report.exists()):
        write_report(top.report, list(runs.values()), evaluations, whole)
    console.say(f"Report: {top.report}")
    return [
        {**each, "run": str(run.path)} for each, run in zip(evaluations, runs.values(), strict=True)
    ]


def _anchored(config: Config) -> Config:
    """Makes the data's paths absolute, so that the run can be read from any directory."""
    names = ["data_dir", "unlabeled", *(["dataset"] if recipes.is_path(config.dataset) else [])]
    paths: dict[str, Any] = {name: getattr(config, name) for name in names}
    return config.changed(
        **{k: v and str(Path(v).expanduser().absolute()) for k, v in paths.items()}
    )


def _check_folds_differ(config: Config, dataset: Dataset) -> None:
    if not (dataset.folds or config.labels_per_class):
        raise UserError(
            "This data has no official folds, so --fold draws a subset of the labels: "
            "give its size with --labels_per_class, or repeat the run with another --seed."
        )


def _train_run(
    run: Run,
    config: Config,
    asked: Config,
    requested: dict[str, Any],
    dataset: Dataset,
    deadline: float | None,
) -> bool:
    """Starts, resumes or extends one run. Returns False if it was finished already."""
    cluster = devices.cluster()
    with contextlib.ExitStack() as stack:
        with cluster.following_chief():
            if cluster.is_chief:
                _open(run, config, asked, requested, dataset, stack)
        if cluster.smallest(run.finished)[0]:
            console.say(f"{run.path} is finished. More --steps would extend it.")
            return False
        settings = run.settings()
        plan.announce(settings.config, dataset, str(run.path))
        _train_stages(run, settings, dataset, deadline)
        if cluster.is_chief:
            classifier = Classifier(run)
            export(classifier, run)
            evaluation = score_split(run, classifier, dataset.held_out, stand_in=dataset.stand_in)
            run.write_evaluation(evaluation)
            write_report(run.report, [run], [evaluation], dataset)
            run.mark_finished(True)
    return True


def _open(
    run: Run,
    config: Config,
    asked: Config,
    requested: dict[str, Any],
    dataset: Dataset,
    stack: contextlib.ExitStack,
) -> None:
    """Creates the run, or checks that it may go on. Locks it unless there is nothing to do."""
    fingerprint = dataset.fingerprint()

    def continued() -> tuple[Settings, bool]:
        stored = run.settings()
        settings = resuming.reconcile(run.path, stored, asked, requested)
        resuming.check_data(run.path, stored, fingerprint)
        longer = any(
            getattr(settings.config, n) > getattr(stored.config, n) for n in resuming.LENGTHS
        )
        return settings, longer or not run.finished

    if not Run.exists(run.path):
        run.check_unused(for_folds=False)
    elif not continued()[1]:
        return
    stack.enter_context(run.locked())
    if Run.exists(run.path):  # Looked at again, since another process may have come first.
        settings, unfinished = continued()
        run.mark_finished(not unfinished)
        run.write_settings(settings)
    else:
        counts = len(dataset.labeled), len(dataset.pool)
        settings = Settings(
            config, requested, list(dataset.classes), dataset.multi_label, *counts, fingerprint
        )
        run.create(settings, dataset.labeled.images.digests())


def _train_stages(run: Run, settings: Settings, dataset: Dataset, deadline: float | None) -> None:
    config, strategy = settings.config, devices.cluster().strategy
    tuning = stages.finetune_config(config)
    last = tuning if config.finetune_steps else config
    scored = len(dataset.held_out or ()) * config.eval_crops + 2 * CALIBRATION_IMAGES
    closing = 1.3 * scored * last.image_size**2

    def pacer(own: Config, later: float) -> Pacer | None:
        if deadline is None:
            return None
        return Pacer(time.monotonic(), deadline, closing / step_work(own), later / step_work(own))

    with strategy.scope():
        model = stages.build(settings, "train")
        model.compile()
    Stage(
        "train", run, model, dataset, pacer(config, config.finetune_steps * step_work(tuning))
    ).complete()
    if config.finetune_steps:
        devices.cluster().smallest(
            0
        )  # The others wait until the chief has cleared old checkpoints.
        with strategy.scope():
            tuned = stages.build(settings, "finetune")
            stages.start_finetuning(tuned, model)
        del model
        Stage("finetune", run, tuned, dataset, pacer(tuning, 0)).complete()


@contextlib.contextmanager
def _explained_failures() -> Iterator[None]:
    """Turns TensorFlow's errors about memory, disks and workers into one line with a remedy."""
    resume = "then run the same command again to resume"
    try:
        yield
    except (tf.errors.OpError, MemoryError) as error:
        if "No space left" in str(error):
            raise UserError(
                f"The disk is full. The last checkpoint is intact: free some space, {resume}."
            ) from error
        if isinstance(error, tf.errors.ResourceExhaustedError | MemoryError):
            raise UserError(f"Out of memory: {plan.LOWER}, in a new --run_dir.") from error
        if devices.cluster().workers > 1:
            reason = type(error).__name__
            raise UserError(
                f"Lost another worker ({reason}). Stop all workers, {resume}."
            ) from error
        raise
