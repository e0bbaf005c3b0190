"""The model of the stage in which the residual generator learns on its own to fill holes."""

import functools

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.base import devices
from ccgan_tf.base.internals import PrebuiltModel
from ccgan_tf.config.options import Config
from ccgan_tf.model import losses
from ccgan_tf.model.forward import generate
from ccgan_tf.model.gradients import Logs
from ccgan_tf.model.optimizers import FreeMuon, WarmupAndDecay
from ccgan_tf.model.parts import new_residual_generator
from ccgan_tf.model.views import masks
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.step_views import Batch, draw_fill_views
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.networks.residual import smooth_fill

RATE = 2e-3


class FillModel(PrebuiltModel):
    """It takes `Config.for_filling`, and is compiled from the start."""

    def __init__(self, config: Config) -> None:
        super().__init__(name="filling")
        self.config, self.generator = config, new_residual_generator(config)
        steps = keras.initializers.Constant(np.array(config.steps))
        self.total_steps = self.add_weight((), steps, trainable=False, name="total_steps")
        self.built = True
        self.compile(optimizer=None, jit_compile=False)
        rate = WarmupAndDecay(RATE, self.total_steps)
        optimizer = FreeMuon(rate, 0.9, 0.99, 1e-8, kernels=self.generator.inner_kernels)
        optimizer.build(self.generator.trainable_variables)
        self.optimizers = {"generator": optimizer}

    @property
    def metrics(self) -> list[keras.Metric]:
        return []

    def train_step(self, batch: Batch) -> Logs:
        context, optimizer = tf.distribute.get_replica_context(), self.optimizers["generator"]
        compute = functools.partial(self._gradients, replicas=context.num_replicas_in_sync)
        if devices.arithmetic(self.config.precision).xla:
            compute = tf.function(compute, jit_compile=True, autograph=False)
        step = tf.convert_to_tensor(optimizer.iterations)
        gradients, logs = compute(batch, step, context.replica_id_in_sync_group)
        optimizer.apply(gradients, self.generator.trainable_variables)
        return {name: value[None] for name, value in logs.items()}  # Workers cannot reduce scalars.

    def _gradients(
        self, batch: Batch, step: tf.Tensor, replica: tf.Tensor, replicas: int
    ) -> tuple[list[tf.Tensor], Logs]:
        c = self.config
        draws = Draws(c.seed, step, 0, replica, replicas)
        images, keep = draw_fill_views(c, batch, draws)
        with tf.GradientTape() as tape:
            generated = generate(self.generator, c, images, keep, draws, Mode(True))
            loss = tf.reduce_mean(losses.fill_loss(generated, images, keep)) / replicas
        smooth = smooth_fill(images, keep, masks.shrink(images) if c.lowres else None)
        logs = {
            name: tf.reduce_mean(losses.reconstruction_loss(fill, images, keep))
            for name, fill in {"fill_error": generated, "smooth_fill_error": smooth}.items()
        }
        return tape.gradient(loss, self.generator.trainable_variables), logs
