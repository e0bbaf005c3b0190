"""The discriminator, which is also the classifier, and a small critic that can judge for it."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks.backbone import Backbone
from ccgan_tf.networks.blocks import Block, Mode, chain, dense, named_weights
from ccgan_tf.networks.maps import Maps
from ccgan_tf.networks.trunks import SLOPE, BlockTrunk


class Discriminator(keras.Model):
    """A trunk with a class head and a real/fake head. Images are floats in [-1, 1].

    A mirror head, used only in training, adds to the logits of mirrored views. It starts at 0,
    where a mirror image has the same class, and grows if the labels say otherwise.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        trunk: BlockTrunk | Backbone,
        *,
        classes: int,
        pooled_head: bool = False,
        mirror_head: bool = False,
        realness_head: bool = False,
    ) -> None:
        super().__init__(name="discriminator")
        self.trunk, self.pooled_head = trunk, pooled_head
        features = trunk.map_shape[-1] if pooled_head else math.prod(trunk.map_shape)
        self.class_head = dense("class_logits", rng, features, classes)
        self.realness_head = dense("realness", rng, features, 1) if realness_head else None
        self.mirror_head = None
        if mirror_head:
            self.mirror_head = keras.layers.Dense(
                classes, kernel_initializer="zeros", name="mirror"
            )
            self.mirror_head.build((None, features))
        self.built = True

    def head_input(self, features: tf.Tensor) -> tf.Tensor:
        if self.pooled_head:
            return tf.reduce_mean(features, [1, 2])
        return tf.reshape(features, [-1, features.shape[1:].num_elements()])

    def class_logits(self, features: tf.Tensor, mirrored: tf.Tensor | None = None) -> tf.Tensor:
        """Logits [N, K]. Those of images that are `mirrored` [N, 1] are for the original."""
        x = self.head_input(features)
        if self.mirror_head is None or mirrored is None:
            return self.class_head(x)
        return self.class_head(x) + tf.where(mirrored, self.mirror_head(x), 0.0)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        """Class logits [N, K], by the stored statistics. uint8 images run from 0 to 255."""
        if images.dtype == tf.uint8:
            images = tf.cast(images, tf.float32) / 127.5 - 1
        return self.class_logits(self.trunk.bind(Mode(batch_statistics=False))(images))

    def named_weights(self) -> dict[str, keras.Variable]:
        named = self.trunk.named_weights()
        for head in self.class_head, self.realness_head, self.mirror_head:
            named |= {} if head is None else named_weights(head)
        return named

    def as_layers(self, pixels: keras.KerasTensor) -> keras.KerasTensor:
        """The class logits of pixel values from 0 to 255, through layers that share the weights."""
        gather = keras.layers.GlobalAveragePooling2D if self.pooled_head else keras.layers.Flatten
        return self.class_head(gather(name="features")(self.trunk.as_layers(pixels)))


class PatchCritic(keras.Model):
    """Judges patches as real or fake (Isola et al., 2017), apart from the classifier's trunk."""

    def __init__(self, rng: np.random.Generator, *, width: int) -> None:
        super().__init__(name="critic")
        sizes = (3, width), (width, 2 * width), (2 * width, 4 * width)
        self.blocks = [
            Block(f"critic{index}", rng, channels, stride=2, slope=SLOPE)
            for index, channels in enumerate(sizes, 1)
        ]
        self.head = dense("patch_realness", rng, 4 * width, 1)
        self.built = True

    def bind(self, mode: Mode) -> Callable[[tf.Tensor], tf.Tensor]:
        """Returns images -> logits [N, side / 8, side / 8]."""
        blocks = chain(self.blocks, mode)

        def judge(images: tf.Tensor) -> tf.Tensor:
            features = blocks(Maps(images), None).batch_first()
            return self.head(tf.cast(features, tf.float32))[..., 0]

        return judge
