import numpy as np
import pytest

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
