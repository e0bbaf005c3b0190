"""Tells paths from names in the options, and names a run's default directory."""

import hashlib
import json
import re
from pathlib import Path

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import STAGE_STEPS, Config
from ccgan_tf.config.recipes import INCIDENTAL, PAPER, Options


def is_preset(backbone: str) -> bool:
    """Whether `--backbone` is a name for KerasHub, and not a path."""
    is_word = re.fullmatch(r"\w+", backbone) and not Path(backbone).exists()
    return bool(is_word or "://" in backbone)


def check_sources(config: Config) -> None:
    name = config.dataset
    if not name:
        raise UserError("Give --dataset: demo, stl10, voc2007, tfds:NAME, a folder, or a CSV file.")
    if is_path(name) and not Path(name).exists():
        raise UserError(
            f"--dataset={name} is no file or folder, nor one of demo, stl10, voc2007 and tfds:NAME."
        )
    if config.unlabeled and not Path(config.unlabeled).is_dir():
        raise UserError(f"--unlabeled={config.unlabeled} is not a folder: give its present place.")


def is_path(dataset: str) -> bool:
    return dataset not in (*PAPER, "demo") and not dataset.startswith("tfds:")


def default_run_dir(config: Config, given: Options) -> Path:
    """A name that the same command gives again, and that differs when the result would."""
    source = str(Path(config.dataset).resolve()) if is_path(config.dataset) else config.dataset
    name = re.sub(r"\W+", "_", Path(source).stem if is_path(config.dataset) else source)
    skipped = (*INCIDENTAL, *STAGE_STEPS.values())
    settings = {key: getattr(config, key) for key in sorted(given) if key not in skipped}
    digest = hashlib.sha256(json.dumps([source, config.unlabeled, settings]).encode()).hexdigest()
    return Path("runs", f"{name}-{config.method}-{digest[:6]}")
