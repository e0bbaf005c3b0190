"""Which devices train, with what arithmetic, and how several machines agree."""

import contextlib
import copy
import functools
import json
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from ccgan_tf.base.console import counted
from ccgan_tf.base.errors import UserError
from ccgan_tf.base.runtime import cores


class Arithmetic(NamedTuple):
    winograd: bool
    xla: bool
    dtype: str


def arithmetic(precision: str) -> Arithmetic:
    """Winograd and oneDNN on a CPU; on a GPU, stock convolutions under XLA."""
    gpus = tf.config.get_visible_devices("GPU")
    if precision == "auto":
        details = map(tf.config.experimental.get_device_details, gpus)
        capable = gpus and all(d.get("compute_capability", (0,))[0] >= 8 for d in details)
        precision = "bfloat16" if capable else "float32"
    compiled = bool(gpus) or precision == "bfloat16"  # Winograd's rounding needs float32.
    return Arithmetic(winograd=not compiled, xla=compiled, dtype=precision)


@contextlib.contextmanager
def ordered_sums() -> Iterator[None]:
    """Keeps graphs that run inside from summing gradients in whichever order they arrive.

    TensorFlow's memory optimizer does that to large graphs, so that no two runs round alike.
    There is no public switch for it.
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


class Cluster:
    """Every visible GPU, or else the CPU, of this machine or of all those in TF_CONFIG."""

    def __init__(self) -> None:
        try:
            spec = json.loads(os.environ.get("TF_CONFIG") or "{}")
            jobs = spec.get("cluster", {})
            self.workers = len(jobs.get("chief", [])) + len(jobs.get("worker", []))
            first = {"type": "chief" if "chief" in jobs else "worker", "index": 0}
            self.is_chief = self.workers < 2 or all(spec["task"][k] == first[k] for k in first)
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise UserError(
                f'TF_CONFIG is not JSON with "cluster" and "task" ({error}): correct or unset it.'
            ) from error
        if self.workers > 1:
            try:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, RuntimeError, tf.errors.OpError) as error:
                reason = str(error).strip().partition("\n")[0]
                raise UserError(
                    f"Cannot join the other workers ({reason}): check TF_CONFIG."
                ) from error
        else:
            local = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            self.strategy = tf.distribute.MirroredStrategy(local)
        self.gpus = tf.config.get_visible_devices("GPU")

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    def describe(self) -> str:
        names = [tf.config.experimental.get_device_details(g).get("device_name") for g in self.gpus]
        here = (
            ", ".join(name or "GPU" for name in names)
            or f"CPU, {counted(cores(), 'core')} (no GPU found)"
        )
        here += f" on each of {self.workers} machines" if self.workers > 1 else ""
        return here + (f"; {self.replicas} replicas" if self.replicas > 1 else "")

    def check_batch(self, batch_size: int) -> None:
        if batch_size % self.replicas or batch_size < 2 * self.replicas:
            valid = max(round(batch_size / self.replicas), 2) * self.replicas
            raise UserError(
                f"--batch_size={batch_size} does not divide into equal shares of two or more for "
                f"{self.replicas} replicas: use {valid}."
            )

    def smallest(self, *values: int) -> list[int]:
        """The least of each value over all workers, who must all call this at the same point."""
        if self.workers < 2:
            return list(values)
        return [
            int(v) for v in np.min(self._gather(tf.constant(np.array([values], np.int64))), axis=0)
        ]

    @contextlib.contextmanager
    def following_chief(self) -> Iterator[None]:
        """No worker leaves the block before the chief, and if the chief fails in it, all do."""
        try:
            yield
        except BaseException:
            self.smallest(False)
            raise
        if not self.smallest(True)[0]:
            raise UserError("The chief refused the run: see its output.")

    @functools.cached_property
    def _gather(self) -> tf.types.experimental.PolymorphicFunction:
        return tf.function(lambda x: self.strategy.gather(self.strategy.run(tf.identity, (x,)), 0))


@functools.cache
def cluster() -> Cluster:
    """The process's one cluster: TensorFlow can join workers only once, and only at the start."""
    return Cluster()
