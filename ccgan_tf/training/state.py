"""A model's variables under the names that checkpoints use."""

from collections.abc import Mapping

import keras
import numpy as np

from ccgan_tf.errors import UserError
from ccgan_tf.training.model import CCGAN


def variables(model: CCGAN) -> dict[str, keras.Variable]:
    """Every network's weights and, once the model is compiled, every optimizer's state."""
    named = {"class_mean": model.class_mean}
    networks = {
        "classifier": model.classifier,
        "generator": model.generator,
        "critic": model.critic,
    }
    if model.average is not None:
        networks["student"] = model.discriminator
    for prefix, network in networks.items():
        for variable in [] if network is None else network.weights:
            named["/".join([prefix, *variable.path.split("/")[-2:]])] = variable
    for prefix, optimizer in model.optimizers.items():
        named |= {f"optimizer/{prefix}/{v.name}": v for v in optimizer.variables}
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
