"""The optimizers and their learning-rate schedule."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from ccgan_tf.base.internals import AdamWithSlots
from ccgan_tf.config.options import Config
from ccgan_tf.networks.discriminator import Discriminator

WARMUP_STEPS = 50
HELD_SHARE = 0.3  # Of the steps, after which a decaying learning rate begins to fall.


def default_optimizer(c: Config, network: keras.Model, steps: keras.Variable) -> keras.Optimizer:
    """The optimizer that the options give this network, for a run of `steps`."""

    def rate(peak: float) -> "WarmupAndDecay | float":
        return WarmupAndDecay(peak, steps) if c.decay else peak

    if not isinstance(network, Discriminator):
        return FusedAdam(rate(c.generator_rate), 0.5, epsilon=1e-8)
    if not c.muon:
        return FusedAdam(rate(c.learning_rate), c.beta1, epsilon=1e-8)
    kernels = [v for v in network.trunk.trainable_variables if v.name == "kernel"]
    return Muon(rate(c.learning_rate), c.beta1, epsilon=1e-8, kernels=kernels, tether=c.tether)


class FusedAdam(AdamWithSlots):
    """Keras's Adam, with each variable updated by one kernel in place of a dozen."""

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        momentum, velocity = self.slots(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.handle,
            v=velocity.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class Muon(FusedAdam):
    """Muon (Jordan et al., 2024) for the given kernels, and Adam for the other variables.

    A kernel moves along its orthogonalized Nesterov momentum, by about `TURN` times the learning
    rate as a share of its norm, and keeps that norm. It therefore needs no weight decay. With
    `tether`, it is drawn back toward its first value, and never strays from that by much more
    than 1 / `tether` of its norm, however long the run.
    """

    TURN = 5.0

    def __init__(
        self, *args: Any, kernels: Sequence[keras.Variable], tether: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._kernel_ids, self._tether = set(map(id, kernels)), tether

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        kernels = [variable for variable in variables if id(variable) in self._kernel_ids]
        self._kernel_positions = set(map(self.position, kernels))
        if self._tether:
            for kernel in kernels:  # A kernel has no velocity, so that slot keeps its start.
                self.slots(kernel)[1].assign(kernel)

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        if self.position(variable) not in self._kernel_positions:
            super().update_step(gradient, variable, learning_rate)
            return
        stored_momentum, start = self.slots(variable)
        momentum = self.beta_1 * stored_momentum + gradient
        self.assign(stored_momentum, momentum)
        matrix = tf.reshape(gradient + self.beta_1 * momentum, [-1, variable.shape[-1]])
        direction = tf.reshape(orthogonalize(matrix), variable.shape)
        self._move(variable, direction, learning_rate, start)

    def _move(
        self, variable: tf.Variable, direction: tf.Tensor, rate: tf.Tensor, start: keras.Variable
    ) -> None:
        norm, rank = _norm(variable), min(variable.shape[:-1].num_elements(), variable.shape[-1])
        step = direction * (norm / rank**0.5)
        if self._tether:
            step += self._tether * (variable - start)
        moved = variable - self.TURN * rate * step
        variable.assign(moved * (norm / _norm(moved)))


class FreeMuon(Muon):
    """For a network without batch norm, whose kernels must find their own size."""

    GAIN, DECAY = 10.0, 0.05

    def _move(
        self, variable: tf.Variable, direction: tf.Tensor, rate: tf.Tensor, start: keras.Variable
    ) -> None:
        variable.assign(variable - self.GAIN * rate * (direction + self.DECAY * variable))


def _norm(x: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(2 * tf.nn.l2_loss(x)) + 1e-12


def orthogonalize(matrix: tf.Tensor) -> tf.Tensor:
    """Brings a matrix's larger singular values near 1, in three Newton-Schulz steps.

    The steps are taken on its Gram matrix, which for a kernel is nine times smaller.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return tf.transpose(orthogonalize(tf.transpose(matrix)))
    matrix /= _norm(matrix)
    gram, identity = tf.matmul(matrix, matrix, transpose_a=True), tf.eye(matrix.shape[1])
    scale = _norm(gram)
    gram, product = gram / scale, identity * tf.math.rsqrt(scale)
    for _ in range(3):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        gram, product = factor @ gram @ factor, product @ factor
    return matrix @ product


class WarmupAndDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises to `peak`, holds it for a share of the run, then falls in a line to nearly 0.

    The first part does not depend on the run's length, which a time limit settles only then.
    """

    def __init__(self, peak: float, steps: keras.Variable | float) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        warmup = tf.minimum(tf.cast(step + 1, tf.float32) / WARMUP_STEPS, 1)
        left = (1 - tf.cast(step, tf.float32) / self.steps) / (1 - HELD_SHARE)
        return self.peak * warmup * tf.clip_by_value(left, 0.01, 1)
