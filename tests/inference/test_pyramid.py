"""Filling at a photo's own resolution, with a blur in place of a trained generator."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from ccgan_tf.inference import pyramid
from ccgan_tf.networks.residual import smooth_fill

SMOOTH = tf.function(smooth_fill, [tf.TensorSpec([None, 32, 32, n]) for n in (3, 1)])


def blur(windows, holes):
    return SMOOTH(np.float32(windows), np.float32(~holes[..., None])).numpy()


def hole_of(kind, height=300, width=420):
    hole = np.zeros((height, width), np.uint8)
    if kind == "scratch":
        cv2.line(hole, (0, 20), (width, height - 30), 1, 7)
    else:
        hole[{"box": np.s_[90:200, 150:290], "corner": np.s_[:70, -90:]}[kind]] = 1
    return hole > 0


def grain(image, where):
    return np.std((image - cv2.GaussianBlur(np.float32(image), (0, 0), 1))[where])


@pytest.mark.parametrize("kind", ["scratch", "box", "corner"])
def test_a_fill_is_as_grainy_as_its_surround_and_a_plain_sky_stays_plain(rng, kind):
    hole, sky = (
        hole_of(kind),
        np.linspace([90, 140, 200], [150, 190, 240], 420)[None].repeat(300, 0),
    )
    noisy = np.uint8(sky + rng.normal(0, 3, (300, 420, 1)))
    filled = pyramid.fill(blur, 32, noisy, hole)
    assert grain(filled, hole) == pytest.approx(grain(noisy, hole), rel=0.25)
    plain = pyramid.fill(blur, 32, np.uint8(sky), hole)
    assert grain(plain, hole) < 0.5
    assert np.abs(plain - sky)[hole].mean() < (6 if kind == "corner" else 2.5)


def test_texture_stays_on_its_own_side_of_the_horizon(rng):
    image, hole = np.full((300, 420, 3), (120, 170, 240), np.uint8), hole_of("box")
    image[145:] = rng.normal(0, 15, (155, 420, 1)).clip(-40, 40) + np.array([60, 120, 50])
    filled = pyramid.fill(blur, 32, image, hole)
    assert grain(filled, np.s_[92:110, 160:280]) < 0.2 * grain(filled, np.s_[180:198, 160:280])


@given(st.integers(2, 150), st.integers(2, 150), st.floats(0.02, 0.98), st.integers(0, 99))
def test_any_hole_is_filled_from_the_rest_alone_and_the_rest_is_kept(height, width, share, seed):
    rng = np.random.default_rng(seed)
    hole = cv2.resize(rng.random((4, 4)), (width, height)) < share
    hole[0, 0], hole[-1, -1] = True, False
    image = rng.integers(100, 140, (height, width, 3), np.uint8)
    filled = pyramid.fill(blur, 32, image, hole)
    assert np.array_equal(filled[~hole], image[~hole])
    assert filled.min() > 40
    assert np.array_equal(
        pyramid.fill(blur, 32, image | 255 * hole[..., None].astype("u1"), hole), filled
    )
