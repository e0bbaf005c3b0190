"""Random numbers as a pure function of the seed, the step and a name."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf


class Draws(NamedTuple):
    """The random numbers of one step, for `count` images on each replica.

    Every replica draws for the global batch and keeps its own rows. An image therefore gets the
    same crop, mask and dropout whatever the number of devices, and no two images share theirs.
    """

    seed: int
    step: tf.Tensor | int
    count: int
    replica: tf.Tensor | int = 0
    replicas: int = 1

    def uniform(self, name: str, *shape: int) -> tf.Tensor:
        """[count, *shape] in [0, 1)."""
        return self._draw(tf.random.stateless_uniform, name, shape)

    def normal(self, name: str, *shape: int) -> tf.Tensor:
        return self._draw(tf.random.stateless_normal, name, shape)

    def _draw(self, op: Callable[..., tf.Tensor], name: str, shape: Sequence[int]) -> tf.Tensor:
        stream = self.seed << 32 | zlib.crc32(name.encode())
        key = tf.stack([tf.constant(stream, tf.int64), tf.cast(self.step, tf.int64)])
        return tf.gather(op([self.replicas, self.count, *shape], key, alg="philox"), self.replica)
