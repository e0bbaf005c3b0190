import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from ccgan_tf.config.methods import METHODS
from ccgan_tf.model import losses, terms


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def record(**fields):
    defaults = {"labels": None, "multi_label": False, "fakes": (), "kernels": [], "images": {}}
    return terms.Forward(**defaults | fields)


def test_ccgan2_terms_follow_equations_5_to_7(rng):
    realness = dict(zip(["real", "inpainted", "generated"], rng.normal(0, 2, (3, 7)), strict=True))
    f = record(fakes=METHODS["ccgan2"].fakes, realness=realness)
    real, inpainted, generated = map(sigmoid, realness.values())
    value = np.log(real) + np.log(1 - inpainted) + np.log(1 - generated)
    assert_allclose(terms.real_fake(f), -value.mean())
    assert_allclose(terms.non_saturating(f), -(np.log(inpainted) + np.log(generated)).mean())


def test_k_logits_give_the_loss_of_an_explicit_k_plus_1_softmax(rng):
    real, fake = rng.normal(0, 2, (2, 7, 5))
    p_real, p_fake = (softmax(np.pad(x, [(0, 0), (0, 1)]))[:, -1] for x in (real, fake))
    realness = {"real": losses.realness_logit(real), "generated": losses.realness_logit(fake)}
    loss = terms.real_fake(record(fakes=("generated",), realness=realness))
    weight = dict(METHODS["kplus1"].terms)["real_fake"]
    assert_allclose(weight * loss, -0.5 * (np.log(1 - p_real) + np.log(p_fake)).mean())


def test_class_loss_for_one_label(rng):
    logits, labels = rng.normal(size=(6, 4)), np.arange(6) % 4
    want = -np.log(softmax(logits)[np.arange(6), labels])
    assert_allclose(losses.class_loss(logits, np.eye(4)[labels], False), want)


def test_class_loss_for_several_labels_ignores_difficult_ones():
    logits, labels = np.float32([[2, -1, 9]]), np.float32([[1, 0, -1]])
    want = -np.log(sigmoid(2)) - np.log(1 - sigmoid(-1))
    assert_allclose(losses.class_loss(logits, labels, True), [want], rtol=1e-6)


def test_feature_matching_compares_batch_means_of_pooled_features(rng):
    real, fake = rng.normal(size=(2, 6, 2, 2, 5))
    f = record(fakes=("inpainted",), features={"real": real, "inpainted": fake})
    assert_allclose(terms.feature_matching(f), np.abs((real - fake).mean((0, 1, 2))).mean())


def test_reconstruction_counts_only_the_hole(rng):
    generated, images = rng.normal(size=(2, 1, 4, 4, 3))
    masks = np.ones((1, 4, 4, 1))
    masks[:, :2, 1:] = 0
    want = np.abs(generated - images)[:, :2, 1:].mean()
    assert_allclose(losses.reconstruction_loss(generated, images, masks), [want])


def test_l2_penalty_is_half_the_squared_norm():
    assert terms.l2_penalty(record(kernels=[tf.constant([3.0]), tf.constant([4.0])])) == 12.5


def test_consistency_targets_are_aligned_and_sharpened():
    teacher, mean = np.array([[0.6, 0.4]]), np.array([0.75, 0.25])
    even, uneven = np.array([[0.5, 0.5], [2 / 3, 1 / 3]])
    targets = losses.consistency_targets
    assert_allclose(targets(teacher, mean, even, False), [[1 / 17, 16 / 17]], atol=1e-4)
    assert_allclose(targets(teacher, mean, uneven, False), [[0.5, 0.5]], atol=1e-4)
    assert_allclose(targets(teacher, mean, uneven, True), [[9 / 13, 4 / 13]])


@pytest.mark.parametrize(
    "loss",
    [
        losses.real_loss,
        losses.fake_loss,
        lambda x: losses.real_loss(losses.realness_logit(x)),
        lambda x: losses.fake_loss(losses.realness_logit(x)),
        lambda x: losses.class_loss(x, tf.constant([[0.0, 1.0]] * 3), False),
        lambda x: losses.class_loss(x, tf.constant([[0.0, 1.0]] * 3), True),
    ],
)
def test_values_and_gradients_are_finite_at_huge_logits(loss):
    logits = tf.Variable([[1e4, -1e4], [-1e4, -1e4], [1e4, 1e4]])
    with tf.GradientTape() as tape:
        value = loss(logits)
    assert np.isfinite(value).all()
    assert np.isfinite(tape.gradient(value, logits)).all()
