"""The optimizers and their learning-rate schedule."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from ccgan_tf.training.pacing import HELD_SHARE

WARMUP_STEPS = 50


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with each variable updated by one kernel in place of a dozen."""

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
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
        self._kernel_keys, self._tether = {self._var_key(v) for v in kernels}, tether

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        for variable, slot in zip(variables, self._velocities, strict=True):
            if self._tether and self._var_key(variable) in self._kernel_keys:
                slot.assign(variable)  # A kernel has no velocity, so that slot keeps its start.

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        if self._var_key(variable) not in self._kernel_keys:
            super().update_step(gradient, variable, learning_rate)
            return
        index = self._get_variable_index(variable)
        momentum = self.beta_1 * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        matrix = tf.reshape(gradient + self.beta_1 * momentum, [-1, variable.shape[-1]])
        norm = _norm(variable)
        step = tf.reshape(orthogonalize(matrix), variable.shape) * (norm / min(matrix.shape) ** 0.5)
        if self._tether:
            step += self._tether * (variable - self._velocities[index])
        moved = variable - self.TURN * learning_rate * step
        variable.assign(moved * (norm / _norm(moved)))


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

    def __init__(self, peak: float, progress: Callable[[tf.Tensor], tf.Tensor]) -> None:
        self.peak, self.progress = peak, progress

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        warmup = tf.minimum(tf.cast(step + 1, tf.float32) / WARMUP_STEPS, 1)
        left = (1 - self.progress(step)) / (1 - HELD_SHARE)
        return self.peak * warmup * tf.clip_by_value(left, 0.01, 1)
