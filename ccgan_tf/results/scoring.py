"""Scores one run on one split. The result is what `evaluation.json` holds."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.config.options import is_preset
from ccgan_tf.data import identity, sources
from ccgan_tf.data.dataset import Split
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.inference.inpainter import Inpainter
from ccgan_tf.results import metrics
from ccgan_tf.results.fills import score_fills
from ccgan_tf.results.records import ClassScore, Comparison, Evaluation, Figures, Interval, Mistake
from ccgan_tf.run import Run

MISTAKES = 24


def score_run(
    run: Run,
    classifier: Classifier,
    split: Split | None,
    baseline: Classifier | None = None,
    crops: int | None = None,
    just_trained: bool = False,
) -> Evaluation:
    """The score on the split's images that the run never saw. Without a split, it is None.

    `just_trained` says that this very split was kept apart from the run's training.
    """
    settings, config = run.settings, run.settings.config
    split, crops = split and _unseen(split, run, just_trained), crops or config.eval_crops
    evaluation = Evaluation(
        run=str(run.path),
        fold=int(config.fold),
        score=None,
        metric="mAP" if settings.multi_label else "accuracy",
        method=config.method,
        backbone=config.backbone,
        dataset=config.dataset,
        stand_in=bool(split and split.stand_in),
        labels=settings.labeled_images,
        split=split.name if split else None,
        images=len(split or ()),
        crops=crops,
        whole_image=config.whole_image,
        checkpoint=classifier.checkpoint,
    )
    if not split:
        return evaluation
    probabilities = _probabilities(classifier, split, crops)
    describe = _several_labels if settings.multi_label else _one_label
    figures = describe(probabilities, split, settings.classes)
    if baseline:
        other = _probabilities(baseline, split, crops)
        figures["baseline"] = _compare(probabilities, other, split.labels, baseline.checkpoint)
    score = metrics.score(probabilities, split.labels)
    if not split.official:
        _allow_for_copies(figures, score, split)
    if run.has_generator:
        figures["fills"] = score_fills(Inpainter.load(run), split.images)
    return {**evaluation, "score": score, **figures}


def _allow_for_copies(figures: Figures, score: float, split: Split) -> None:
    """Widens the intervals to those of as many images as there are distinct pictures."""
    factor = (len(split) / len(np.unique(identity.originals(split.images.identities())))) ** 0.5

    def widened(interval: Interval, centre: float, least: float) -> Interval:
        low, high = np.clip(centre + factor * (np.array(interval) - centre), least, 1).tolist()
        return low, high

    figures["interval"] = widened(figures["interval"], score, 0)
    if baseline := figures.get("baseline"):
        baseline["gain_interval"] = widened(baseline["gain_interval"], baseline["gain"], -1)


def _unseen(split: Split, run: Run, just_trained: bool) -> Split:
    """Leaves out the pictures that the run was trained on, with or without their labels."""
    backbone = run.settings.config.backbone
    if split.official and not backbone:  # Its protocol scores every image.
        return split
    identities, trained_on = split.images.identities(), run.trained_on()
    # A run of format version 1 that gave this one its trunk has recorded digests.
    seen = np.isin(identities, trained_on) | np.isin(split.images.digests(), trained_on)
    # An earlier run may have had other data.
    if not just_trained or seen.any() or (backbone and not is_preset(backbone)):
        sources.recall_pictures(run.settings, trained_on)
        seen |= identity.are_copies(identities, trained_on)
    if seen.all():
        console.warn(f"{run.path} was trained on all of these images, so the score says little.")
        return dataclasses.replace(split, name="training")
    if seen.any():
        console.say(f"Left out {seen.sum():,} of the images: the run trained on them or on copies.")
    return split[~seen]


def _compare(own: np.ndarray, other: np.ndarray, labels: np.ndarray, checkpoint: str) -> Comparison:
    if labels.ndim == 2:
        interval = metrics.map_interval(own, labels, other)
    else:
        interval = metrics.paired_interval(own.argmax(1) == labels, other.argmax(1) == labels)
    score = metrics.score(other, labels)
    gain = metrics.score(own, labels) - score
    return Comparison(score=score, checkpoint=checkpoint, gain=gain, gain_interval=interval)


def _probabilities(classifier: Classifier, split: Split, crops: int) -> np.ndarray:
    batches = []
    with console.progress("Scoring", len(split), unit="", delay=2, leave=False) as bar:
        for batch in classifier.probabilities(split.images, crops):
            batches.append(batch)
            bar.update(len(batch))
    return np.concatenate(batches)


def _one_label(probabilities: np.ndarray, split: Split, classes: Sequence[str]) -> Figures:
    labels, guesses, confidence = split.labels, probabilities.argmax(1), probabilities.max(1)
    right = guesses == labels
    counts, hits = (np.bincount(x, minlength=len(classes)) for x in (labels, labels[right]))
    pairs, times = np.unique(np.stack([labels, guesses], 1), axis=0, return_counts=True)
    return Figures(
        interval=metrics.wilson_interval(int(right.sum()), len(right)),
        balanced_accuracy=float(np.mean(hits[counts > 0] / counts[counts > 0])),
        classes={
            name: ClassScore(score=hit / count if count else None, images=count)
            for name, hit, count in zip(classes, hits.tolist(), counts.tolist(), strict=True)
        },
        confusion=[
            (classes[true], classes[guess], count)
            for (true, guess), count in zip(pairs.tolist(), times.tolist(), strict=True)
        ],
        mistakes=[
            _mistake(split, n, classes[labels[n]], classes[guesses[n]], confidence[n])
            for n in _most_confident(~right, confidence)
        ],
    )


def _several_labels(probabilities: np.ndarray, split: Split, classes: Sequence[str]) -> Figures:
    labels, found = split.labels, probabilities >= 0.5
    by_class = {}
    for name, scores, says, truth in zip(classes, probabilities.T, found.T, labels.T, strict=True):
        by_class[name] = ClassScore(
            score=float(metrics.average_precision(scores, truth)) if truth.max() > 0 else None,
            images=int((truth > 0).sum()),
            found=int((says & (truth > 0)).sum()),
            false_alarms=int((says & (truth == 0)).sum()),
        )
    errors = np.where(labels >= 0, np.abs(probabilities - labels), 0)
    confidence, mistakes = errors.max(1), []
    for n in _most_confident(confidence > 0.5, confidence):
        k, truth = errors[n].argmax(), ", ".join(np.array(classes)[labels[n] > 0])
        guess = classes[k] if found[n, k] else f"no {classes[k]}"
        mistakes.append(_mistake(split, n, truth, guess, confidence[n]))
    interval = metrics.map_interval(probabilities, labels)
    return Figures(interval=interval, classes=by_class, mistakes=mistakes)


def _most_confident(wrong: np.ndarray, confidence: np.ndarray) -> list[int]:
    return sorted(np.flatnonzero(wrong).tolist(), key=lambda n: -confidence[n])[:MISTAKES]


def _mistake(split: Split, n: int, label: str, guess: str, confidence: float) -> Mistake:
    [image] = split.images[n : n + 1].names()
    return Mistake(index=n, label=label, guess=guess, confidence=float(confidence), image=image)
