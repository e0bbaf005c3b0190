"""One step's gradients: views -> forward pass -> loss terms -> a gradient for each network."""

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config
from ccgan_tf.model import losses, terms
from ccgan_tf.model.forward import forward, teach
from ccgan_tf.model.parts import Parts
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.step_views import Batch, draw_views

Logs = dict[str, tf.Tensor]


class Gradients(NamedTuple):
    by_network: dict[str, list[tf.Tensor]]
    logs: Logs
    teacher_mean: tf.Tensor | None  # The batch's mean of the teacher's probabilities.


def term_weights(c: Config) -> dict[str, float]:
    """The terms that are in the objective, by their names in `terms.py`."""
    weights = {
        "classification": c.class_weight,
        **dict(METHODS[c.method].terms),
        "consistency": c.consistency_weight,
        "reconstruction": c.reconstruction_weight,
        "l2_penalty": c.l2_penalty,
    }
    return {name: w for name, w in weights.items() if w or name == "classification"}


def compute(
    model: Parts, batch: Batch, step: tf.Tensor, replica: tf.Tensor | int = 0, replicas: int = 1
) -> Gradients:
    c = model.config
    draws = Draws(c.seed, step, 0, replica, replicas)
    views = draw_views(c, batch, draws)
    teacher = teach(model, views["weak"], views["weak/mirrored"]) if "weak" in views else None

    weights: dict[str, tf.Tensor | float] = dict(term_weights(c))
    if teacher is not None:
        weights["consistency"] *= tf.minimum(tf.cast(step + 1, tf.float32) / c.consistency_ramp, 1)
    logs: Logs = {}

    def objective(own: Iterable[terms.Term]) -> tf.Tensor:
        values = {term.__name__: term(record) for term in own if term.__name__ in weights}
        logs.update(values)
        # Gradients are summed over replicas.
        return sum(weights[name] * value for name, value in values.items()) / replicas

    with tf.GradientTape(persistent=True) as tape:
        record = forward(model, views, losses.label_rows(batch["labels"], model.num_classes), draws)
        if teacher is not None:
            record.targets = losses.consistency_targets(
                teacher, model.class_mean, model.class_shares, model.multi_label
            )
        judges, generator = objective(terms.DISCRIMINATOR_TERMS), objective(terms.GENERATOR_TERMS)
    variables = {name: network.trainable_variables for name, network in model.learners().items()}
    generator_variables = variables.pop("generator", None)
    gradients = dict(tape.gradient(judges, variables))
    if generator_variables:
        gradients["generator"] = tape.gradient(generator, generator_variables)
    teacher_mean = None if teacher is None else tf.reduce_mean(teacher, 0)
    return Gradients(gradients, logs | terms.diagnostics(record), teacher_mean)
