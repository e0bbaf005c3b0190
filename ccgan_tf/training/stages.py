"""The two stages, training and fine-tuning, as models for the same loop."""

import dataclasses

import keras

from ccgan_tf.config import LARGEST_SIZE, SIZE_STEP, Config
from ccgan_tf.run import Settings
from ccgan_tf.training import state
from ccgan_tf.training.model import CCGAN


def finetune_config(config: Config) -> Config:
    """Labels only, on whole images at the size at which they are read."""
    return config.changed(
        method="supervised",
        image_size=min(config.load_size // SIZE_STEP * SIZE_STEP, LARGEST_SIZE),
        min_crop=1.0,
        shift=0.0,
        strong_augmentation=False,
        hole_size=0,
        lowres=0,
        noise=False,
        class_weight=1.0,
        consistency_weight=0.0,
        reconstruction_weight=0.0,
        average_decay=0.0,
    )


def build(settings: Settings, stage: str, **changes: float) -> CCGAN:
    config = finetune_config(settings.config) if stage == "finetune" else settings.config
    return CCGAN(
        len(settings.classes), settings.multi_label, **dataclasses.asdict(config) | changes
    )


def start_finetuning(model: CCGAN, trained: CCGAN) -> None:
    """Copies the trunk, leaves the class head new, and compiles with the authors' Adagrad."""
    state.restore(model, state.snapshot(trained), "classifier/block")
    rate = keras.optimizers.schedules.InverseTimeDecay(0.002, decay_steps=1, decay_rate=0.001)
    model.compile(keras.optimizers.Adagrad(rate, initial_accumulator_value=0.0, epsilon=1e-10))
