"""The residual generator, and its own stage."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import relative_error

from ccgan_tf.config.options import Config
from ccgan_tf.inference.inpainter import Inpainter
from ccgan_tf.model.filling import FillModel
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.masks import draw_masks
from ccgan_tf.networks.residual import ResidualGenerator, enlarge, rays, smooth_fill
from ccgan_tf.results.fills import hole_psnr


def stripes(rng, count):
    """Level or upright bands of random greys, which a blur cannot carry across a hole."""
    bands = rng.integers(0, 256, (count, 8, 1, 1), np.uint8).repeat(4, 1).repeat(32, 2).repeat(3, 3)
    bands[::2] = bands[::2].swapaxes(1, 2)
    return bands


def test_a_briefly_trained_generator_beats_the_smooth_fill_and_teleas(rng):
    config = Config(image_size=32, hole_size=10, width=8, fill_steps=300).for_filling()
    model = FillModel(config.changed(min_crop=1.0))
    images = tf.data.Dataset.from_tensor_slices(stripes(rng, 2400)).batch(8, drop_remainder=True)
    batches = images.map(lambda x: {"unlabeled": x, "unlabeled_extents": [[32, 32]] * 8})
    model.fit(batches, verbose=0, shuffle=False)

    result = Inpainter(model.generator, config).fill(stripes(rng, 32))
    smooth = smooth_fill(np.float32(result.original), np.float32(result.keep)).numpy()
    ours, *others = (
        hole_psnr(x, result).mean() for x in (result.inpainted, smooth, result.classical)
    )
    assert ours > max(others) + 1


@pytest.mark.parametrize("side", [32, 96])
def test_the_generator_ignores_the_hole_and_follows_contrast_and_colour(rng, side):
    generator = ResidualGenerator(rng, 4)
    generator.set_weights([w + rng.normal(0, 0.05, w.shape) for w in generator.get_weights()])
    images = np.float32(rng.uniform(-1, 1, (2, side, side, 3)))
    keep = draw_masks("square", Draws(0, 0, 2), side, side // 2).numpy()
    fill = generator(images, keep).numpy()
    assert np.abs(fill - smooth_fill(images, keep)).mean() > 0.05
    np.testing.assert_array_equal(generator(images * keep, keep), fill)
    np.testing.assert_allclose(generator(0.2 * images + 0.5, keep), 0.2 * fill + 0.5, atol=1e-3)
    np.testing.assert_allclose(generator(0 * images + 0.3, keep), 0.3, atol=1 / 255)


def test_enlarging_is_bilinear(rng):
    x = np.float32(rng.normal(size=(2, 6, 6, 5)))
    np.testing.assert_allclose(enlarge(x, 4), tf.image.resize(x, [24, 24]), atol=1e-5)


def test_two_replicas_take_the_step_that_one_takes_under_xla(rng, two_replicas):
    config = Config(image_size=32, width=2, fill_steps=9).for_filling()
    batch = {"unlabeled": stripes(rng, 4), "unlabeled_extents": np.full((4, 2), 32)}
    data = tf.data.Dataset.from_tensors(batch)
    one = FillModel(config.changed(precision="bfloat16"))
    with two_replicas.scope():
        two = FillModel(config)
    for model in one, two:
        model.fit(data, verbose=0, shuffle=False)
    got, want = (
        [v.numpy() for v in m.optimizers["generator"].variables if "momentum" in v.name]
        for m in (two, one)
    )
    assert relative_error(got, want) < 1e-3


def test_rays_bring_the_nearest_kept_colour_from_each_side():
    images, keep = np.zeros((2, 32, 32, 3), np.float32), np.ones((2, 32, 32, 1), np.float32)
    images[1, :8], images[1, 24:], images[1, 8:24, :8], images[1, 8:24, 8:] = 1, 2, 3, 9
    keep[1, 8:24, 8:] = 0
    np.testing.assert_allclose(rays(images, keep)[:, 0, 1, 15, 20], [9, 1, 2, 3, 9], atol=1e-3)
