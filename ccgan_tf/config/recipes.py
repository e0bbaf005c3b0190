"""Presets: what the options that a user left out become. `sizing.py` then fits the sizes."""

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.fields import Options
from ccgan_tf.config.options import (
    BUILT_IN_SETS,
    LARGEST_SIZE,
    MOST_STEPS,
    PAPER_SETS,
    Config,
    valid_size,
)

# Published: 77.79% accuracy on STL-10 and 62.7% mAP on VOC 2007, both with CC-GAN².
_PAPER: dict[str, Options] = {
    "stl10": {"min_crop": 2 / 3, "finetune_steps": 1000},
    "voc2007": {"image_size": 128, "min_crop": 8 / 9, "steps": 250_550, "eval_crops": 10},
}
_PAPER_BY_METHOD: dict[str, Options] = {
    "supervised": {"l2_penalty": 0.001},
    "ccgan_patch": {"consistency_weight": 1.0},  # Its only way to learn from unlabeled images.
}
# What holds for a built-in set under either recipe.
_SETS: dict[str, Options] = {
    "stl10": {"train_split": "train", "eval_split": "test"},
    "voc2007": {"train_split": "trainval", "eval_split": "test"},
}
# Of other data, we know neither where the class shows nor whether a mirror changes it.
_OWN_DATA: Options = {"whole_image": True, "mirror_head": True}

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
_TUNED_BY_METHOD: dict[str, Options] = {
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
    "image_size": LARGEST_SIZE,
    "width": 16,
    "batch_size": 8,
    "steps": 500,
}
_BACKBONE_BY_METHOD: dict[str, Options] = {"supervised": {"batch_size": 32}}

_NEEDS = {
    "spread": "backbone",
    "frozen_share": "backbone",
    "tether": "muon",
    "hole_every": "consistency_weight",
    "mirror_head": "flip",
}


def apply(given: Options) -> Config:
    """The given options over those of their recipe. It needs no facts, so mistakes show at once."""
    dataset, method = given.get("dataset", ""), given.get("method", "")
    ours = dataset not in PAPER_SETS or given.get("backbone") or method == "ccgan_patch"
    if given.get("recipe", "tuned" if ours else "paper") == "paper":
        preset = _PAPER.get(dataset, {}) | _PAPER_BY_METHOD.get(method, {})
    else:
        preset = _tuned(given)
    preset |= _SETS.get(dataset, {}) if dataset in BUILT_IN_SETS else _OWN_DATA
    if given.get("backbone"):
        preset["finetune_steps"] = 0
    elif dataset == "demo":
        preset["steps"] = 2500
    if "time_limit" in given:
        preset["steps"] = MOST_STEPS
    if "finetune_steps" in preset and "steps" in given:  # No longer than the training before it.
        preset["finetune_steps"] = min(preset["finetune_steps"], given["steps"])
    return Config(**preset | given)


def check_effect(given: Options, config: Config) -> None:
    """Refuses an option that the others would leave without its meaning."""
    for name, needed in _NEEDS.items():
        is_set = name in given and given[name] != getattr(Config, name)
        if is_set and not getattr(config, needed):
            raise UserError(f"--{name} has no meaning without --{needed}: drop it.")
    if "trunk" in given and config.backbone:
        raise UserError("--backbone takes the place of --trunk: give only one of them.")


def _tuned(given: Options) -> Options:
    method = str(given.get("method", _TUNED["method"]))
    preset = _TUNED | _TUNED_BY_METHOD.get(method, {})
    if given.get("backbone"):
        preset |= _BACKBONE | _BACKBONE_BY_METHOD.get(method, {})
    if given.get("consistency_weight") == 0:  # Then only the images with a hole are used.
        preset |= {"hole_every": 1, "unlabeled_ratio": 1}
    if given.get("lowres"):
        preset["image_size"] = valid_size(4 * given["lowres"])
    return preset


def baseline(config: Config, given: Options) -> Config:
    """The run that `--baseline` adds: the same recipe, on the labels alone."""
    changes = {}
    if config.unlabeled_ratio > 1:  # It takes as many images a step.
        changes["batch_size"] = config.batch_size * (1 + config.unlabeled_ratio)
    if config.recipe == "paper":
        changes |= {k: v for k, v in _PAPER_BY_METHOD["supervised"].items() if k not in given}
    if config.seconds_allowed:  # Its steps are faster, so more of them may fit.
        changes["steps"] = given.get("steps", MOST_STEPS)
    return config.labels_only().changed(**changes)
