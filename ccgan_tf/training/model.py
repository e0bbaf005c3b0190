"""The Keras model, with the one `train_step` that serves every method and both stages."""

import functools
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf import devices
from ccgan_tf.config import Config
from ccgan_tf.networks.blocks import MOMENTUM, Mode
from ccgan_tf.networks.discriminator import Discriminator, PatchCritic
from ccgan_tf.networks.generators import NOISE_SIZE, ContextGenerator, NoiseGenerator
from ccgan_tf.preprocessing import to_floats
from ccgan_tf.training import losses, masks, terms
from ccgan_tf.training.augmentation import Crop, augment
from ccgan_tf.training.draws import Draws
from ccgan_tf.training.methods import METHODS
from ccgan_tf.training.optimizers import FusedAdam, WarmupAndDecay

Batch = dict[str, tf.Tensor]
Logs = dict[str, tf.Tensor]
CONSISTENCY_RAMP_STEPS = 1000


def _pixels(images: tf.Tensor) -> tf.Tensor:
    if images.dtype != tf.uint8:
        raise ValueError(f"CCGAN takes uint8 images from 0 to 255, not {images.dtype.name}.")
    return images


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
            `image_size` and `width`. They default to the paper's values.
    """

    def __init__(self, num_classes: int, multi_label: bool = False, **options: Any) -> None:
        super().__init__(name="ccgan")
        self.config = c = Config(**options)
        c.check_labels(multi_label)
        self.num_classes, self.multi_label = num_classes, multi_label
        self.method = METHODS[c.method]
        self.arithmetic = devices.arithmetic(c.precision)

        def discriminator() -> Discriminator:
            return Discriminator(
                np.random.default_rng([c.seed, 0]),
                image_size=c.image_size,
                width=c.width,
                classes=num_classes,
                pooled_head=c.pooled_head,
                realness_head=self.method.critic == "head",
            )

        self.discriminator = discriminator()
        self.average = discriminator() if c.average_decay else None
        rng = np.random.default_rng([c.seed, 1])
        self.generator = self.critic = None
        if self.method.inpaints:
            self.generator = ContextGenerator(rng, c.image_size, c.width, bool(c.lowres), c.noise)
        elif self.method.generator:
            self.generator = NoiseGenerator(rng, c.image_size, c.width)
        if self.method.critic == "patch":
            self.critic = PatchCritic(rng, width=c.width)
        self.class_mean = self._state("class_mean", np.full(num_classes, 1 / num_classes))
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
        """Sets the discriminator's and the generator's optimizer; by default, the options' Adam."""
        super().compile(optimizer=None, jit_compile=False, **kwargs)
        c = self.config
        if optimizer is None:
            rate = WarmupAndDecay(c.learning_rate, self._progress) if c.decay else c.learning_rate
            optimizer = FusedAdam(rate, c.beta1, epsilon=1e-8, weight_decay=c.weight_decay or None)
            optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
        self.optimizers = {"discriminator": optimizer}
        for name in "generator", "critic":
            if getattr(self, name) is not None:
                self.optimizers[name] = FusedAdam(c.generator_rate, 0.5, epsilon=1e-8)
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
            self.class_mean.assign(0.99 * self.class_mean + 0.01 * terms.global_mean(class_mean))
        if self.average is not None:
            count = tf.cast(step, tf.float32)
            share = 1 - tf.minimum(self.config.average_decay, (1 + count) / (10 + count))
            for mean, new in zip(self.average.weights, self.discriminator.weights, strict=True):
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
        count = batch["labeled"].shape[0]
        if count is None:
            raise ValueError(
                "CCGAN needs batches of one size: pass drop_remainder=True to batch()."
            )
        draws = Draws(self.config.seed, step, count, replica, replicas)
        views = tf.function(self.views, jit_compile=True, autograph=False)
        images = views(batch, draws)
        teacher = self._teach(images["weak"]) if "weak" in images else None

        weights: dict[str, Any] = self.term_weights()
        if teacher is not None:
            weights["consistency"] *= tf.minimum(
                tf.cast(step, tf.float32) / CONSISTENCY_RAMP_STEPS, 1
            )
        logs: Logs = {}

        def objective(own: Iterable[terms.Term]) -> tf.Tensor:
            values = {term.__name__: term(forward) for term in own if term.__name__ in weights}
            logs.update(values)
            # Gradients are summed over replicas.
            return sum(weights[name] * value for name, value in values.items()) / replicas

        with tf.GradientTape(persistent=True) as tape:
            forward = self.forward(images, self._label_rows(batch["labels"]), draws)
            if teacher is not None:
                mean = tf.convert_to_tensor(self.class_mean)
                forward.targets = losses.consistency_targets(teacher, mean, self.multi_label)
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
        return gradients, logs | terms.diagnostics(forward), class_mean

    def views(self, batch: Batch, draws: Draws) -> dict[str, tf.Tensor]:
        """The step's real images and masks: everything random that needs no network."""
        c = self.config
        crop = Crop(c.image_size, c.min_crop, c.shift, c.flip, c.load_size)

        def view(source: str, name: str, strong: bool) -> tf.Tensor:
            images = _pixels(batch[source])
            extents = batch.get(f"{source}_extents", [images.shape[1:3].as_list()] * draws.images)
            return augment(images, extents, draws, name, crop, strong)

        views = {"labeled": view("labeled", "labeled", c.strong_augmentation)}
        if c.uses_unlabeled:
            views["real"] = view("unlabeled", "real", strong=bool(c.consistency_weight))
        if c.consistency_weight:
            views["weak"] = view("unlabeled", "weak", strong=False)
        if self.method.inpaints or c.consistency_weight:
            views["masks"] = masks.draw_masks(c.mask, draws, c.image_size, c.hole_size)
        return views

    def forward(
        self, views: dict[str, tf.Tensor], labels: tf.Tensor, draws: Draws
    ) -> terms.Forward:
        """Makes the fakes, and takes each view through the networks with its own statistics."""
        method, d, mode = self.method, self.discriminator, self.mode(training=True)
        kernels = [v for v in d.trainable_variables if v.name == "kernel"]
        f = terms.Forward(labels, self.multi_label, method.fakes, kernels, dict(views))
        f.masks = views.get("masks")
        if self.generator is not None:
            f.images["generated"] = self.generate(views["real"], f.masks, draws, mode)
        if method.inpaints:
            f.images["inpainted"] = masks.paste(f.images["generated"], views["real"], f.masks)
        judged = ["real", *method.fakes] if method.fakes else []
        classified = ["labeled", *(judged if self.critic is None else [])]
        if self.config.consistency_weight:
            f.student = "inpainted" if method.inpaints else "masked"
            f.images["masked"] = f.masks * views["real"]
            classified.append(f.student)

        trunk = d.bind(mode)
        for view in dict.fromkeys(classified):
            # Only real images reach the stored statistics.
            f.features[view] = trunk(f.images[view], 1 - MOMENTUM if view == "labeled" else None)
            f.class_logits[view] = d.class_logits(self._dropout(f.features[view], draws, view))
        critic = None if self.critic is None else self.critic.bind(mode)
        for view in judged:
            if critic is not None:
                f.realness[view] = critic(f.images[view])
            elif d.realness_head is not None:
                f.realness[view] = d.realness_head(d.head_input(f.features[view]))[:, 0]
            else:
                f.realness[view] = losses.realness_logit(f.class_logits[view])
        return f

    def generate(
        self, images: tf.Tensor, keep: tf.Tensor | None, draws: Draws, mode: Mode
    ) -> tf.Tensor:
        """x_G for float images and their masks. A noise generator looks at neither."""
        assert self.generator is not None
        noise = draws.normal("noise", NOISE_SIZE)
        if not self.method.inpaints:
            return self.generator(noise, mode=mode)
        lowres = masks.shrink(images) if self.config.lowres else None
        return self.generator(keep * images, lowres, noise, mode=mode)

    def mode(self, training: bool) -> Mode:
        dtype = self.arithmetic.dtype if training else "float32"
        return Mode(training, self.arithmetic.winograd, dtype)

    def _teach(self, images: tf.Tensor) -> tf.Tensor:
        features = self.classifier.bind(self.mode(training=True))(images)
        return losses.probabilities(self.classifier.class_logits(features), self.multi_label)

    def _dropout(self, features: tf.Tensor, draws: Draws, view: str) -> tf.Tensor:
        rate = self.config.dropout
        kept = draws.uniform(f"dropout/{view}", 1, 1, features.shape[-1]) >= rate
        return features * tf.cast(kept, tf.float32) / (1 - rate)

    def _label_rows(self, labels: tf.Tensor) -> tf.Tensor:
        if labels.shape.rank == 1:
            return tf.one_hot(tf.cast(labels, tf.int32), self.num_classes)
        return tf.cast(labels, tf.float32)

    def _logits(self, images: tf.Tensor) -> tf.Tensor:
        trunk = self.classifier.bind(self.mode(training=False))
        return self.classifier.class_logits(
            trunk(to_floats(_pixels(images), self.config.image_size))
        )

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return losses.probabilities(self._logits(images), self.multi_label)

    def test_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> Logs:
        logits, labels = self._logits(data[0]), self._label_rows(data[1])
        self.trackers["loss"].update_state(losses.class_loss(logits, labels, self.multi_label))
        self.trackers["accuracy"].update_state(terms.is_right(logits, labels, self.multi_label))
        return {name: tracker.result() for name, tracker in self.trackers.items()}
