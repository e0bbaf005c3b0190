"""Presets: from the options that a user gave to a complete `Config`."""

import math
from typing import Any, NamedTuple

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.fields import check_names, parse_duration
from ccgan_tf.config.options import FOLDS, LARGEST_SIZE, SIZE_STEP, Config

Options = dict[str, Any]

# Published: 77.79% accuracy on STL-10 and 62.7% mAP on VOC 2007, both with CC-GAN².
PAPER: dict[str, Options] = {
    "stl10": {"min_crop": 2 / 3, "finetune_steps": 1000},
    "voc2007": {"image_size": 128, "min_crop": 8 / 9, "steps": 250_550, "eval_crops": 10},
}
PAPER_BY_METHOD: dict[str, Options] = {
    "supervised": {"l2_penalty": 0.001},
    "ccgan_patch": {"consistency_weight": 1.0},  # Its only way to learn from unlabeled images.
}
# What holds for a built-in set under either recipe.
_SETS: dict[str, Options] = {
    "stl10": {"load_size": 96, "train_split": "train", "eval_split": "test"},
    "voc2007": {"train_split": "trainval", "eval_split": "test"},
}
_SIDES = {"stl10": 96, "demo": 32}

# The tuned recipe. docs/results.md has the measurements behind these values.
_TUNED: Options = {
    "recipe": "tuned",
    "method": "ccgan_patch",
    "balance": True,
    "min_crop": 0.9,
    "shift": 0.125,
    "batch_size": 32,
    "steps": 10_000,
}
_CLASSIFIER: Options = {
    "trunk": "compact",
    "muon": True,
    "learning_rate": 3e-3,
    "beta1": 0.9,
    "decay": True,
    "average_decay": 0.99,
    "dropout": 0.0,
    "pooled_head": True,
    "strong_augmentation": True,
}
_BY_METHOD: dict[str, Options] = {
    "supervised": _CLASSIFIER | {"batch_size": 64},
    "ccgan_patch": _CLASSIFIER
    | {
        "batch_size": 16,
        "unlabeled_ratio": 3,
        "hole_every": 6,
        "consistency_weight": 1.0,
        "reconstruction_weight": 5.0,
        "unet": True,
        "generator_rate": 1e-3,
    },
}
_BACKBONE: Options = _CLASSIFIER | {
    "learning_rate": 5e-4,
    "tether": 2.5,
    "consistency_ramp": 1,
    "width": 16,
    "batch_size": 8,
    "steps": 500,
}
# Under this many minutes of two cores: the image size and the width.
_SIZES = (2, 32, 16), (20, 64, 16), (60, 64, 24), (300, 64, 32), (1000, 96, 48), (math.inf, 96, 64)
_RESNET18_WEIGHTS = 11.2e6

_NEEDS = {"spread": "backbone", "frozen_share": "backbone", "tether": "muon"}
MOST_STEPS = 10_000_000  # The cap when only a time limit is given.
# Options that say where things are or what else is written. A run may resume with other ones.
INCIDENTAL = "dataset unlabeled data_dir run_dir checkpoint_every log_every baseline".split()


class Facts(NamedTuple):
    """What the tuned recipe adapts to, besides the time limit."""

    image_side: int | None = None  # The typical shorter side.
    gpu: bool = False
    cores: int = 2
    backbone_weights: float = _RESNET18_WEIGHTS
    backbone_side: int | None = None  # If it was built for one size.
    earlier_load_size: int | None = None  # If it is the trunk of a run.


def resolve(given: Options, facts: Facts = Facts()) -> Config:  # noqa: B008
    """Fills in what the user left out."""
    check_names(Config, given)
    dataset = str(given.get("dataset", ""))
    ours = dataset not in PAPER or given.get("backbone") or given.get("method") == "ccgan_patch"
    if given.get("recipe", "tuned" if ours else "paper") == "paper":
        preset = PAPER.get(dataset, {}) | PAPER_BY_METHOD.get(given.get("method", ""), {})
    else:
        preset = _tuned(given, facts._replace(image_side=_SIDES.get(dataset, facts.image_side)))
    preset |= _SETS.get(dataset, {})
    if given.get("backbone"):
        preset["finetune_steps"] = 0
    elif dataset == "demo":
        preset["steps"] = 2500
    if "time_limit" in given:
        preset["steps"] = MOST_STEPS
    config = Config(**preset | given)
    for name, needed in _NEEDS.items():
        if given.get(name) is not None and not getattr(config, needed):
            raise UserError(f"--{name} does nothing without --{needed}: drop it.")
    # A short run is not followed by a longer fine-tuning.
    derived = {"finetune_steps": min(config.finetune_steps, config.steps)}
    if dataset == "voc2007":
        derived["load_size"] = config.image_size * 9 // 8
    elif facts.earlier_load_size and dataset != "stl10":  # So its images can be recognized.
        derived["load_size"] = facts.earlier_load_size
    elif config.backbone and facts.image_side:  # Small images are enlarged in the step.
        derived["load_size"] = max(min(config.image_size, facts.image_side), SIZE_STEP)
    return config.changed(**{name: value for name, value in derived.items() if name not in given})


def _tuned(given: Options, facts: Facts) -> Options:
    """The method's options, and the sizes that suit the images, the devices and the time."""
    method, side = str(given.get("method", _TUNED["method"])), facts.image_side or LARGEST_SIZE
    preset = _TUNED | _BY_METHOD.get(method, {})
    # The budget is in minutes of two cores. More cores, and GPUs, are counted by a rule of thumb.
    minutes = parse_duration(str(given.get("time_limit", "15m")), "time_limit") / 60
    minutes *= 100 if facts.gpu else min(facts.cores, 8) / 2
    if "time_limit" in given:  # Folds and baselines share it.
        minutes /= len(FOLDS) if given.get("fold") == "all" else 1
        minutes /= 2 if given.get("baseline") else 1
    if given.get("backbone"):
        minutes *= _RESNET18_WEIGHTS / max(facts.backbone_weights, 1)
        size = 96 if minutes < 3 else 160 if minutes < 40 else 224
        size = facts.backbone_side or min(size, 4 * side)
        preset |= _BACKBONE | ({"batch_size": 32} if method == "supervised" else {})
        if method != "supervised":
            preset["spread"] = min(round(minutes * 1000 * (160 / size) ** 2), 5000)
    else:
        size, preset["width"] = next(row[1:] for row in _SIZES if minutes < row[0])
        size = 64 if "hole_size" in given else min(size, side)  # That is in pixels.
    size = 4 * int(given.get("lowres") or 0) or size
    preset["image_size"] = min(max(size // SIZE_STEP, 1) * SIZE_STEP, LARGEST_SIZE)
    preset["batch_size"] *= 4 if facts.gpu else 1
    return preset


def baseline(config: Config, given: Options) -> Config:
    """The run that `--baseline` adds: the same recipe, on the labels alone."""
    changes = {}
    if config.unlabeled_ratio > 1:  # It takes as many images a step.
        changes["batch_size"] = config.batch_size * (1 + config.unlabeled_ratio)
    if config.recipe == "paper":
        changes |= {k: v for k, v in PAPER_BY_METHOD["supervised"].items() if k not in given}
    if config.time_limit:  # Its steps are faster, so more of them may fit.
        changes["steps"] = given.get("steps", MOST_STEPS)
    return config.labels_only().changed(**changes)
