"""A model's variables under the names that checkpoints use."""

import collections
from collections.abc import Mapping

import keras
import numpy as np

from ccgan_tf.base.errors import UserError
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.networks.backbone import Backbone


def variables(model: CCGAN) -> dict[str, keras.Variable]:
    """Every network's weights and, once the model is compiled, every optimizer's state."""
    named = {"class_mean": model.class_mean, "class_shares": model.class_shares}
    networks = {
        "classifier": model.classifier,
        "student": None if model.average is None else model.discriminator,
        "generator": model.generator,
        "critic": model.critic,
    }
    for prefix, network in networks.items():
        trunk = getattr(network, "trunk", None)
        # A backbone's own names may repeat, or change from one process to the next.
        foreign = trunk.weights if isinstance(trunk, Backbone) else []
        numbers = {id(variable): f"backbone/{n}" for n, variable in enumerate(foreign)}
        for variable in [] if network is None else network.weights:
            own = "/".join(variable.path.split("/")[-2:])
            named[f"{prefix}/{numbers.get(id(variable), own)}"] = variable
    for prefix, optimizer in model.optimizers.items():
        seen: collections.Counter[str] = collections.Counter()
        for variable in optimizer.variables:  # Those of a kind are in the order of the weights.
            kind = variable.name.rpartition("_")[2]
            named[f"optimizer/{prefix}/{kind}/{seen[kind]}"] = variable
            seen[kind] += 1
    return named


def snapshot(model: CCGAN) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables(model).items()}


def restore(model: CCGAN, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
    """Sets every variable whose name starts with `prefix`."""
    for name, variable in variables(model).items():
        if name.startswith(prefix):
            if name not in arrays or arrays[name].shape != tuple(variable.shape):
                raise UserError(
                    f"The checkpoint does not match the run's config.json at {name}: undo any edit."
                )
            variable.assign(arrays[name])
