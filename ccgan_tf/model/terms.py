"""Loss terms: each turns the record of a forward pass into one scalar for one network."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from ccgan_tf.model import losses


@dataclasses.dataclass
class Forward:
    """What one forward pass made. The dictionaries are keyed by view."""

    labels: tf.Tensor
    multi_label: bool
    fakes: tuple[str, ...]
    kernels: list[tf.Tensor]
    images: dict[str, tf.Tensor]
    features: dict[str, tf.Tensor] = dataclasses.field(default_factory=dict)
    class_logits: dict[str, tf.Tensor] = dataclasses.field(default_factory=dict)
    realness: dict[str, tf.Tensor] = dataclasses.field(default_factory=dict)
    masks: tf.Tensor | None = None
    targets: tf.Tensor | None = None  # What the "student" view should be classified as.


def global_mean(x: tf.Tensor) -> tf.Tensor:
    """The mean of `x` over all replicas. Its gradient is this replica's own."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return x
    return x + tf.stop_gradient(context.all_reduce("MEAN", x) - x)


def classification(f: Forward) -> tf.Tensor:
    return tf.reduce_mean(losses.class_loss(f.class_logits["labeled"], f.labels, f.multi_label))


def real_fake(f: Forward) -> tf.Tensor:
    fakes = sum(losses.fake_loss(f.realness[view]) for view in f.fakes)
    return tf.reduce_mean(losses.real_loss(f.realness["real"]) + fakes)


def consistency(f: Forward) -> tf.Tensor:
    return tf.reduce_mean(losses.class_loss(f.class_logits["student"], f.targets, f.multi_label))


def l2_penalty(f: Forward) -> tf.Tensor:
    return tf.add_n([tf.nn.l2_loss(kernel) for kernel in f.kernels])


def non_saturating(f: Forward) -> tf.Tensor:
    return tf.reduce_mean(sum(losses.real_loss(f.realness[view]) for view in f.fakes))


def feature_matching(f: Forward) -> tf.Tensor:
    real, *fakes = (
        global_mean(tf.reduce_mean(f.features[view], [0, 1, 2])) for view in ("real", *f.fakes)
    )
    return sum(losses.feature_matching_loss(real, fake) for fake in fakes)


def reconstruction(f: Forward) -> tf.Tensor:
    error = losses.reconstruction_loss(f.images["generated"], f.images["real"], f.masks)
    return tf.reduce_mean(error)


Term = Callable[[Forward], tf.Tensor]
DISCRIMINATOR_TERMS: tuple[Term, ...] = classification, real_fake, consistency, l2_penalty
GENERATOR_TERMS: tuple[Term, ...] = non_saturating, feature_matching, reconstruction


def is_right(logits: tf.Tensor, labels: tf.Tensor, multi_label: bool) -> tf.Tensor:
    """1 for each image whose label is right, or all of whose labels are; else 0."""
    if multi_label:
        right = tf.reduce_all(((logits > 0) == (labels > 0)) | (labels < 0), -1)
    else:
        right = tf.argmax(logits, -1) == tf.argmax(labels, -1)
    return tf.cast(right, tf.float32)


def diagnostics(f: Forward) -> dict[str, tf.Tensor]:
    """Figures that are logged beside the losses and never trained on."""
    right = is_right(f.class_logits["labeled"], f.labels, f.multi_label)
    logs = {"train_accuracy": tf.reduce_mean(right)}
    if f.fakes:
        logs["real_score"] = tf.reduce_mean(tf.sigmoid(f.realness["real"]))
        logs["fake_score"] = tf.reduce_mean(tf.sigmoid(f.realness[f.fakes[0]]))
        logs["variety"] = variety(f)
    return logs


def variety(f: Forward) -> tf.Tensor:
    """How much neighbours in the batch differ where both are generated, against real images."""
    shared = 1.0
    if f.masks is not None and "inpainted" in f.images:
        # Holes that do not overlap at all still count a little.
        shared = (1 - f.masks[:8]) * (1.01 - tf.roll(f.masks[:8], 1, 0))
    fake, real = (
        tf.reduce_mean(shared * tf.abs(x - tf.roll(x, 1, 0)))
        for x in (f.images["generated"][:8], f.images["real"][:8])
    )
    return (fake + 1e-6) / (real + 1e-6)
