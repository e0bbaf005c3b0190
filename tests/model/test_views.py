"""Masks, crops and the random numbers behind them."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from ccgan_tf.config.options import MASKS
from ccgan_tf.model.views.augmentation import Crop, augment
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.masks import draw_masks


def holes(scheme, size=32, hole=16, count=64):
    return draw_masks(scheme, Draws(0, 0, count), size, hole).numpy()[..., 0] == 0


@given(st.sampled_from(MASKS), st.sampled_from([32, 96]), st.integers(1, 31))
def test_every_mask_has_a_hole_and_a_context(scheme, size, hole):
    assert (holes(scheme, size, hole, 8).mean((1, 2)) > 0).all()
    assert (holes(scheme, size, hole, 8).mean((1, 2)) < 1).all()


def test_square_holes_have_the_side_asked_for_and_reach_every_position():
    square = holes("square", count=400)
    assert (square.sum((1, 2)) == 256).all()
    assert (square.any(1).sum(1) == 16).all()
    assert set(square.any(1).argmax(1)) == set(range(17))


def test_the_other_schemes():
    assert holes("center")[:, 8:24, 8:24].all()
    assert (holes("center").sum((1, 2)) == 256).all()
    assert (holes("inverse") == ~holes("square")).all()

    def is_one_box(hole):
        return hole.sum((1, 2)) == hole.any(1).sum(1) * hole.any(2).sum(1)

    assert is_one_box(holes("rectangle")).all()
    assert len(set(holes("rectangle").sum((1, 2)))) > 20
    assert not is_one_box(holes("multi")).any()


def test_replicas_get_their_own_rows_of_the_global_draw():
    whole = Draws(3, 7, 8).uniform("mask", 5).numpy()
    halves = [Draws(3, 7, 4, replica, 2).uniform("mask", 5).numpy() for replica in (0, 1)]
    assert (np.concatenate(halves) == whole).all()
    others = Draws(4, 7, 8).uniform("mask", 5), Draws(3, 8, 8).uniform("mask", 5)
    for other in *others, Draws(3, 7, 8).uniform("dropout", 5):
        assert not np.isin(other, whole).any()


def test_xla_draws_the_same_normal_numbers():
    def draw(step):
        return Draws(3, step, 100).normal("noise", 100)

    numbers = draw(7).numpy()
    assert (numbers.mean(), numbers.std()) == pytest.approx((0, 1), abs=0.03)
    compiled = tf.function(draw, jit_compile=True)(tf.constant(7, tf.int64))
    np.testing.assert_allclose(compiled, numbers, atol=1e-3)


def test_a_crop_at_the_images_scale_is_an_exact_window_or_its_mirror(rng):
    image = rng.integers(0, 256, (32, 40, 3), np.uint8)
    views = augment(np.stack([image] * 200), [[32, 40]] * 200, Draws(0, 0, 200), "x", Crop(32))
    windows = [image[:, left : left + 32][:, ::step] for left in range(9) for step in (1, -1)]
    seen = {np.round((view + 1) * 127.5).astype(np.uint8).tobytes() for view in views.numpy()}
    assert seen == {window.tobytes() for window in windows}


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize("side", [32, 96])
def test_padding_never_reaches_a_view(rng, strong, side):
    canvas = rng.integers(0, 256, (16, side + 16, side + 16, 3), np.uint8)
    other = canvas.copy()
    other[:, side:], other[:, :, side + 9 :] = 0, 255
    arguments = (
        [[side, side + 9]] * 16,
        Draws(0, 0, 16),
        "x",
        Crop(32, 0.7, 0.3, source=side),
        strong,
    )
    view = augment(canvas, *arguments).numpy()
    assert (view == augment(other, *arguments).numpy()).all()
    assert np.abs(view).max() <= 1 + 1e-5
