"""The Keras model, with the one `train_step` that serves every method and both stages."""

import functools
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.base import devices
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config
from ccgan_tf.data.preprocessing import to_floats
from ccgan_tf.model import losses, terms
from ccgan_tf.model.forward import forward, teach
from ccgan_tf.model.optimizers import FusedAdam, Muon, WarmupAndDecay
from ccgan_tf.model.views import masks
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.step_views import Batch, checked_pixels, draw_views
from ccgan_tf.networks import pretrained
from ccgan_tf.networks.backbone import Backbone
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.networks.discriminator import Discriminator, PatchCritic
from ccgan_tf.networks.generators import NOISE_SIZE, ContextGenerator, NoiseGenerator
from ccgan_tf.networks.trunks import BlockTrunk

Logs = dict[str, tf.Tensor]


class CCGAN(keras.Model):
    """A classifier and, for most methods, the generator that it trains against.

    `fit` takes a `tf.data.Dataset` of dictionaries with batches of one fixed size:
    `labeled` and `unlabeled`, uint8 [N, H, W, 3], and `labels`, integers [N] or 0/1 rows [N, K].
    Images of different shapes are padded at the bottom and right, with their (height, width) in
    `labeled_extents` and `unlabeled_extents`. Calling the model maps uint8 images to
    probabilities, and `evaluate` takes (images, labels).

    Args:
        num_classes: K.
        multi_label: Whether an image may have several classes.
        **options: Flags of `ccgan train` that concern networks and losses, such as `method`,
            `image_size` and `width`. They default to the paper's values. `backbone` may also be
            a Keras model from pixel values of 0 to 255 to a feature map, which is copied.
    """

    def __init__(self, num_classes: int, multi_label: bool = False, **options: Any) -> None:
        super().__init__(name="ccgan")
        backbone = options.get("backbone")
        if isinstance(backbone, keras.Model):
            options["backbone"] = backbone.name
        self.config = c = Config(**options)
        if isinstance(backbone, keras.Model):
            backbone = pretrained.as_trunk(backbone, backbone.name)
        elif c.backbone:
            backbone = pretrained.load(c.backbone)
        c.check_labels(multi_label)
        self.num_classes, self.multi_label = num_classes, multi_label
        self.method = METHODS[c.method]
        self.arithmetic = devices.arithmetic(c.precision)

        def discriminator() -> Discriminator:
            rng = np.random.default_rng([c.seed, 0])
            trunk: Backbone | BlockTrunk
            if c.backbone:
                trunk = Backbone(backbone, c.image_size, c.frozen_share)
            else:
                trunk = BlockTrunk(rng, c.trunk, c.image_size, c.width)
            return Discriminator(
                rng,
                trunk,
                classes=num_classes,
                pooled_head=c.pooled_head,
                realness_head=self.method.critic == "head",
            )

        self.discriminator = discriminator()
        self.average = discriminator() if c.average_decay else None
        rng = np.random.default_rng([c.seed, 1])
        self.generator = self.critic = None
        if self.method.inpaints:
            self.generator = ContextGenerator(
                rng, c.image_size, c.width, bool(c.lowres), c.noise, c.unet
            )
        elif self.method.generator:
            self.generator = NoiseGenerator(rng, c.image_size, c.width)
        if self.method.critic == "patch":
            self.critic = PatchCritic(rng, width=c.width)
        self.class_mean = self._state("class_mean", np.full(num_classes, 1 / num_classes))
        self.class_shares = self._state("class_shares", np.full(num_classes, 1 / num_classes))
        self.total_steps = self._state("total_steps", np.array(c.steps))
        self.optimizers: dict[str, keras.Optimizer] = {}
        self.trackers = {name: keras.metrics.Mean(name=name) for name in ("loss", "accuracy")}
        self.built = True

    def _state(self, name: str, value: np.ndarray) -> keras.Variable:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(value.shape, initializer, trainable=False, name=name)

    @property
    def classifier(self) -> Discriminator:
        """The network that is scored and served: the average of the weights, if one is kept."""
        return self.discriminator if self.average is None else self.average

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.trackers.values())

    def compile(
        self,
        optimizer: keras.Optimizer | None = None,
        generator_optimizer: keras.Optimizer | None = None,
        **kwargs: Any,
    ) -> None:
        """Sets the discriminator's and the generator's optimizer; by default, the options' own."""
        super().compile(optimizer=None, jit_compile=False, **kwargs)
        c = self.config

        def rate(peak: float) -> WarmupAndDecay | float:
            return WarmupAndDecay(peak, self._progress) if c.decay else peak

        if optimizer is None:
            kernels = [
                v for v in self.discriminator.trunk.trainable_variables if v.name == "kernel"
            ]
            muon = functools.partial(Muon, kernels=kernels, tether=c.tether)
            optimizer = (muon if c.muon else FusedAdam)(
                rate(c.learning_rate), c.beta1, epsilon=1e-8
            )
        self.optimizers = {"discriminator": optimizer}
        for name in "generator", "critic":
            if getattr(self, name) is not None:
                self.optimizers[name] = FusedAdam(rate(c.generator_rate), 0.5, epsilon=1e-8)
        if generator_optimizer is not None and self.generator is not None:
            self.optimizers["generator"] = generator_optimizer
        with self.distribute_strategy.scope():
            for name, each in self.optimizers.items():
                each.build(getattr(self, name).trainable_variables)

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        """All is built. Keras would average a batch over the workers here, which fails."""

    def _progress(self, step: tf.Tensor) -> tf.Tensor:
        return tf.cast(step, tf.float32) / self.total_steps

    def train_step(self, batch: Batch) -> Logs:
        context = tf.distribute.get_replica_context()
        replicas = context.num_replicas_in_sync
        step = tf.convert_to_tensor(self.optimizers["discriminator"].iterations)
        gradients_of = functools.partial(self.gradients, replicas=replicas)
        # Feature matching exchanges means in mid-pass, which a compiled function cannot do.
        if self.arithmetic.xla and (replicas == 1 or "feature_matching" not in self.term_weights()):
            gradients_of = tf.function(gradients_of, jit_compile=True, autograph=False)
        gradients, logs, class_mean = gradients_of(batch, step, context.replica_id_in_sync_group)

        for name, optimizer in self.optimizers.items():
            optimizer.apply(gradients[name], getattr(self, name).trainable_variables)
        if class_mean is not None:
            self.class_mean.assign(0.98 * self.class_mean + 0.02 * terms.global_mean(class_mean))
        if self.average is not None:
            count = tf.cast(step, tf.float32)
            share = 1 - tf.minimum(self.config.average_decay, (1 + count) / (10 + count))
            for mean, new in zip(self.average.weights, self.discriminator.weights, strict=True):
                if new.trainable or not self.config.backbone:  # The rest of a backbone is fixed.
                    mean.assign_sub(share * (mean - new))
        return {name: value[None] for name, value in logs.items()}  # Workers cannot reduce scalars.

    def term_weights(self) -> dict[str, float]:
        c = self.config
        weights = {
            "classification": c.class_weight,
            **dict(self.method.terms),
            "consistency": c.consistency_weight,
            "reconstruction": c.reconstruction_weight,
            "l2_penalty": c.l2_penalty,
        }
        return {name: w for name, w in weights.items() if w or name == "classification"}

    def gradients(
        self, batch: Batch, step: tf.Tensor, replica: tf.Tensor | int = 0, replicas: int = 1
    ) -> tuple[dict[str, list[tf.Tensor]], Logs, tf.Tensor | None]:
        """Every network's gradients, from one forward pass; the logs; the teacher's class mean."""
        draws = Draws(self.config.seed, step, 0, replica, replicas)
        images = draw_views(self.config, batch, draws)
        teacher = teach(self, images["weak"]) if "weak" in images else None

        weights: dict[str, Any] = self.term_weights()
        if teacher is not None:
            ramp = tf.cast(step + 1, tf.float32) / self.config.consistency_ramp
            weights["consistency"] *= tf.minimum(ramp, 1)
        logs: Logs = {}

        def objective(own: Iterable[terms.Term]) -> tf.Tensor:
            values = {term.__name__: term(record) for term in own if term.__name__ in weights}
            logs.update(values)
            # Gradients are summed over replicas.
            return sum(weights[name] * value for name, value in values.items()) / replicas

        with tf.GradientTape(persistent=True) as tape:
            record = forward(self, images, self.label_rows(batch["labels"]), draws)
            if teacher is not None:
                record.targets = losses.consistency_targets(
                    teacher, self.class_mean, self.class_shares, self.multi_label
                )
            judges, generator = (
                objective(terms.DISCRIMINATOR_TERMS),
                objective(terms.GENERATOR_TERMS),
            )
        variables = {name: getattr(self, name).trainable_variables for name in self.optimizers}
        generator_variables = variables.pop("generator", None)
        gradients = dict(tape.gradient(judges, variables))
        if generator_variables:
            gradients["generator"] = tape.gradient(generator, generator_variables)
        class_mean = None if teacher is None else tf.reduce_mean(teacher, 0)
        return gradients, logs | terms.diagnostics(record), class_mean

    def generate(
        self, images: tf.Tensor, keep: tf.Tensor | None, draws: Draws, mode: Mode
    ) -> tf.Tensor:
        """x_G for float images and their masks. A noise generator looks at neither."""
        assert self.generator is not None
        noise = draws.of(images.shape[0]).normal("noise", NOISE_SIZE)
        if not self.method.inpaints:
            return self.generator(noise, mode=mode)
        lowres = masks.shrink(images) if self.config.lowres else None
        return self.generator(images, keep, lowres, noise, mode=mode)

    def mode(self, training: bool) -> Mode:
        dtype = self.arithmetic.dtype if training else "float32"
        return Mode(training, self.arithmetic.winograd, dtype)

    def label_rows(self, labels: tf.Tensor) -> tf.Tensor:
        if labels.shape.rank == 1:
            return tf.one_hot(tf.cast(labels, tf.int32), self.num_classes)
        return tf.cast(labels, tf.float32)

    def _logits(self, images: tf.Tensor) -> tf.Tensor:
        trunk = self.classifier.trunk.bind(self.mode(training=False))
        return self.classifier.class_logits(
            trunk(to_floats(checked_pixels(images), self.config.image_size))
        )

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return losses.probabilities(self._logits(images), self.multi_label)

    def test_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> Logs:
        logits, labels = self._logits(data[0]), self.label_rows(data[1])
        self.trackers["loss"].update_state(losses.class_loss(logits, labels, self.multi_label))
        self.trackers["accuracy"].update_state(terms.is_right(logits, labels, self.multi_label))
        return {name: tracker.result() for name, tracker in self.trackers.items()}
