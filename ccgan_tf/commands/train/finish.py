"""Takes one open run to its end: its baseline, its stages, the export, the score and the report."""

import contextlib
import time

from ccgan_tf.base import console, devices
from ccgan_tf.commands.evaluate import unseen
from ccgan_tf.commands.train import announce as plan
from ccgan_tf.commands.train.resume import open_baseline
from ccgan_tf.config.options import Config
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.model import stages
from ccgan_tf.results.exports import export
from ccgan_tf.results.report.page import write_report
from ccgan_tf.results.scoring import score_split
from ccgan_tf.run import Run, Settings
from ccgan_tf.training import first_head as probe
from ccgan_tf.training import pacing
from ccgan_tf.training.loop import CALIBRATION_IMAGES, Stage


def complete_run(run: Run, dataset: Dataset, started: float, runs: int, runs_left: int) -> None:
    """The baseline goes first, so that the run's score can be compared with it."""
    cluster, settings = devices.cluster(), run.settings()
    wanted = settings.config.baseline or Run.exists(run.baseline.path)
    # The two share the time. A baseline that is added later gets what the run has had.
    shares = 2 if wanted and "train" not in settings.planned else 1

    def deadline(done: int) -> float | None:
        limit, now = settings.config.time_limit, time.monotonic()
        left = runs_left * shares - done
        return now + pacing.allowance(limit, now - started, runs * shares, left) if limit else None

    if wanted:
        with cluster.following_chief():
            if cluster.is_chief:
                open_baseline(run)
        began = time.monotonic()
        if not cluster.smallest(run.baseline.finished)[0]:
            with run.baseline.locked() if cluster.is_chief else contextlib.nullcontext():
                _complete(run.baseline, dataset, deadline(0))
        started += (time.monotonic() - began) * (shares == 1)
        cluster.smallest(0)  # The others wait until the chief has scored it.
    _complete(run, dataset, deadline(shares - 1))


def _complete(run: Run, dataset: Dataset, deadline: float | None) -> None:
    settings = run.settings()
    plan.announce(settings, dataset)
    _train_stages(run, settings, dataset, deadline)
    if devices.cluster().is_chief:
        console.say("Exporting the classifier, scoring it and writing the report.")
        classifier = Classifier(run)
        export(classifier, run)
        held_out = dataset.held_out
        if held_out and settings.config.backbone:  # An earlier run may have trained on some.
            held_out = unseen(held_out, run)
        evaluation = score_split(run, classifier, held_out, stand_in=dataset.stand_in, final=True)
        run.write_evaluation(evaluation)
        write_report(run.report, [evaluation], dataset)
        run.mark_finished(True)


def _train_stages(run: Run, settings: Settings, dataset: Dataset, deadline: float | None) -> None:
    config, cluster = settings.config, devices.cluster()
    tuning = stages.finetune_config(config)
    last = tuning if config.finetune_steps else config
    scored = len(dataset.held_out or ()) * config.eval_crops * (1 + run.baseline.finished)
    scored += 0 if config.backbone else 2 * CALIBRATION_IMAGES
    closing = 1.3 * scored * last.image_size**2

    def pacer(own: Config, later: float) -> pacing.Pacer | None:
        if deadline is None:
            return None
        work = pacing.step_work(own)
        return pacing.Pacer(time.monotonic(), deadline, closing / work, later / work)

    with cluster.strategy.scope():
        model = stages.build(run, "train")
        model.compile()
    if not run.has_checkpoint("train"):
        model.class_shares.assign(dataset.counts() / len(dataset.labeled))
        if config.backbone:
            probe.start_head(model, dataset)
        model.class_mean.assign(model.class_shares)
    later = config.finetune_steps * pacing.step_work(tuning)
    Stage("train", run, model, dataset, pacer(config, later)).complete()
    if config.finetune_steps:
        cluster.smallest(0)  # The others wait until the chief has cleared old checkpoints.
        with cluster.strategy.scope():
            tuned = stages.build(run, "finetune")
            stages.start_finetuning(tuned, model)
        del model
        Stage("finetune", run, tuned, dataset, pacer(tuning, 0)).complete()
