"""The devices that train together, and how their machines agree."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from ccgan_tf.base import devices
from ccgan_tf.base.console import counted
from ccgan_tf.base.errors import UserError, first_line
from ccgan_tf.base.runtime import cores


class Cluster:
    """Every visible GPU, or else the CPU, of this machine or of all those in TF_CONFIG.

    All workers must call `gather`, `all_agree` and `barrier` at the same points.
    """

    def __init__(self) -> None:
        try:
            spec = json.loads(os.environ.get("TF_CONFIG") or "{}")
            jobs = spec.get("cluster", {})
            self.workers = max(len(jobs.get("chief", [])) + len(jobs.get("worker", [])), 1)
            first = {"type": "chief" if "chief" in jobs else "worker", "index": 0}
            self.is_chief = self.workers == 1 or all(spec["task"][k] == first[k] for k in first)
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise UserError(
                f'TF_CONFIG is not JSON with "cluster" and "task" ({error}): correct or unset it.'
            ) from error
        if self.workers > 1:
            try:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, RuntimeError, tf.errors.OpError) as error:
                raise UserError(
                    f"Cannot join the other workers ({first_line(error)}): check TF_CONFIG."
                ) from error
        else:
            local = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            self.strategy = tf.distribute.MirroredStrategy(local)

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    def describe(self) -> str:
        details = map(tf.config.experimental.get_device_details, devices.gpus())
        text = ", ".join(each.get("device_name") or "GPU" for each in details)
        text = text or f"CPU, {counted(cores(), 'core')} (no GPU found)"
        if self.workers > 1:
            text += f" on each of {self.workers} machines"
        return text + (f"; {self.replicas} replicas" if self.replicas > 1 else "")

    def gather(self, *values: int) -> list[list[int]]:
        """For each of the values, what every worker gave for it."""
        rows = np.array([values], np.int64)
        if self.workers > 1:
            rows = self._gather(tf.constant(rows)).numpy()
        return list(rows.T.tolist())

    def all_agree(self, claim: bool) -> bool:
        [claims] = self.gather(claim)
        return all(claims)

    def barrier(self) -> None:
        """Waits until every worker has come here."""
        self.gather(0)

    @contextlib.contextmanager
    def following_chief(self) -> Iterator[None]:
        """No worker leaves the block before the chief, and if the chief fails in it, all do."""
        try:
            yield
        except BaseException:
            self.all_agree(False)
            raise
        if not self.all_agree(True):
            raise UserError("The chief refused the run: see its output.")

    @functools.cached_property
    def _gather(self) -> tf.types.experimental.PolymorphicFunction:
        return tf.function(lambda x: self.strategy.gather(self.strategy.run(tf.identity, (x,)), 0))


@functools.cache
def this_cluster() -> Cluster:
    """The process's one cluster. Workers can join only before TensorFlow's first operation."""
    return Cluster()
