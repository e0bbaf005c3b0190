"""Takes a run through its stages, with the same loop: the classifier's, then the generator's."""

import keras

from ccgan_tf.base.cluster import this_cluster
from ccgan_tf.config.options import Config
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.model.filling import FillModel
from ccgan_tf.networks import pretrained
from ccgan_tf.networks.residual import ResidualGenerator
from ccgan_tf.run import Run
from ccgan_tf.training import first_head
from ccgan_tf.training.loop import Stage
from ccgan_tf.training.pacing import Allowance


def train_stages(run: Run, dataset: Dataset, allowance: Allowance | None) -> None:
    """Each stage goes on from its newest checkpoint. `allowance` is None without a time limit."""
    config, cluster = run.settings.config, this_cluster()
    with cluster.strategy.scope():
        model = _model(config, dataset, pretrained.of_run(run))
        model.compile()
    if not run.has_checkpoint("train"):
        model.class_shares.assign(dataset.counts() / len(dataset.labeled))
        if config.backbone:
            first_head.start_head(model, dataset)
        model.class_mean.assign(model.class_shares)
    Stage("train", run, model, dataset, allowance).complete()
    rival = model.generator

    if config.finetune_steps:
        cluster.barrier()  # The chief has cleared any checkpoints of an earlier fine-tuning.
        with cluster.strategy.scope():
            model = _for_finetuning(model, dataset)
        Stage("finetune", run, model, dataset, allowance).complete()

    if config.fill_steps:
        own = config.for_filling()
        own = own.changed(batch_size=own.batch_size + -own.batch_size % cluster.replicas)
        with cluster.strategy.scope():
            filling = FillModel(own)
        if isinstance(rival, ResidualGenerator):
            filling.generator.set_weights(rival.get_weights())
        Stage("fill", run, filling, dataset, allowance).complete()


def _model(config: Config, dataset: Dataset, backbone: keras.Model | None = None) -> CCGAN:
    return CCGAN(len(dataset.classes), dataset.multi_label, config=config, backbone=backbone)


def _for_finetuning(trained: CCGAN, dataset: Dataset) -> CCGAN:
    """The trained trunk under a new class head, compiled with the authors' Adagrad."""
    model = _model(trained.config.for_finetuning(), dataset)
    model.classifier.trunk.set_weights(trained.classifier.trunk.get_weights())
    rate = keras.optimizers.schedules.InverseTimeDecay(0.002, decay_steps=1, decay_rate=0.001)
    model.compile(keras.optimizers.Adagrad(rate, initial_accumulator_value=0.0, epsilon=1e-10))
    return model
