"""The forward pass of a training step: from views to the record that the loss terms read."""

import tensorflow as tf

from ccgan_tf.config.options import Config
from ccgan_tf.model import answers, losses
from ccgan_tf.model.parts import Generator, Parts
from ccgan_tf.model.terms import Forward
from ccgan_tf.model.views import masks
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.step_views import with_every
from ccgan_tf.networks.blocks import MOMENTUM, Mode
from ccgan_tf.networks.generators import NOISE_SIZE, NoiseGenerator


def forward(model: Parts, views: dict[str, tf.Tensor], labels: tf.Tensor, draws: Draws) -> Forward:
    """Makes the fakes, and takes the views through the networks."""
    c, method, d, mode = model.config, model.method, model.discriminator, model.mode(training=True)
    kernels = [v for v in d.trainable_variables if v.name == "kernel"]
    f = Forward(labels, model.multi_label, method.fakes, kernels, dict(views))
    f.masks = views.get("masks")
    if model.generator is not None:
        f.images["generated"] = generate(model.generator, c, views["real"], f.masks, draws, mode)
    if method.inpaints:
        f.images["inpainted"] = masks.paste(f.images["generated"], views["real"], f.masks)
    judged = ["real", *method.fakes] if method.fakes else []
    # Each pass through the trunk has its own batch statistics.
    passes = [["labeled"], *([view] for view in judged if model.critic is None)]
    if c.consistency_weight:
        holed = f.images["inpainted"] if method.inpaints else f.masks * views["real"]
        f.images["student"] = with_every(views["unlabeled"], c.hole_every, holed)
        # Normalized apart, a pool with other classes than the labels would look like them.
        passes[0].append("student")

    mirrored = {"labeled": views["labeled/mirrored"], "student": views.get("unlabeled/mirrored")}
    trunk = d.trunk.bind(mode)
    for names in passes:
        batches = [f.images[view] for view in names]
        joined = trunk(tf.concat(batches, 0), 1 - MOMENTUM if "labeled" in names else None)
        parts = tf.split(joined, [batch.shape[0] for batch in batches])
        for view, features in zip(names, parts, strict=True):
            f.features[view] = features
            kept = _dropout(features, c.dropout, draws, view)
            f.class_logits[view] = d.class_logits(kept, mirrored.get(view))
    if c.consistency_weight:
        f.class_logits["student"] += _pool_offset(model)

    critic = None if model.critic is None else model.critic.bind(mode)
    for view in judged:
        if critic is not None:
            f.realness[view] = critic(f.images[view])
        elif d.realness_head is not None:
            f.realness[view] = d.realness_head(d.head_input(f.features[view]))[:, 0]
        else:
            f.realness[view] = losses.realness_logit(f.class_logits[view])
    return f


def generate(
    generator: Generator, c: Config, images: tf.Tensor, keep: tf.Tensor, draws: Draws, mode: Mode
) -> tf.Tensor:
    """x_G for float images and their masks. A noise generator looks at neither."""
    noise = draws.of(images.shape[0]).normal("noise", NOISE_SIZE)
    if isinstance(generator, NoiseGenerator):
        return generator(noise, mode=mode)
    return generator(images, keep, masks.shrink(images) if c.lowres else None, noise, mode=mode)


def teach(model: Parts, images: tf.Tensor, mirrored: tf.Tensor | None = None) -> tf.Tensor:
    """The served classifier's probabilities for images from the pool."""
    trunk = model.classifier.trunk.bind(model.mode(training=True)._replace(batch_statistics=False))
    logits = model.classifier.class_logits(trunk(images), mirrored) + _pool_offset(model)
    return answers.probabilities(logits, model.multi_label)


def _pool_offset(model: Parts) -> tf.Tensor | float:
    """Turns logits for equally likely classes into logits for the pool (Menon et al., 2021)."""
    if model.multi_label or not model.config.balance:
        return 0.0
    return tf.math.log(model.class_shares * model.num_classes + 1e-6)


def _dropout(features: tf.Tensor, rate: float, draws: Draws, view: str) -> tf.Tensor:
    count, *_, channels = features.shape
    kept = draws.of(count).uniform(f"dropout/{view}", 1, 1, channels) >= rate
    return features * tf.cast(kept, tf.float32) / (1 - rate)
