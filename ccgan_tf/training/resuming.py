"""Decides whether a command continues, extends or contradicts the run that it names."""

import dataclasses
from pathlib import Path
from typing import Any

from ccgan_tf import recipes
from ccgan_tf.config import Config
from ccgan_tf.errors import UserError
from ccgan_tf.run import Settings

LENGTHS = {"steps": "train", "finetune_steps": "finetune"}


def reconcile(place: Path, stored: Settings, asked: Config, requested: dict[str, Any]) -> Settings:
    """The settings to go on with. `asked` is what the command would give a new run."""
    was, had = stored.config, stored.requested
    more = {
        name: requested[name]
        for name in LENGTHS
        if requested.get(name, 0) > getattr(was, name) and requested[name] != had.get(name)
    }
    differences = []
    for name in sorted((had.keys() | requested.keys()) - {*recipes.INCIDENTAL, *more, "fold"}):
        value, old = getattr(asked, name), getattr(was, name)
        same = value == old or (name in requested and requested[name] == had.get(name))
        # Leaving out a length asks for nothing new, nor does dropping the time limit to extend.
        waived = name not in requested and (name in LENGTHS or (name == "time_limit" and more))
        if not (same or waived):
            differences.append(f"--{name} is {old} there and {value} here")
    if asked.fold != was.fold:
        differences.append(f"--fold is {was.fold} there and {asked.fold} here")
    if differences:
        raise UserError(
            f"{place} holds a run with other settings: {'; '.join(differences)}. Repeat its "
            "settings to resume it, give more --steps to extend it, or choose another --run_dir."
        )
    moved = {name: getattr(asked, name) for name in recipes.INCIDENTAL if name != "run_dir"}
    planned = stored.planned
    if more:  # An extension runs to its end, whatever the time limit was.
        had, planned = requested, sorted(LENGTHS.values())
    config = was.changed(**moved, **more)
    return dataclasses.replace(stored, config=config, requested=had, planned=planned)


def check_data(place: Path, stored: Settings, fingerprint: dict[str, str]) -> None:
    changes = [
        f"{part} ({stored.data[part]} there; {now} here)"
        for part, now in fingerprint.items()
        if stored.data[part] != now
    ]
    if changes:
        raise UserError(
            f"The data has changed since {place} began: {', '.join(changes)}. "
            "Restore it, or choose another --run_dir."
        )
