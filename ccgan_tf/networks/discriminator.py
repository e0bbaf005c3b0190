"""The discriminator, which is also the classifier, and a small critic that can judge for it."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks.blocks import Block, Mode, chain, initializer
from ccgan_tf.networks.maps import Maps

SLOPE = 0.2
# VGG-A': each layer's channels as a multiple of the width, and whether pooling follows.
VGG_A = ((1, True), (2, True), (4, False), (4, True), (8, False), (8, True), (8, False), (8, True))


def dense(name: str, rng: np.random.Generator, inputs: int, outputs: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, kernel_initializer=initializer(rng), name=name)
    layer.build((None, inputs))
    return layer


class Discriminator(keras.Model):
    """VGG-A' with a class head and a real/fake head. Images are floats in [-1, 1]."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        image_size: int,
        width: int,
        classes: int,
        pooled_head: bool = False,
        realness_head: bool = False,
    ) -> None:
        super().__init__(name="discriminator")
        self.image_size, self.pooled_head = image_size, pooled_head
        self.trunk, channels = [], 3
        for index, (multiple, pool) in enumerate(VGG_A, 1):
            sizes = channels, multiple * width
            self.trunk.append(Block(f"block{index}", rng, sizes, pool=pool, slope=SLOPE))
            channels = multiple * width
        features = channels if pooled_head else channels * (image_size // 32) ** 2
        self.class_head = dense("class_logits", rng, features, classes)
        self.realness_head = dense("realness", rng, features, 1) if realness_head else None
        self.built = True

    def bind(self, mode: Mode) -> Callable[..., tf.Tensor]:
        """Returns the trunk: images -> float32 features [N, side / 32, side / 32, 8 * width]."""
        blocks = chain(self.trunk, mode)

        def trunk(images: tf.Tensor, share: tf.Tensor | float | None = None) -> tf.Tensor:
            return tf.cast(blocks(Maps(images), share).batch_first(), tf.float32)

        return trunk

    def head_input(self, features: tf.Tensor) -> tf.Tensor:
        if self.pooled_head:
            return tf.reduce_mean(features, [1, 2])
        return tf.reshape(features, [-1, features.shape[1:].num_elements()])

    def class_logits(self, features: tf.Tensor) -> tf.Tensor:
        return self.class_head(self.head_input(features))

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.class_logits(self.bind(Mode(training))(images))

    def stock(self, x: keras.KerasTensor) -> keras.KerasTensor:
        """The class logits, through stock layers that share this model's weights."""
        for block in self.trunk:
            x = block.stock(x)
        gather = keras.layers.GlobalAveragePooling2D if self.pooled_head else keras.layers.Flatten
        return self.class_head(gather(name="features")(x))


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
