"""Variables under the names that checkpoints use. These names are part of the run's format."""

import collections
from collections.abc import Mapping

import keras
import numpy as np

from ccgan_tf.base.errors import UserError
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.model.filling import FillModel
from ccgan_tf.networks.blocks import named_weights
from ccgan_tf.networks.discriminator import Discriminator

Variables = dict[str, keras.Variable]


def of_network(prefix: str, network: keras.Model) -> Variables:
    own = network.named_weights() if isinstance(network, Discriminator) else named_weights(network)
    return {f"{prefix}/{name}": variable for name, variable in own.items()}


def of_model(model: CCGAN | FillModel) -> Variables:
    """Every network's weights and, once the model is compiled, every optimizer's state."""
    named, networks = {}, {"generator": model.generator}
    if isinstance(model, CCGAN):
        named = {"class_mean": model.class_mean, "class_shares": model.class_shares}
        networks |= {
            "classifier": model.classifier,
            "student": None if model.average is None else model.discriminator,
            "critic": model.critic,
        }
    for prefix, network in networks.items():
        if network is not None:
            named |= of_network(prefix, network)
    for prefix, optimizer in model.optimizers.items():
        seen: collections.Counter[str] = collections.Counter()
        for variable in optimizer.variables:  # Those of a kind are in the order of the weights.
            kind = variable.name.rpartition("_")[2]
            named[f"optimizer/{prefix}/{kind}/{seen[kind]}"] = variable
            seen[kind] += 1
    return named


def snapshot(model: CCGAN | FillModel) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in of_model(model).items()}


def restore(variables: Variables, arrays: Mapping[str, np.ndarray]) -> None:
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise UserError(
                f"The checkpoint does not match the run's config.json at {name}: undo any edit."
            )
        variable.assign(arrays[name])
