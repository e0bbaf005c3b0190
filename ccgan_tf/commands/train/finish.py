"""Takes one job to its end: its stages, the exports, the score and the report."""

from ccgan_tf.base import console
from ccgan_tf.base.cluster import this_cluster
from ccgan_tf.commands.train.announce import announce
from ccgan_tf.commands.train.job import Job
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.results import exports
from ccgan_tf.results.records import ScoredRun
from ccgan_tf.results.report.page import write_report
from ccgan_tf.results.scoring import score_run
from ccgan_tf.training.pacing import Allowance
from ccgan_tf.training.stages import train_stages


def finish(job: Job, allowance: Allowance | None) -> None:
    announce(job)
    train_stages(job.run, job.dataset, allowance)
    if this_cluster().is_chief:
        _write_results(job)
    this_cluster().barrier()


def _write_results(job: Job) -> None:
    run = job.run
    console.say("Exporting the classifier, scoring it and writing the report.")
    classifier = Classifier.load(run)
    exports.write_keras(classifier, run.keras_model)
    exports.write_saved_model(classifier, run.saved_model)
    baseline = Classifier.load(run.baseline) if run.baseline.finished else None
    evaluation = score_run(run, classifier, job.dataset.held_out, baseline)
    run.write_evaluation(evaluation)
    write_report(run.report, [ScoredRun(run, evaluation)], job.dataset)
    run.write_settings()  # Now with the lengths that were fitted.
    run.mark_finished(True)
