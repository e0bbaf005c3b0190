"""Every use of a private name of TensorFlow, Keras or tensorflow-datasets.

`setup.cfg` allows only the releases in which these are known to hold. To allow a newer one, run
the tests under it: they reach each function here.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import context


@contextlib.contextmanager
def ordered_sums() -> Iterator[None]:
    """Keeps graphs that run inside from summing gradients in whichever order they arrive.

    TensorFlow's memory optimizer does that to large graphs, so that no two runs round alike.
    """
    options = context.context().function_call_options
    before = tf.compat.v1.ConfigProto.FromString(options.config_proto_serialized)
    config = copy.deepcopy(before)
    rewriting = config.graph_options.rewrite_options
    rewriting.memory_optimization = rewriting.NO_MEM_OPT
    options.config_proto_serialized = config
    try:
        yield
    finally:
        options.config_proto_serialized = before


class PrebuiltModel(keras.Model):
    """A model that makes its weights in `__init__`."""

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        """To build, Keras would average a batch over the workers here, which fails."""


class AdamWithSlots(keras.optimizers.Adam):
    """Adam, with its state open to subclasses. `variable` may be one replica's copy."""

    def position(self, variable: tf.Variable) -> int:
        """The variable's place among those that the optimizer was built with."""
        return int(self._get_variable_index(variable))

    def slots(self, variable: tf.Variable) -> tuple[keras.Variable, keras.Variable]:
        """The variable's momentum and velocity."""
        position = self.position(variable)
        return self._momentums[position], self._velocities[position]


def run_graph(model: keras.Function, inputs: Any, call: Callable[..., Any]) -> Any:
    """Runs a functional model with `call(operation, *args, **kwargs)` in place of each operation.

    `keras.models.clone_model` offers this hook for symbolic tensors only.
    """
    return model._run_through_graph(inputs, lambda operation: operation, call)


def sublayers(layer: keras.Layer) -> list[keras.Layer]:
    return list(layer.layers if isinstance(layer, keras.Model) else layer._layers)


def producer(x: keras.KerasTensor) -> tuple[keras.Operation, keras.KerasTensor]:
    """The operation that made `x`, and its first input."""
    operation, call, _ = x._keras_history
    return operation, operation._inbound_nodes[call].input_tensors[0]


def keep_tfds_off_cloud_storage() -> None:
    """Without this, it asks cloud storage about every set, and stalls when offline."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
