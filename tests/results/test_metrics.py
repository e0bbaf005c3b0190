import numpy as np
import pytest

from ccgan_tf.results import metrics
from ccgan_tf.results.metrics import average_precision, map_interval, wilson_interval


def test_average_precision_worked_by_hand_with_a_difficult_object():
    # Without the difficult image: hit, miss, hit, miss, miss, hit. Precision is 1 up to recall
    # 1/3 (four of the eleven points), 2/3 up to 2/3 (three), and 1/2 up to 1 (four).
    scores, labels = np.linspace(0.9, 0.3, 7), np.array([1, -1, 0, 1, 0, 0, 1])
    assert average_precision(scores, labels) == pytest.approx((4 + 3 * 2 / 3 + 4 / 2) / 11)


def test_a_recall_of_exactly_three_tenths_counts():
    labels = np.array([1] * 3 + [0] * 10 + [1] * 7)
    assert average_precision(-np.arange(20.0), labels) == pytest.approx((4 + 7 / 2) / 11)


def test_equal_scores_gain_nothing_from_the_order_of_the_images():
    assert average_precision(np.zeros(4), np.array([1, 0, 0, 0])) == pytest.approx(0.25)


def test_weights_repeat_images(rng):
    scores, labels, weights = rng.random(30), rng.integers(-1, 2, 30), rng.integers(0, 3, 30)
    want = average_precision(scores.repeat(weights), labels.repeat(weights))
    assert average_precision(scores, labels, weights[None]) == pytest.approx([float(want)])


def test_the_wilson_interval():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_the_map_interval_holds_the_score_and_narrows_with_more_images(rng):
    labels = rng.integers(0, 2, (2000, 3))
    scores = labels + rng.normal(0, 1, labels.shape)
    (low, high), few = map_interval(scores, labels), map_interval(scores[:100], labels[:100])
    assert low < np.mean(list(map(average_precision, scores.T, labels.T))) < high
    assert 3 * (high - low) < few[1] - few[0]


def test_the_paired_interval_covers_the_true_gain_and_is_narrower_than_two_apart(rng):
    outcomes = rng.choice(4, (400, 300), p=[0.6, 0.12, 0.04, 0.24])  # Both, first, second, neither.
    low, high = np.transpose([metrics.paired_interval(o < 2, o % 2 == 0) for o in outcomes])
    assert 0.92 < ((low < 0.08) & (high > 0.08)).mean() < 0.98
    assert (high - low).mean() < np.diff(metrics.wilson_interval(216, 300))


def test_the_interval_of_a_gain_in_map_is_paired(rng):
    labels = rng.integers(2, size=(200, 3))
    scores = labels + rng.normal(size=labels.shape)
    assert metrics.map_interval(scores, labels, 2 * scores) == (0, 0)
    assert metrics.map_interval(scores + labels, labels, scores)[0] > 0


def test_the_map_interval_holds_the_score_of_many_small_classes(rng):
    labels = (rng.random((300, 200)) < 0.01).astype(int)
    labels[np.arange(200), np.arange(200)] = 1
    scores = labels + rng.normal(0, 1, labels.shape)
    low, high = map_interval(scores, labels)
    assert low < metrics.score(scores, labels) < high
