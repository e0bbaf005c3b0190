"""Opens the run that a command names: starts, continues or extends it, or refuses."""

import contextlib
import dataclasses
import shutil
from typing import Any, NamedTuple

import keras
import numpy as np

from ccgan_tf.base import console, files
from ccgan_tf.base.errors import UserError
from ccgan_tf.config import recipes
from ccgan_tf.config.options import STAGE_STEPS, Config
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.networks import pretrained
from ccgan_tf.run import Run, Settings

LENGTHS = tuple(STAGE_STEPS.values())


class Request(NamedTuple):
    """What a command asks for: the settings that it implies, and those among them that it gave.

    `backbone` is there if a run has yet to be created with it.
    """

    config: Config
    given: dict[str, Any]
    backbone: keras.Model | None = None


def reconcile(run: Run, stored: Settings, request: Request) -> Settings:
    """The settings to go on with."""
    (asked, given, _), was, had = request, stored.config, stored.requested
    lifted = "time_limit" in had.keys() - given.keys()
    more = {
        name: given[name]
        for name in LENGTHS
        # Under a time limit, the same length as before is only the same cap.
        if given.get(name, 0) > getattr(was, name) and (lifted or given[name] != had.get(name))
    }
    differences = []
    for name in sorted((had.keys() | given.keys() | {"fold"}) - {*more}):
        value, old = getattr(asked, name), getattr(was, name)
        same = value == old or (name in given and given[name] == had.get(name))
        # Leaving out a length asks for nothing new, nor does dropping the time limit to extend.
        waived = name not in given and (name in LENGTHS or (name == "time_limit" and more))
        if not (same or waived):
            differences.append(f"--{name} is {old} there and {value} here")
    if differences:
        raise UserError(
            f"{run.path} holds a run with other settings: {'; '.join(differences)}. Repeat its "
            "settings to resume it, give more --steps to extend it, or choose another --run_dir."
        )
    config = was.changed(**{name: getattr(asked, name) for name in recipes.INCIDENTAL})
    if more:  # An extension runs to its end, whatever the time limit was.
        if "finetune_steps" not in had.keys() | given.keys():  # Its default follows --steps.
            more["finetune_steps"] = max(was.finetune_steps, asked.finetune_steps)
        config, had = config.changed(time_limit=None, **more), given
    return dataclasses.replace(stored, config=config, requested=had)


def open_run(
    run: Run, config: Config, request: Request, dataset: Dataset, stack: contextlib.ExitStack
) -> None:
    """Creates the run with `config`, or checks that it may go on. Locks it if there is work."""
    fingerprint = dataset.fingerprint()

    def continued() -> tuple[Settings, bool]:
        stored = run.settings()
        settings = reconcile(run, stored, request)
        _check_data(run, stored, fingerprint)
        longer = _is_longer(settings.config, stored.config)
        lacks_baseline = request.config.baseline and not run.baseline.finished
        return settings, longer or lacks_baseline or not run.finished

    if not Run.exists(run.path):
        run.check_unused(for_folds=False)
    elif not continued()[1]:
        return
    stack.enter_context(run.locked())
    if Run.exists(run.path):  # Looked at again, since another process may have come first.
        (settings, unfinished), before = continued(), run.settings().config.steps
        run.mark_finished(not unfinished)
        run.write_settings(settings)
        if settings.config.steps > before and run.baseline.finished:
            _stretch(run.baseline, settings.config.steps, before)
    else:
        counts = len(dataset.labeled), len(dataset.pool)
        classes = list(dataset.classes), dataset.multi_label
        # Hashing STL-10's pool would read gigabytes, and its test split is fixed anyway.
        whole = config.uses_unlabeled and config.dataset != "stl10"
        seen = dataset.pool if whole else dataset.labeled.images
        digests = seen.digests()
        if request.backbone is not None:
            with files.replacing(run.backbone) as partial:
                request.backbone.save(partial)
        if earlier := pretrained.earlier_run(config.backbone):
            digests = np.union1d(digests, earlier.trained_on())
            if (size := earlier.settings().config.load_size) != config.load_size:
                console.warn(
                    f"{earlier.path} read its images at {size} px, so held-out ones that it was "
                    "trained on cannot be recognized, and would flatter the score."
                )
        run.create(Settings(config, request.given, *classes, *counts, fingerprint), digests)


def open_baseline(run: Run) -> None:
    """Creates the baseline of a locked run, or extends it if the run has been."""
    settings, baseline = run.settings(), run.baseline
    config = recipes.baseline(settings.config, settings.requested)
    config = config.changed(run_dir=str(baseline.path))
    if Run.exists(baseline.path):
        stored = baseline.settings()
        changes = {name: getattr(config, name) for name in recipes.INCIDENTAL}
        if not config.time_limit:  # A length that no limit has cut yet is only a cap.
            was = stored.config if "train" in stored.planned else config
            changes |= {n: max(getattr(config, n), getattr(was, n)) for n in LENGTHS}
            changes["time_limit"] = None
        config = stored.config.changed(**changes)
        if _is_longer(config, stored.config):
            baseline.mark_finished(False)
        baseline.write_settings(dataclasses.replace(stored, config=config))
        return
    if config.backbone:
        with files.replacing(baseline.backbone) as partial:
            shutil.copyfile(run.backbone, partial)
    requested = {name: getattr(config, name) for name in [*settings.requested, "method"]}
    own = dataclasses.replace(settings, config=config, requested=requested, planned=[])
    baseline.create(own, run.trained_on())


def _stretch(baseline: Run, steps: int, before: int) -> None:
    """Lengthens a baseline in the proportion of its run, so that their times stay alike."""
    stored = baseline.settings()
    longer = stored.config.changed(steps=stored.config.steps * steps // before, time_limit=None)
    baseline.mark_finished(False)
    baseline.write_settings(dataclasses.replace(stored, config=longer))


def _is_longer(config: Config, other: Config) -> bool:
    return any(getattr(config, name) > getattr(other, name) for name in LENGTHS)


def _check_data(run: Run, stored: Settings, fingerprint: dict[str, str]) -> None:
    changes = [
        f"{part} ({stored.data[part]} there; {now} here)"
        for part, now in fingerprint.items()
        if stored.data[part] != now
    ]
    if changes:
        raise UserError(
            f"The data has changed since {run.path} began: {', '.join(changes)}. "
            "Restore it, or choose another --run_dir."
        )
