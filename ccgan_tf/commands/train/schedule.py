"""Divides `--time_limit` among the jobs of a command."""

import time
from collections.abc import Sequence

from ccgan_tf.base import console
from ccgan_tf.commands.train.job import Job
from ccgan_tf.config.options import MOST_STEPS, Config
from ccgan_tf.run import Run
from ccgan_tf.training.pacing import Allowance


def has_steps_to_fit(run: Run) -> bool:
    config = run.settings.config
    unfitted = config.stages.keys() - run.fitted_steps.keys()
    return bool(config.seconds_allowed and unfitted and not run.finished)


def seconds_each(place: Run, config: Config, folds: int, has_baseline: bool) -> float | None:
    """What a run and its baseline get each. A baseline added later gets what the run has had."""
    if not config.seconds_allowed:
        return None
    together = has_baseline and not (place.finished or "train" in place.fitted_steps)
    return config.seconds_allowed / folds / (2 if together else 1)


def allowance(job: Job, jobs: Sequence[Job], started: float) -> Allowance | None:
    """What `job` may spend from now on, in a command for `jobs` that began at `started`."""
    if job.seconds is None:
        return None
    now, config = time.monotonic(), job.run.settings.config
    total = sum(each.seconds or 0 for each in jobs)
    jobs_left = sum(each.seconds is not None for each in jobs[jobs.index(job) :])
    # Time that reading or an earlier job took is taken evenly from those left, up to half of it.
    even_part = (total - (now - started)) / jobs_left
    if even_part < job.seconds / 2:
        console.warn("much of the time limit is gone already, so it will be exceeded.")
    classifiers = 2 if job.run.baseline.scored else 1
    return Allowance(
        deadline=now + min(max(even_part, job.seconds / 2), job.seconds),
        seconds=job.seconds,
        most_steps=job.first_fold.fitted_config().steps if job.first_fold else MOST_STEPS,
        scored_views=len(job.dataset.held_out or ()) * config.eval_crops * classifiers,
    )
