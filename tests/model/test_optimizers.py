import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import build, relative_error

from ccgan_tf.model.optimizers import FusedAdam, Muon, WarmupAndDecay, orthogonalize


def test_fused_adam_equals_keras_adam(rng):
    gradients, results = rng.normal(size=(5, 4)).astype(np.float32), []
    for kind in FusedAdam, keras.optimizers.Adam:
        optimizer, variable = kind(0.1, 0.5, weight_decay=0.1), keras.Variable(np.ones(4, "f"))
        for gradient in gradients:
            optimizer.apply([tf.constant(gradient)], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, rtol=1e-4)


@pytest.mark.parametrize("shape", [(72, 8), (8, 72)])
def test_orthogonalizing_evens_out_the_singular_values_and_keeps_the_vectors(rng, shape):
    u, _, v = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = 1e-4 * u * np.geomspace(1, 0.03, 8) @ v
    values = u.T @ orthogonalize(tf.constant(matrix, tf.float32)).numpy() @ v.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-3)
    assert 0.6 < np.diag(values).min() < np.diag(values).max() < 1.25


@pytest.mark.parametrize("scale", [0.01, 10.0])
def test_muon_turns_a_kernel_of_any_scale_downhill_and_keeps_its_norm(rng, scale):
    start, gradient = rng.normal(size=(2, 3, 3, 8, 16)).astype(np.float32) * np.float32(scale)
    kernel = keras.Variable(start)
    Muon(0.004, kernels=[kernel]).apply([tf.constant(gradient)], [kernel])
    assert np.linalg.norm(kernel.numpy()) == pytest.approx(np.linalg.norm(start), rel=1e-5)
    assert relative_error([kernel.numpy()], [start]) == pytest.approx(0.02, rel=0.3)
    assert np.corrcoef((kernel.numpy() - start).ravel(), gradient.ravel())[0, 1] < -0.8


@pytest.mark.parametrize(("tether", "least", "most"), [(0, 0.6, 2), (5, 0.1, 0.25)])
def test_a_tethered_kernel_stays_near_its_start_under_a_steady_push(rng, tether, least, most):
    start, gradient = rng.normal(size=(2, 1, 1, 16, 8)).astype(np.float32)
    kernel = keras.Variable(start)
    optimizer = Muon(0.01, kernels=[kernel], tether=tether)
    for _ in range(40):
        optimizer.apply([tf.constant(gradient)], [kernel])
    assert least < relative_error([kernel.numpy()], [start]) < most


def test_the_rate_warms_up_holds_and_falls_in_a_line_to_a_hundredth():
    steps = [0, 24, 49, 300, 650, 930, 1000, 2000]
    got = [WarmupAndDecay(2.0, 1000.0)(tf.constant(step)) for step in steps]
    np.testing.assert_allclose(got, [0.04, 1, 2, 2, 1, 0.2, 0.02, 0.02], rtol=1e-5)


@pytest.mark.parametrize(("decay", "factors"), [(True, [0.5, 1]), (False, [1, 1])])
def test_every_optimizer_follows_the_runs_length_when_it_changes(decay, factors):
    rates = {"learning_rate": 0.4, "generator_rate": 0.1}
    model = build(method="ccgan_patch", decay=decay, steps=1000, **rates)
    for length, factor in zip([1000, 5000], factors, strict=True):
        model.total_steps.assign(length)
        for optimizer in model.optimizers.values():
            optimizer.iterations.assign(650)
        got = [optimizer.learning_rate.numpy() for optimizer in model.optimizers.values()]
        np.testing.assert_allclose(got, factor * np.array([0.4, 0.1, 0.1]), rtol=1e-5)
