"""The step on several replicas."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import random_batch, relative_error

from ccgan_tf import CCGAN
from ccgan_tf.model import state


class WithStoredStatistics(CCGAN):
    """Batch statistics differ by design when a batch is divided; stored ones do not."""

    def mode(self, training):
        return super().mode(training)._replace(batch_statistics=False)


def sgd_update(strategy, batch, **options):
    """The change of the weights in one step of plain SGD, which shows the gradients' scale."""
    with strategy.scope():
        model = WithStoredStatistics(3, image_size=32, width=4, min_crop=0.7, **options)
        for variable in model.weights:
            if variable.name == "moving_variance":  # Keeps the activations from vanishing.
                variable.assign(np.full(variable.shape, 0.03))
        model.compile(keras.optimizers.SGD(1.0), keras.optimizers.SGD(1.0))
    before = state.snapshot(model)
    model.fit(tf.data.Dataset.from_tensors(batch), verbose=0, shuffle=False)
    return {name: value - before[name] for name, value in state.snapshot(model).items()}


@pytest.mark.parametrize(
    "options",
    [{"method": "ccgan2", "noise": True}, {"method": "ccgan_kplus1", "consistency_weight": 1}],
    ids=["masks, noise and dropout", "global means"],
)
def test_two_replicas_give_the_gradients_of_one(rng, two_replicas, options):
    batch = random_batch(rng)
    batch["unlabeled"][4:] //= 4  # The replicas' own means would differ.
    one = sgd_update(tf.distribute.get_strategy(), batch, **options)
    two = sgd_update(two_replicas, batch, **options)
    for network in "classifier", "generator":
        names = [name for name in one if name.startswith(network)]
        assert relative_error([two[n] for n in names], [one[n] for n in names]) < 2e-3
    np.testing.assert_allclose(two["class_mean"], one["class_mean"], atol=1e-6)


def test_xla_compiles_the_step_of_each_replica(rng, two_replicas):
    batch, options = random_batch(rng), {"method": "supervised", "precision": "bfloat16"}
    one = sgd_update(tf.distribute.get_strategy(), batch, **options)
    two = sgd_update(two_replicas, batch, **options)
    names = [name for name in one if name.startswith("classifier")]
    assert relative_error([two[n] for n in names], [one[n] for n in names]) < 0.05
