"""The CC-GAN step in stock Keras and in PyTorch, as an experienced user of each would write it.

The generator runs once. The discriminator is updated on a labeled, a real and the fake batches,
then the generator through the updated discriminator. Batches are ready in memory.
"""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CLASSES = 10
TRUNK = (1, "pool", 2, "pool", 4, 4, "pool", 8, 8, "pool", 8, 8, "pool")


class Case(NamedTuple):
    method: str
    image_size: int
    width: int
    batch_size: int
    lowres: int = 0

    @property
    def encoder(self) -> list[int]:
        return [self.width * m for m in (1, 2, 4, 8, 8)[: 4 + (self.image_size >= 128)]]


def images_per_second(library: str, case: Case, steps: int) -> float:
    rng, side = np.random.default_rng(0), case.image_size
    real, labeled = rng.uniform(-1, 1, (2, case.batch_size, side, side, 3)).astype(np.float32)
    keep = np.ones((case.batch_size, side, side, 1), np.float32)
    keep[:, : side // 2, : side // 2] = 0
    labels = rng.integers(CLASSES, size=case.batch_size)
    step = {"keras": _keras, "torch": _torch}[library](case, real, labeled, keep, labels)
    ends = []
    for _ in range(steps + 2):
        if not np.isfinite(step()):
            raise ArithmeticError("The peer diverged.")
        ends.append(time.perf_counter())
    return case.batch_size / statistics.median(np.diff(ends[1:]).tolist())


def _keras(case: Case, *arrays: np.ndarray) -> Callable[[], float]:
    import keras
    import tensorflow as tf
    from keras import layers

    def normalized(x: Any, convolution: Any, slope: float = 0) -> Any:
        return layers.ReLU(negative_slope=slope)(layers.BatchNormalization()(convolution(x)))

    shape = case.image_size, case.image_size, 3
    masked, whole = keras.Input(shape), keras.Input(shape)
    x = masked
    for index, channels in enumerate(case.encoder):
        x = normalized(x, layers.Conv2D(channels, 4, 2, "same", use_bias=False))
        if case.lowres and index == 1:
            x = layers.Concatenate()([x, layers.AveragePooling2D(4)(whole)])
    for channels in case.encoder[-2::-1]:
        x = normalized(x, layers.Conv2DTranspose(channels, 4, 2, "same", use_bias=False))
    x = layers.Conv2DTranspose(3, 4, 2, "same", activation="tanh")(x)
    generator = keras.Model([masked, whole] if case.lowres else masked, x)
    x = whole
    for item in TRUNK:
        if item == "pool":
            x = layers.MaxPool2D()(x)
        else:
            x = normalized(
                x, layers.Conv2D(int(item) * case.width, 3, 1, "same", use_bias=False), 0.2
            )
    discriminator = keras.Model(whole, layers.Dense(CLASSES + 1)(layers.Flatten()(x)))
    optimizers = {net: keras.optimizers.Adam(2e-4, 0.5) for net in (generator, discriminator)}

    def update(network: Any, tape: Any, loss: Any) -> None:
        weights = network.trainable_variables
        optimizers[network].apply(tape.gradient(loss, weights), weights)

    def judged(images: Any, sign: int) -> Any:
        return tf.reduce_mean(tf.nn.softplus(sign * discriminator(images, training=True)[:, -1]))

    def step(real: Any, labeled: Any, keep: Any, labels: Any) -> Any:
        with tf.GradientTape() as outer:
            made = generator([keep * real, real] if case.lowres else keep * real, training=True)
            fakes = [keep * real + (1 - keep) * made] + [made] * (case.method == "ccgan2")
            with outer.stop_recording():
                with tf.GradientTape() as inner:
                    logits = discriminator(labeled, training=True)[:, :-1]
                    loss = tf.reduce_mean(
                        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
                    )
                    loss += judged(real, -1) + sum(judged(fake, 1) for fake in fakes)
                update(discriminator, inner, loss)
            fooled = sum(judged(fake, -1) for fake in fakes)
        update(generator, outer, fooled)
        return loss + fooled

    graph, tensors = tf.function(step, autograph=False), [tf.constant(array) for array in arrays]
    return lambda: float(graph(*tensors))


def _torch(case: Case, *arrays: np.ndarray) -> Callable[[], float]:
    """`ccgan` without the low-resolution input; channels last, and fused Adam."""
    import torch
    from torch import nn
    from torch.nn.functional import cross_entropy, softplus

    def normalized(convolution: Any, slope: float = 0) -> list[Any]:
        activation = nn.LeakyReLU(slope, True) if slope else nn.ReLU(True)
        return [convolution, nn.BatchNorm2d(convolution.out_channels), activation]

    parts = []
    for a, b in itertools.pairwise([3, *case.encoder]):
        parts += normalized(nn.Conv2d(a, b, 4, 2, 1, bias=False))
    for a, b in itertools.pairwise(case.encoder[::-1]):
        parts += normalized(nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False))
    generator = nn.Sequential(*parts, nn.ConvTranspose2d(case.width, 3, 4, 2, 1), nn.Tanh())
    parts, channels = [], 3
    for item in TRUNK:
        if item == "pool":
            parts.append(nn.MaxPool2d(2))
        else:
            parts += normalized(
                nn.Conv2d(channels, int(item) * case.width, 3, 1, 1, bias=False), 0.2
            )
            channels = int(item) * case.width
    head = nn.Linear(channels * (case.image_size // 32) ** 2, CLASSES + 1)
    discriminator = nn.Sequential(*parts, nn.Flatten(), head)
    networks = [net.to(memory_format=torch.channels_last) for net in (generator, discriminator)]
    optimizers = {
        n: torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999), fused=True) for n in networks
    }
    real, labeled, keep = (torch.tensor(array).permute(0, 3, 1, 2) for array in arrays[:3])
    labels = torch.tensor(arrays[3])

    def update(network: Any, loss: Any) -> float:
        optimizers[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        optimizers[network].step()
        return float(loss.detach())

    def step() -> float:
        fake = keep * real + (1 - keep) * generator(keep * real)
        loss = cross_entropy(discriminator(labeled)[:, :-1], labels)
        loss += (
            softplus(-discriminator(real)[:, -1]) + softplus(discriminator(fake.detach())[:, -1])
        ).mean()
        return update(discriminator, loss) + update(
            generator, softplus(-discriminator(fake)[:, -1]).mean()
        )

    return step
