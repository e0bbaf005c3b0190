"""The training step: its gradients, what may influence what, and that every method learns."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import picture, random_batch, relative_error

from ccgan_tf import CCGAN
from ccgan_tf.config.methods import METHODS
from ccgan_tf.model import state
from ccgan_tf.model.forward import forward as forward_pass
from ccgan_tf.model.forward import teach
from ccgan_tf.model.optimizers import FusedAdam, Muon, orthogonalize
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.step_views import draw_views

TUNED = {"trunk": "compact", "muon": True, "unet": True, "hole_every": 4}


def build(**options):
    model = CCGAN(3, **{"image_size": 32, "width": 4} | options)
    model.compile()
    return model


def tensors(batch):
    return {name: tf.constant(value) for name, value in batch.items()}


def forward(model, batch, **replaced):
    draws = Draws(0, 0, len(batch["labels"]))
    views = draw_views(model.config, tensors(batch), draws) | replaced
    return forward_pass(model, views, tf.one_hot(batch["labels"], 3), draws)


def stock_generator(generator, x):
    for block in [*generator.encoder, *generator.decoder.blocks]:
        x = tf.nn.relu(block.norm(block.conv(x), training=True))
    x = tf.nn.conv2d_transpose(x, generator.decoder.kernel.value, [len(x), 32, 32, 3], 2)
    return tf.tanh(x + generator.decoder.bias)


def stock_features(discriminator, x):
    for block in discriminator.trunk.blocks:
        x = tf.nn.leaky_relu(block.norm(block.conv(x), training=True), 0.2)
        x = tf.nn.max_pool2d(x, 2, 2, "VALID") if block.pool else x
    return tf.reshape(x, [len(x), -1])


@pytest.mark.parametrize("method", ["ccgan", "ccgan2", "ccgan_kplus1"])
def test_the_fused_step_equals_a_plain_step_with_two_tapes(rng, method):
    model = build(method=method, width=16, dropout=0.0, class_weight=0.7)
    batch, d, g = random_batch(rng), model.discriminator, model.generator
    views = draw_views(model.config, tensors(batch), Draws(0, 0, 8))
    x, m = views["real"], views["masks"]

    def fakes():
        whole = stock_generator(g, m * x)
        return [m * x + (1 - m) * whole] + [whole] * (method == "ccgan2")

    def real_probability(images):
        if method == "ccgan_kplus1":
            total = tf.reduce_sum(tf.exp(d.class_head(stock_features(d, images))), 1)
            return total / (total + 1)
        return tf.sigmoid(d.realness_head(stock_features(d, images))[:, 0])

    with tf.GradientTape() as d_tape:
        value = tf.math.log(real_probability(x))
        value += sum(tf.math.log(1 - real_probability(tf.stop_gradient(f))) for f in fakes())
        logits = d.class_head(stock_features(d, views["labeled"]))
        classes = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"], logits)
        d_loss = tf.reduce_mean(0.7 * classes - (0.5 if method == "ccgan_kplus1" else 1) * value)
    with tf.GradientTape() as g_tape:
        if method == "ccgan_kplus1":
            gap = stock_features(d, x) - stock_features(d, fakes()[0])
            g_loss = tf.reduce_mean(tf.abs(tf.reduce_mean(gap, 0)))
        else:
            g_loss = -tf.reduce_mean(sum(tf.math.log(real_probability(f)) for f in fakes()))

    got = model.gradients(tensors(batch), tf.constant(0))[0]
    # Rounding flips a few of the many maxima and rectifiers, which sets the tolerance.
    assert (
        relative_error(got["discriminator"], d_tape.gradient(d_loss, d.trainable_variables)) < 0.02
    )
    assert relative_error(got["generator"], g_tape.gradient(g_loss, g.trainable_variables)) < 0.02


@pytest.mark.parametrize(("lowres", "unet"), [(0, False), (0, True), (8, False)])
def test_the_hole_reaches_the_generator_only_through_the_low_resolution_image(rng, lowres, unet):
    model, batch = build(lowres=lowres, unet=unet), random_batch(rng)
    f = forward(model, batch)
    kept = np.broadcast_to(f.masks == 1, (8, 32, 32, 3))
    real, inpainted = f.images["real"].numpy(), f.images["inpainted"].numpy()
    assert (inpainted == real)[kept].all()
    assert (inpainted != real)[~kept].all()
    other = forward(model, batch, real=tf.where(kept, real, 0.9))
    assert np.array_equal(other.images["generated"], f.images["generated"]) == (not lowres)


@pytest.mark.parametrize("noise", [False, True])
def test_noise_matters_only_when_asked_for(noise):
    model, x = build(noise=noise), tf.random.stateless_normal([4, 32, 32, 3], [0, 0])
    one, two = (
        model.generate(x, x[..., :1] * 0 + 1, Draws(0, step, 4), model.mode(True))
        for step in (0, 1)
    )
    assert np.array_equal(one, two) != noise


def test_fakes_change_neither_the_real_logits_nor_the_stored_statistics(rng):
    batch, plain, changed = random_batch(rng), build(), build()
    changed.generator.decoder.bias.assign([2.0, -2.0, 1.0])
    before, after = forward(plain, batch), forward(changed, batch)
    assert not np.allclose(before.realness["inpainted"], after.realness["inpainted"])
    assert np.array_equal(before.realness["real"], after.realness["real"])
    assert np.array_equal(before.class_logits["labeled"], after.class_logits["labeled"])
    for left, right in zip(plain.discriminator.weights, changed.discriminator.weights, strict=True):
        assert np.array_equal(left, right)


@pytest.mark.parametrize("method", METHODS)
def test_all_black_images_give_finite_losses_and_gradients(method):
    black = np.zeros((4, 32, 32, 3), np.uint8)
    batch = tensors({"labeled": black, "unlabeled": black, "labels": np.arange(4) % 3})
    gradients, logs, _ = build(method=method).gradients(batch, tf.constant(0))
    assert all(np.isfinite(x).all() for x in tf.nest.flatten([gradients, logs]))


def colours(rng, count):
    labels = rng.integers(3, size=count)
    return np.stack([picture(label, rng, 32, 32) for label in labels]), labels


@pytest.mark.parametrize(
    "options",
    [{"method": method} for method in METHODS if method != "ccgan_patch"]
    + [{"method": "ccgan_patch", "consistency_weight": 1, "average_decay": 0.9} | TUNED]
    + [{"method": "ccgan", "precision": "bfloat16"}],  # XLA and bfloat16, as on a GPU.
    ids=str,
)
def test_every_method_learns_through_the_keras_interface(rng, options):
    (images, labels), held_out = colours(rng, 48), colours(rng, 60)
    examples = {"labeled": images, "labels": labels, "unlabeled": colours(rng, 48)[0]}
    data = tf.data.Dataset.from_tensor_slices(examples).batch(16, drop_remainder=True).repeat()
    model = build(learning_rate=3e-3, dropout=0.1, **options)
    start = state.snapshot(model)
    model.fit(data, steps_per_epoch=90, verbose=0, shuffle=False)
    accuracy = model.evaluate(*held_out, batch_size=60, verbose=0, return_dict=True)["accuracy"]
    assert accuracy > 0.85
    assert accuracy == pytest.approx((model(held_out[0]).numpy().argmax(1) == held_out[1]).mean())
    end = state.snapshot(model)
    assert all((start[name] != end[name]).any() for name in start if name.endswith("/kernel"))


def test_bfloat16_under_xla_points_the_same_way_as_float32(rng):
    batch = tensors(random_batch(rng, 16))
    exact, rounded = (build(precision=p, method="supervised") for p in ("float32", "bfloat16"))
    assert (rounded.arithmetic.xla, rounded.arithmetic.winograd) == (True, False)
    want = exact.gradients(batch, tf.constant(0))[0]["discriminator"]
    got = tf.function(rounded.gradients, jit_compile=True)(batch, tf.constant(0))[0][
        "discriminator"
    ]
    assert 1e-4 < relative_error(got, want) < 0.6


def test_float_images_are_refused_and_not_misread():
    with pytest.raises(ValueError, match="uint8"):
        build(method="supervised")(np.zeros((1, 32, 32, 3), np.float32))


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


@pytest.mark.parametrize("method", ["ccgan_patch", "supervised"])
def test_the_student_sees_every_unlabeled_image_and_a_hole_in_some(rng, method):
    model = build(method=method, consistency_weight=1, hole_every=5)
    f = forward(model, random_batch(rng) | {"unlabeled": random_batch(rng, 12)["unlabeled"]})
    student, whole = f.images["student"].numpy(), f.images["unlabeled"].numpy()
    assert np.flatnonzero((student != whole).any((1, 2, 3))).tolist() == [0, 5, 10]
    fill = f.images["generated"] if method == "ccgan_patch" else 0
    np.testing.assert_array_equal(student[::5], np.where(f.masks == 1, whole[::5], fill))


def test_unlabeled_images_follow_the_pools_shares_while_the_served_logits_stay_even(rng):
    model, batch = build(consistency_weight=1, balance=True), random_batch(rng)
    images = tf.zeros([2, 32, 32, 3])
    even = forward(model, batch).class_logits, teach(model, images).numpy()
    model.class_shares.assign(shares := np.float32([0.8, 0.15, 0.05]))
    taught = teach(model, images).numpy()
    logits = forward(model, batch).class_logits
    np.testing.assert_array_equal(logits["labeled"], even[0]["labeled"])
    np.testing.assert_allclose(np.exp(logits["student"] - even[0]["student"])[0], 3 * shares, 1e-4)
    np.testing.assert_allclose(taught[0], shares * even[1][0] / (even[1][0] @ shares), 1e-4)


def test_the_patch_critics_loss_never_reaches_the_classifier(rng):
    batch = tensors(random_batch(rng))
    got = build(method="ccgan_patch", class_weight=0).gradients(batch, tf.constant(0))[0]
    assert not any(np.any(gradient) for gradient in got["discriminator"])
    assert all(np.any(gradient) for gradient in got["critic"] + got["generator"])


def test_every_variable_has_its_own_name_in_a_checkpoint():
    model = build(method="ccgan_patch", noise=True, average_decay=0.9)
    expected = [*model.weights, *(v for o in model.optimizers.values() for v in o.variables)]
    saved = {id(variable) for variable in state.variables(model).values()}
    assert [v.name for v in expected if id(v) not in saved] == ["total_steps"]
