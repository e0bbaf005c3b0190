"""Scores one run on one split. The result is what `evaluation.json` holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.data.dataset import Split
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.results import metrics
from ccgan_tf.run import Run

Evaluation = dict[str, Any]
MISTAKES = 24


def score_split(
    run: Run,
    classifier: Classifier,
    split: Split | None,
    crops: int | None = None,
    stand_in: bool = False,
    final: bool = False,
) -> Evaluation:
    """The score and its protocol. Without a split, the score is None.

    A run is compared with its baseline only once it is finished, or if this score is its `final`.
    """
    settings = classifier.settings
    config, classes = settings.config, settings.classes
    crops = crops or config.eval_crops
    evaluation: Evaluation = {
        "run": str(run.path),
        "fold": int(config.fold),
        "score": None,
        "metric": "mAP" if settings.multi_label else "accuracy",
        "method": config.method,
        "backbone": config.backbone,
        "dataset": config.dataset,
        "stand_in": stand_in,
        "labels": settings.labeled_images,
        "split": split.name if split else None,
        "images": len(split or ()),
        "crops": crops,
        "checkpoint": classifier.checkpoint,
    }
    if not split:
        return evaluation
    probabilities = _probabilities(classifier, split, crops)
    figures = _several_labels if settings.multi_label else _one_label
    evaluation |= figures(probabilities, split.labels, classes)
    if run.baseline.finished and (final or run.finished):
        baseline = Classifier(run.baseline)
        other = _probabilities(baseline, split, crops)
        score = figures(other, split.labels, classes)["score"]
        evaluation["baseline"] = {
            "score": score,
            "checkpoint": baseline.checkpoint,
            "gain": evaluation["score"] - score,
            "gain_interval": metrics.map_interval(probabilities, split.labels, other)
            if settings.multi_label
            else metrics.paired_interval(
                *(p.argmax(1) == split.labels for p in (probabilities, other))
            ),
        }
    for mistake in evaluation["mistakes"]:
        [mistake["image"]] = split.images[np.array([mistake["index"]])].names()
    return evaluation


def _probabilities(classifier: Classifier, split: Split, crops: int) -> np.ndarray:
    batches = []
    with console.progress("Scoring", len(split), unit="", delay=2, leave=False) as bar:
        for batch in classifier.probabilities(split.images, crops):
            batches.append(batch)
            bar.update(len(batch))
    return np.concatenate(batches)


def _one_label(probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> Evaluation:
    guesses, confidence = probabilities.argmax(1), probabilities.max(1)
    right = guesses == labels
    counts, hits = (
        np.bincount(x, minlength=len(classes)).tolist() for x in (labels, labels[right])
    )
    by_class = {
        name: {"score": hit / count if count else None, "images": count}
        for name, hit, count in zip(classes, hits, counts, strict=True)
    }
    pairs, times = np.unique(np.stack([labels, guesses], 1), axis=0, return_counts=True)
    worst = sorted(np.flatnonzero(~right).tolist(), key=lambda n: -confidence[n])[:MISTAKES]
    return {
        "score": float(right.mean()),
        "interval": metrics.wilson_interval(int(right.sum()), len(right)),
        "balanced_accuracy": float(np.mean([c["score"] for c in by_class.values() if c["images"]])),
        "classes": by_class,
        "confusion": [
            (classes[true], classes[guess], count)
            for (true, guess), count in zip(pairs.tolist(), times.tolist(), strict=True)
        ],
        "mistakes": [
            _mistake(n, classes[labels[n]], classes[guesses[n]], confidence[n]) for n in worst
        ],
    }


def _several_labels(
    probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> Evaluation:
    found = probabilities >= 0.5
    by_class: dict[str, Any] = {}
    for name, scores, says, truth in zip(classes, probabilities.T, found.T, labels.T, strict=True):
        by_class[name] = {
            "score": float(metrics.average_precision(scores, truth)) if truth.max() > 0 else None,
            "images": int((truth > 0).sum()),
            "found": int((says & (truth > 0)).sum()),
            "false_alarms": int((says & (truth == 0)).sum()),
        }
    errors = np.where(labels >= 0, np.abs(probabilities - labels), 0)
    confidence = errors.max(1)
    mistakes = []
    for n in sorted(np.flatnonzero(confidence > 0.5).tolist(), key=lambda n: -confidence[n])[
        :MISTAKES
    ]:
        k, truth = errors[n].argmax(), ", ".join(np.array(classes)[labels[n] > 0])
        mistakes.append(
            _mistake(n, truth, classes[k] if found[n, k] else f"no {classes[k]}", confidence[n])
        )
    return {
        "score": float(np.mean([c["score"] for c in by_class.values() if c["images"]])),
        "interval": metrics.map_interval(probabilities, labels),
        "classes": by_class,
        "mistakes": mistakes,
    }


def _mistake(index: int, label: str, guess: str, confidence: float) -> dict[str, Any]:
    return {"index": index, "label": label, "guess": guess, "confidence": float(confidence)}
