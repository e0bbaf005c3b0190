"""The recalibration of batch norm."""

import numpy as np
import tensorflow as tf
from helpers import build, final_arrays, load

from ccgan_tf.data.preprocessing import central_squares
from ccgan_tf.training import statistics


def first_layer(kernel, images, stride):
    return tf.nn.conv2d(np.float32(images) / 127.5 - 1, kernel, stride, "SAME").numpy()


def test_the_served_statistics_become_the_mean_over_the_batches_and_nothing_else_changes(rng):
    model = build(average_decay=0.9)
    batches = [rng.integers(0, top, (8, 32, 32, 3), np.uint8) for top in (60, 130, 256)]
    block = model.classifier.trunk.blocks[0]
    block.norm.moving_mean.assign(np.full(4, 99.0))
    student, weights = model.discriminator.get_weights(), block.conv.kernel.numpy()
    statistics.recalibrate(model, [np.float32(batch) / 127.5 - 1 for batch in batches])
    maps = np.stack([first_layer(weights, batch, 1) for batch in batches])
    np.testing.assert_allclose(block.norm.moving_mean, maps.mean((0, 1, 2, 3)), atol=1e-5)
    np.testing.assert_allclose(block.norm.moving_variance, maps.var((1, 2, 3)).mean(0), rtol=1e-3)
    assert np.array_equal(block.conv.kernel, weights)
    assert all(map(np.array_equal, student, model.discriminator.get_weights()))


def test_a_finished_run_has_the_statistics_of_plain_images(trained, photos):
    arrays, images = final_arrays(trained), central_squares(load(photos).pool)

    def error(network):
        maps = first_layer(arrays[f"{network}/block1_conv/kernel"], images, 2)
        stored = arrays[f"{network}/block1_norm/moving_variance"]
        return np.abs(stored / maps.var((0, 1, 2)) - 1).mean()

    assert error("classifier") < 0.05 < error("student")  # The student's are of strong views.
