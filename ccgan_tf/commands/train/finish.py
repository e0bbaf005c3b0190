"""Takes one job to its end: its stages, the score, the report and the exports."""

import contextlib

from ccgan_tf.base import console, files
from ccgan_tf.base.cluster import this_cluster
from ccgan_tf.base.errors import first_line
from ccgan_tf.commands.train.announce import announce
from ccgan_tf.commands.train.job import Job
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.results import exports
from ccgan_tf.results.records import ScoredRun
from ccgan_tf.results.report.page import write_report
from ccgan_tf.results.scoring import score_run
from ccgan_tf.training.pacing import Allowance
from ccgan_tf.training.stages import train_stages


def finish(job: Job, allowance: Allowance | None) -> list[str]:
    """Returns what kept an export from being written, if anything did."""
    announce(job)
    train_stages(job.run, job.dataset, allowance)
    failures = _write_results(job) if this_cluster().is_chief else []
    this_cluster().barrier()
    return failures


def _write_results(job: Job) -> list[str]:
    run = job.run
    console.say("Scoring the classifier, writing the report and exporting.")
    classifier = Classifier.load(run)
    baseline = Classifier.load(run.baseline) if run.baseline.scored else None
    evaluation = score_run(run, classifier, job.dataset.held_out, baseline, just_trained=True)
    run.write_settings()  # Now with the lengths that were fitted.
    run.write_evaluation(evaluation)
    write_report(run.report, [ScoredRun(run, evaluation)], job.dataset)
    writers = {run.keras_model: exports.write_keras, run.saved_model: exports.write_saved_model}
    failures = []
    for path, write in writers.items():
        try:
            write(classifier, path)
        except Exception as error:  # A backbone's layers may fail in any way.
            failures.append(f"{path} ({first_line(error)})")
            with contextlib.suppress(OSError):
                files.remove(path)  # One from before an extension would pass for this one.
    if not failures:
        run.mark_finished()
    return failures
