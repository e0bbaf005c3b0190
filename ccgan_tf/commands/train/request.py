"""What a `train` command asks for. It is checked without TensorFlow, so mistakes show at once."""

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ccgan_tf.config import recipes
from ccgan_tf.config.fields import Options, given_options
from ccgan_tf.config.options import INCIDENTAL, STAGE_STEPS, Config, is_preset
from ccgan_tf.run import Run


@dataclasses.dataclass(frozen=True)
class Request:
    """The options as they were given, and with the recipe's; and the directory to train in."""

    given: Options
    config: Config  # Its sizes have yet to be fitted.
    top: Run

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "Request":
        given = given_options(Config, keywords)
        if "run_dir" in given and "dataset" not in given:
            given = _first_command(Run(Path(given["run_dir"]))) | given
        top = Run(Path(given.get("run_dir") or _default_directory(recipes.apply(given), given)))
        if started := top.started():  # A run that has begun goes on as it began.
            config = recipes.apply({"recipe": started[0].settings.config.recipe} | given)
        else:
            config = recipes.apply(given)
            recipes.check_effect(given, config)
        config.check_sources()
        return Request(given, _with_absolute_paths(config), top)

    @property
    def defining(self) -> Options:
        """Those of the given options that a later command must repeat."""
        return {k: v for k, v in self.given.items() if k not in (*INCIDENTAL, "fold")}


def _first_command(top: Run) -> Options:
    """The options that started the run in this directory, if there is one."""
    started = top.started()
    if not started:
        return {}
    settings = started[0].settings
    options = {name: getattr(settings.config, name) for name in (*INCIDENTAL, "fold")}
    options["baseline"] = settings.config.baseline or None  # False would mean --nobaseline.
    if not top.exists():
        options["fold"] = "all"
    return given_options(Config, options | settings.requested)


def _default_directory(config: Config, given: Options) -> Path:
    """A name that the same command gives again, and that differs when the result would."""
    source = str(Path(config.dataset).resolve()) if config.dataset_is_path else config.dataset
    name = re.sub(r"\W+", "_", Path(source).stem if config.dataset_is_path else source)
    skipped = (*INCIDENTAL, *STAGE_STEPS.values())
    options = {key: given[key] for key in sorted(given) if key not in skipped}
    if config.baseline:  # It takes half of the time, and so changes the sizes.
        options["baseline"] = True
    digest = hashlib.sha256(json.dumps([source, config.unlabeled, options]).encode()).hexdigest()
    return Path("runs", f"{name}-{config.method}-{digest[:6]}")


def _with_absolute_paths(config: Config) -> Config:
    paths = {"data_dir": config.data_dir, "unlabeled": config.unlabeled}
    if config.dataset_is_path:
        paths["dataset"] = config.dataset
    if config.backbone and not is_preset(config.backbone):
        paths["backbone"] = config.backbone
    return config.changed(**{name: os.path.abspath(path) for name, path in paths.items() if path})
