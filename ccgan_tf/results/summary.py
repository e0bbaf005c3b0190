"""Groups evaluations by method and summarizes them, beside the paper's figures."""

import dataclasses
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ccgan_tf.base.errors import UserError
from ccgan_tf.config import recipes
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import FOLDS
from ccgan_tf.run import Run

# Denton et al. (2016), Tables 1 to 3, by (data, method, image size, low resolution).
PUBLISHED = {
    ("stl10", "supervised", 64, 0): 0.6119,
    ("stl10", "ssl_gan", 64, 0): 0.7381,
    ("stl10", "ccgan", 64, 0): 0.7567,
    ("stl10", "ccgan2", 64, 0): 0.7779,
    ("voc2007", "supervised", 64, 0): 0.5297,
    ("voc2007", "ccgan", 64, 0): 0.5679,
    ("voc2007", "supervised", 96, 0): 0.5522,
    ("voc2007", "ccgan", 96, 0): 0.6038,
    ("voc2007", "ccgan", 96, 24): 0.6098,
    ("voc2007", "supervised", 128, 0): 0.552,
    ("voc2007", "ccgan", 128, 0): 0.613,
    ("voc2007", "ccgan", 128, 32): 0.622,
    ("voc2007", "ccgan2", 128, 32): 0.627,
}
# Runs that differ only in these are repeats of one experiment.
_REPEATS = ("fold", "seed", *(name for name in recipes.INCIDENTAL if name != "unlabeled"))


def summarize(evaluations: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What `evaluate --json` prints. The overall mean is null when unlike runs are compared."""
    if len({evaluation["metric"] for evaluation in evaluations}) > 1:
        raise UserError("These runs mix accuracy and mAP: evaluate them apart.")
    members: dict[Any, list[dict[str, Any]]] = {}
    for evaluation in evaluations:
        config = Run(Path(evaluation["run"])).settings().config
        options = {k: v for k, v in dataclasses.asdict(config).items() if k not in _REPEATS}
        if config.time_limit:  # The steps that fit vary from one repeat to the next.
            options |= {"steps": None, "finetune_steps": bool(config.finetune_steps)}
        options |= {"dataset": evaluation["dataset"], "eval_split": evaluation["split"]}
        members.setdefault(tuple(options.items()), []).append(evaluation)
    groups = [
        group(runs, _distinctions(dict(key), [dict(k) for k in members]))
        for key, runs in members.items()
    ]
    overall = groups[0] if len(groups) == 1 else {"mean": None, "std": None}
    return {
        "metric": evaluations[0]["metric"],
        "mean": overall["mean"],
        "std": overall["std"],
        "runs": list(evaluations),
        "groups": groups,
    }


def _distinctions(own: dict[str, Any], everyone: list[dict[str, Any]]) -> list[str]:
    """The data if it differs between groups, and the options that differ within one method."""
    same_method = [other for other in everyone if other["method"] == own["method"]]
    return [
        f"{name}={value}"
        for name, value in own.items()
        if any(
            other[name] != value
            for other in (everyone if name in ("dataset", "eval_split") else same_method)
        )
    ]


def group(runs: Sequence[dict[str, Any]], distinctions: Sequence[str] = ()) -> dict[str, Any]:
    """The summary of repeats of one experiment."""
    config = Run(Path(runs[0]["run"])).settings().config
    scores = [run["score"] for run in runs if run["score"] is not None]
    folds = {run["fold"] for run in runs}
    in_set = config.dataset == "stl10" or Path(runs[0]["run"]).name.startswith("fold-")
    by_class = {}
    for name in runs[0].get("classes", {}):
        values = [
            run["classes"][name]["score"]
            for run in runs
            if run.get("classes", {}).get(name, {}).get("images")
        ]
        by_class[name] = statistics.mean(values) if values else None
    if len(", ".join(distinctions)) > 40:
        distinctions = [runs[0]["run"]]
    return {
        "title": ", ".join([METHODS[config.method].title, *distinctions]),
        "method": config.method,
        "runs": [run["run"] for run in runs],
        "mean": statistics.mean(scores) if scores else None,
        "std": statistics.stdev(scores) if len(scores) > 1 else 0.0 if scores else None,
        "classes": by_class,
        "missing_folds": sorted(set(map(int, FOLDS)) - folds) if in_set else [],
        "published": PUBLISHED.get(
            (runs[0]["dataset"], config.method, config.image_size, config.lowres)
        )
        if config.recipe == "paper" and not config.backbone
        else None,
    }


def percent(score: float | None) -> str:
    return "-" if score is None else f"{100 * score:.2f}"


def gain(evaluations: Sequence[dict[str, Any]]) -> str:
    """What the unlabeled images gave, for repeats of one experiment. Empty without baselines."""
    found = [e["baseline"] for e in evaluations if "baseline" in e]
    if not found:
        return ""
    score, mean = (statistics.mean(each[name] for each in found) for name in ("score", "gain"))
    if len(found) > 1:
        deviation = statistics.stdev(each["gain"] for each in found)
        doubt = f"mean of {len(found)} runs; sample deviation {percent(deviation)}"
    else:
        low, high = found[0]["gain_interval"]
        doubt = f"95% interval {100 * low:+.2f} to {100 * high:+.2f}"
        doubt += ", so it may be chance" if low <= 0 <= high else ""
    return (
        f"The labels alone give {percent(score)}%. "
        f"The unlabeled images gave {100 * mean:+.2f} points ({doubt})."
    )


def protocol(evaluation: dict[str, Any]) -> str:
    """How a score was obtained."""
    e = evaluation
    data = {"demo": "demo (synthetic)"}.get(e["dataset"], e["dataset"])
    data += " (a stand-in: not the official contents)" if e["stand_in"] else ""
    training = f"Trained with {e['labels']:,} labeled images"
    training += f" from the pretrained {e['backbone']}" if e["backbone"] else ""
    if e["score"] is None:
        return f"{training}. None of {data} is held out, so there is no score."
    view = (
        "the central square of each"
        if e["crops"] == 1
        else f"the mean of {e['crops']} random crops"
    )
    rule = "; 11-point AP" if e["metric"] == "mAP" else ""
    rule += ", difficult objects ignored" if e["dataset"] == "voc2007" else ""
    return f"{training}. Scored on {e['images']:,} {e['split']} images of {data}; {view}{rule}."
