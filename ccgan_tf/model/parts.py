"""The networks that a run's options describe, and the state that they share in training."""

import keras
import numpy as np

from ccgan_tf.base import devices
from ccgan_tf.base.internals import PrebuiltModel
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config
from ccgan_tf.networks.backbone import Backbone
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.networks.discriminator import Discriminator, PatchCritic
from ccgan_tf.networks.generators import ContextGenerator, NoiseGenerator
from ccgan_tf.networks.residual import ResidualGenerator
from ccgan_tf.networks.trunks import BlockTrunk

Generator = ContextGenerator | ResidualGenerator | NoiseGenerator


class Parts(PrebuiltModel):
    """What a forward pass reads. `CCGAN` adds the Keras interface to it.

    Attributes:
        average: A moving average of `discriminator`, if one is kept.
        class_mean: The running mean of the teacher's probabilities.
        class_shares: The share of the pool that each class is expected to have.
    """

    def __init__(
        self, config: Config, num_classes: int, multi_label: bool, backbone: keras.Model | None
    ) -> None:
        super().__init__(name="ccgan")
        config.check_labels(multi_label)
        self.config, self.num_classes, self.multi_label = config, num_classes, multi_label
        self.method = METHODS[config.method]
        self.arithmetic = devices.arithmetic(config.precision)
        self.discriminator = new_discriminator(config, num_classes, backbone)
        self.average = None
        if config.average_decay:
            self.average = new_discriminator(config, num_classes, backbone)
        self.generator, self.critic = new_generator_and_critic(config)
        self.class_mean = self.add_state("class_mean", np.full(num_classes, 1 / num_classes))
        self.class_shares = self.add_state("class_shares", np.full(num_classes, 1 / num_classes))

    def add_state(self, name: str, value: np.ndarray) -> keras.Variable:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(value.shape, initializer, trainable=False, name=name)

    @property
    def classifier(self) -> Discriminator:
        """The network that is scored and served: the average of the weights, if one is kept."""
        return self.discriminator if self.average is None else self.average

    def learners(self) -> dict[str, keras.Model]:
        """The networks that have an optimizer each."""
        networks = {name: getattr(self, name) for name in ("discriminator", "generator", "critic")}
        return {name: network for name, network in networks.items() if network is not None}

    def mode(self, training: bool) -> Mode:
        dtype = self.arithmetic.dtype if training else "float32"
        return Mode(training, self.arithmetic.winograd, dtype)


def new_discriminator(c: Config, classes: int, backbone: keras.Model | None) -> Discriminator:
    rng = np.random.default_rng([c.seed, 0])
    return Discriminator(
        rng,
        BlockTrunk(rng, c.trunk, c.image_size, c.width)
        if backbone is None
        else Backbone(backbone, c.image_size, c.frozen_share),
        classes=classes,
        pooled_head=c.pooled_head,
        mirror_head=c.mirror_head and c.flip,
        realness_head=METHODS[c.method].critic == "head",
    )


def new_generator_and_critic(c: Config) -> tuple[Generator | None, PatchCritic | None]:
    """Each is None if the method has none."""
    method, rng = METHODS[c.method], np.random.default_rng([c.seed, 1])
    generator: Generator | None = None
    if method.inpaints and c.generator == "residual":
        generator = new_residual_generator(c)
    elif method.inpaints:
        generator = ContextGenerator(rng, c.image_size, c.width, bool(c.lowres), c.noise, c.unet)
    elif method.generator:
        generator = NoiseGenerator(rng, c.image_size, c.width)
    return generator, PatchCritic(rng, width=c.width) if method.critic == "patch" else None


def new_residual_generator(c: Config) -> ResidualGenerator:
    rng = np.random.default_rng([c.seed, 3])
    return ResidualGenerator(rng, c.generator_width or c.width, bool(c.lowres))
