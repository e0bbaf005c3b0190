"""The optimizer and its learning-rate schedules."""

from collections.abc import Callable

import keras
import tensorflow as tf

WARMUP_STEPS = 100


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


class WarmupAndDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises to `peak`, holds it for half of the run, then falls in a line to nearly 0.

    The first half does not depend on the run's length, which a time limit settles only then.
    """

    def __init__(self, peak: float, progress: Callable[[tf.Tensor], tf.Tensor]) -> None:
        self.peak, self.progress = peak, progress

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        warmup = tf.minimum(tf.cast(step + 1, tf.float32) / WARMUP_STEPS, 1)
        return self.peak * warmup * tf.clip_by_value(2 - 2 * self.progress(step), 0.01, 1)
