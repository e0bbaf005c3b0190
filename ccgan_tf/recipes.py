"""Presets: from the options that a user gave to a complete `Config`."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from ccgan_tf.config import STAGE_STEPS, Config
from ccgan_tf.errors import UserError
from ccgan_tf.options import check_names, parse_duration

Options = dict[str, Any]

# Published: 77.79% accuracy on STL-10 and 62.7% mAP on VOC 2007, both with CC-GAN².
PAPER: dict[str, Options] = {
    "stl10": {
        "load_size": 96,
        "min_crop": 2 / 3,
        "finetune_steps": 1000,
        "train_split": "train",
        "eval_split": "test",
    },
    "voc2007": {
        "image_size": 128,
        "min_crop": 8 / 9,
        "steps": 250_550,
        "eval_crops": 10,
        "train_split": "trainval",
        "eval_split": "test",
    },
}
PAPER_BY_METHOD: dict[str, Options] = {"supervised": {"l2_penalty": 0.001}}

# Any other data. docs/results.md has the measurements behind these values.
OWN_DATA: Options = {
    "method": "ccgan_patch",
    "balance": True,
    "min_crop": 0.85,
    "shift": 0.125,
    "steps": 10_000,
}
_TUNED: Options = {
    "learning_rate": 2e-3,
    "generator_rate": 1e-3,
    "beta1": 0.9,
    "decay": True,
    "weight_decay": 0.3,
    "average_decay": 0.995,
    "dropout": 0.0,
    "pooled_head": True,
    "strong_augmentation": True,
}
_PATCH: Options = {**_TUNED, "consistency_weight": 1.0, "reconstruction_weight": 20.0}
PAPER_BY_METHOD["ccgan_patch"] = _PATCH
OWN_DATA_BY_METHOD: dict[str, Options] = {"supervised": _TUNED, "ccgan_patch": _PATCH}
DEMO: Options = {"image_size": 32, "steps": 2500}

MOST_STEPS = 10_000_000  # The cap when only a time limit is given.
# Options that say where things are or how often they are written. They do not change the result.
INCIDENTAL = ("dataset", "unlabeled", "data_dir", "run_dir", "checkpoint_every", "log_every")


def resolve(given: Options, image_side: int | None = None, gpu: bool = False) -> Config:
    """Fills in what the user left out. `image_side` is the typical shorter side of the images."""
    check_names(Config, given)
    dataset = str(given.get("dataset", ""))
    if dataset in PAPER:
        preset = PAPER[dataset] | PAPER_BY_METHOD.get(given.get("method", ""), {})
    else:
        method = str(given.get("method", OWN_DATA["method"]))
        preset = OWN_DATA | OWN_DATA_BY_METHOD.get(method, {}) | _scale(given, image_side, gpu)
        preset |= DEMO if dataset == "demo" else {}
    if "time_limit" in given:
        preset["steps"] = MOST_STEPS
    if "finetune_steps" in preset:  # A short run is not followed by a longer fine-tuning.
        preset["finetune_steps"] = min(preset["finetune_steps"], Config(**preset | given).steps)
    if dataset == "voc2007":
        preset["load_size"] = Config(**preset | given).image_size * 9 // 8
    return Config(**preset | given)


def _scale(given: Options, image_side: int | None, gpu: bool) -> Options:
    """The image size, width and batch that suit the images, the devices and the time allowed."""
    seconds = parse_duration(str(given.get("time_limit", "15m")), "time_limit")
    if gpu:
        size, width, batch = 96, 64, 128
    elif seconds >= 2 * 3600:
        size, width, batch = 64, 32, 32
    elif seconds >= 10 * 60:
        size, width, batch = 64, 16, 32
    else:
        size, width, batch = 32, 16, 32
    if image_side is not None:
        size = min(size, max(32, image_side // 32 * 32))
    if given.keys() & {"lowres", "hole_size"}:  # These are in pixels, so the size must be known.
        size = 64
    return {"image_size": size, "width": width, "batch_size": batch}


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
