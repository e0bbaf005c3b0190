"""The two stages, training and fine-tuning, as models for the same loop."""

import dataclasses

import keras

from ccgan_tf.config.options import LARGEST_SIZE, SIZE_STEP, Config
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.networks import pretrained
from ccgan_tf.run import Run


def finetune_config(config: Config) -> Config:
    """Labels only, on whole images at the size at which they are read."""
    whole = min(config.load_size // SIZE_STEP * SIZE_STEP, LARGEST_SIZE)
    return config.labels_only().changed(
        image_size=whole if config.trunk == "vgg" else config.image_size,  # The other has one size.
        hole_size=0,
        min_crop=1.0,
        shift=0.0,
        strong_augmentation=False,
        class_weight=1.0,
        average_decay=0.0,
    )


def build(run: Run, stage: str, averaged: bool = True) -> CCGAN:
    """The stage's model, before training. Without `averaged`, it has one copy of the classifier."""
    settings = run.settings()
    config = finetune_config(settings.config) if stage == "finetune" else settings.config
    options = dataclasses.asdict(config if averaged else config.changed(average_decay=0))
    if config.backbone:
        options["backbone"] = pretrained.read_file(run.backbone)
    return CCGAN(len(settings.classes), settings.multi_label, **options)


def start_finetuning(model: CCGAN, trained: CCGAN) -> None:
    """Copies the trunk, leaves the class head new, and compiles with the authors' Adagrad."""
    model.classifier.trunk.set_weights(trained.classifier.trunk.get_weights())
    rate = keras.optimizers.schedules.InverseTimeDecay(0.002, decay_steps=1, decay_rate=0.001)
    model.compile(keras.optimizers.Adagrad(rate, initial_accumulator_value=0.0, epsilon=1e-10))
