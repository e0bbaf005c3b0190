"""Random numbers as a pure function of the seed, the step and a name."""

import zlib
from typing import NamedTuple

import tensorflow as tf


class Draws(NamedTuple):
    """The random numbers of one step, for this many `images` on each replica.

    Every replica draws for the global batch and keeps its own rows. An image therefore gets the
    same crop, mask and dropout whatever the number of devices, and no two images share theirs.
    """

    seed: int
    step: tf.Tensor | int
    images: int
    replica: tf.Tensor | int = 0
    replicas: int = 1

    def of(self, images: int) -> "Draws":
        return self._replace(images=images)

    def uniform(self, name: str, *shape: int) -> tf.Tensor:
        """[images, *shape] in (0, 1). XLA shares TensorFlow's random bits but not its floats."""
        bits = tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=[self.replicas, self.images, *shape],
            key=tf.constant([self.seed << 32 | zlib.crc32(name.encode())], tf.uint64),
            counter=tf.cast(tf.stack([0 * self.step, self.step]), tf.uint64),
            alg=tf.random.Algorithm.PHILOX.value,
            dtype=tf.uint32,
        )
        own = tf.gather(tf.cast(tf.bitwise.right_shift(bits, 12), tf.float32), self.replica)
        return (own + 0.5) / 2**20

    def normal(self, name: str, *shape: int) -> tf.Tensor:
        return tf.math.erfinv(2 * self.uniform(name, *shape) - 1) * 2**0.5
