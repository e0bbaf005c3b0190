"""The residual generator: it corrects a smooth fill, and so leaves no seam.

For each pixel, it first mixes that fill with the colours that reach the pixel along its row and its
column, which carries horizons and uprights across the hole.

It sees each image at one contrast and about its mean colour. A plain sky therefore gets no
correction, and a faint pattern is continued as a strong one is.
"""

import functools

import keras
import numpy as np
import tensorflow as tf

from ccgan_tf.networks.blocks import Mode

_STEEPNESS, _REACH = 1.25, 48  # Of a ray. Their product must not exhaust float32.


class ResidualGenerator(keras.Model):
    """A U-Net of residual blocks, without batch norm. It is called as `ContextGenerator` is."""

    def __init__(self, rng: np.random.Generator, width: int, lowres: bool = False) -> None:
        super().__init__(name="generator")
        self.convolutions: dict[str, keras.layers.Conv2D] = {}

        def add(name: str, inputs: int, outputs: int, side: int = 3, gain: float = 1.0) -> None:
            seed = int(rng.integers(2**31))
            start = keras.initializers.VarianceScaling(2 * gain**2, seed=seed)
            stride = 2 if side == 4 else 1
            layer = keras.layers.Conv2D(
                outputs, side, stride, "same", kernel_initializer=start, name=name
            )
            layer.build((None, None, None, inputs))
            self.convolutions[name] = layer

        add("first", 4, width, side=4)
        if lowres:
            add("hint", 3, 2 * width)
        add("down2", width, 2 * width, side=4)
        add("down3", 2 * width, 4 * width, side=4)
        add("down4", 4 * width, 4 * width, side=4)
        add("up3", 4 * width, 16 * width, side=1, gain=0.5)
        add("up2", 4 * width, 2 * width, side=1, gain=0.7)
        add("up1", 2 * width, width, side=1, gain=0.7)
        for name, multiple in {"in2": 2, "in3": 4, "in4": 4, "out3": 4, "out2": 2}.items():
            add(f"{name}a", multiple * width, multiple * width)
            add(f"{name}b", multiple * width, multiple * width, gain=0.3)
        add("out1", width, width, gain=0.5)
        add("last", width, 7, gain=0.02)
        if not lowres:
            add("mix", width, 5, side=1, gain=0.05)
        self.built = True

    @property
    def inner_kernels(self) -> list[keras.Variable]:
        """Those that neither read nor write pixels."""
        outer = "first", "hint", "last", "mix"
        return [layer.kernel for name, layer in self.convolutions.items() if name not in outer]

    def call(
        self,
        images: tf.Tensor,
        keep: tf.Tensor,
        lowres: tf.Tensor | None = None,
        noise: tf.Tensor | None = None,
        mode: Mode | None = None,
    ) -> tf.Tensor:
        def conv(name: str, x: tf.Tensor) -> tf.Tensor:
            return self.convolutions[name](tf.nn.leaky_relu(x, 0.2))

        def block(name: str, x: tf.Tensor) -> tf.Tensor:
            return x + conv(f"{name}b", conv(f"{name}a", x))

        smooth = smooth_fill(images, keep, lowres)
        mean = tf.reduce_mean(smooth, [1, 2], keepdims=True)
        contrast = 2 * tf.sqrt(tf.reduce_mean((smooth - mean) ** 2, [1, 2, 3], True) + 1e-6)
        half = self.convolutions["first"](tf.concat([(smooth - mean) / contrast, 1 - keep], -1))
        quarter = conv("down2", half)
        if lowres is not None:
            quarter += self.convolutions["hint"]((lowres - mean) / contrast)
        quarter = block("in2", quarter)
        eighth = block("in3", conv("down3", quarter))
        sixteenth = block("in4", conv("down4", eighth))
        eighth = block("out3", eighth + tf.nn.depth_to_space(conv("up3", sixteenth), 2))
        quarter = block("out2", quarter + enlarge(conv("up2", eighth), 2))
        half += enlarge(conv("up1", quarter), 2)
        half += conv("out1", half)
        if lowres is None:
            logits = enlarge(4 * conv("mix", half) + [2.0, 0, 0, 0, 0], 2)
            smooth = _mixed(rays(smooth, keep), logits)
        light, colour = tf.split(conv("last", half), [4, 3], -1)
        # Colour is corrected at half the resolution, which rules out coloured specks.
        return smooth + contrast * (tf.nn.depth_to_space(light, 2) + enlarge(colour, 2))


def smooth_fill(images: tf.Tensor, keep: tf.Tensor, lowres: tf.Tensor | None = None) -> tf.Tensor:
    """The images with the enlarged `lowres` in their holes, or else a blur of what is around.

    The blur is push-pull (Gortler et al., 1996): each level of a pyramid takes what it lacks from
    the one above.
    """
    if lowres is not None:
        return keep * images + (1 - keep) * enlarge(lowres, 4)
    side = images.shape[1]
    if side == 1:
        return images
    factor = side if side % 2 else 2
    sums, shares = (tf.nn.avg_pool2d(x, factor, factor, "VALID") for x in (keep * images, keep))
    coarse = smooth_fill(sums / tf.maximum(shares, 1e-6), tf.minimum(4 * shares, 1))
    return keep * images + (1 - keep) * enlarge(coarse, factor)


def rays(images: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
    """[5, 3, N, S, S]: each pixel, then the nearest kept ones above, below, left and right of it.

    From afar, those are seen blurred, so that their grain is not drawn out into streaks. Weights
    that fall steeply with the distance find them in a few matrix products.
    """
    steps = np.arange(images.shape[1])[:, None] - np.arange(images.shape[1])
    blur = np.exp(-0.5 * steps**2) * (np.abs(steps) <= 2)
    decay = np.exp(-_STEEPNESS * np.abs(steps)) * (steps >= 0) * (steps < _REACH)
    blur, decay = blur.astype(np.float32), decay.astype(np.float32)
    colours, kept = (tf.transpose(x, [3, 0, 1, 2]) for x in (images, keep))
    sums = blur[None] @ tf.concat([kept * colours, kept], 0) @ blur
    planes = kept * tf.concat([colours, sums[:3] / (sums[3:] + 1e-6), kept], 0)
    found, faintest = [colours], float(np.exp(-_STEEPNESS * _REACH))
    for seen in decay[None] @ planes, decay.T[None] @ planes, planes @ decay.T, planes @ decay:
        sharp, soft, weight = seen[:3], seen[3:6], seen[6:] + faintest
        far = tf.clip_by_value((-tf.math.log(weight) / _STEEPNESS - 1) / 8, 0, 1)
        found.append((sharp + far * (soft - sharp) + faintest * colours) / weight)
    return tf.stack(found)


def _mixed(choices: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """[K, 3, N, S, S] by the softmax of [N, S, S, K]. With K first, it is three times as fast."""
    logits = tf.transpose(logits, [3, 0, 1, 2])
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 0)))
    mixed = tf.reduce_sum(weights[:, None] * choices, 0) / tf.reduce_sum(weights, 0)
    return tf.transpose(mixed, [1, 2, 3, 0])


def enlarge(x: tf.Tensor, factor: int) -> tf.Tensor:
    """Bilinear enlargement as two matrix products, whose gradients are fast on every device."""
    _, side, _, channels = x.shape
    matrix = _interpolation(side, factor)[None]
    x = tf.matmul(matrix, tf.reshape(x, [-1, side, channels]))
    x = tf.matmul(matrix, tf.reshape(x, [-1, side, factor * side * channels]))
    return tf.reshape(x, [-1, factor * side, factor * side, channels])


@functools.cache
def _interpolation(side: int, factor: int) -> np.ndarray:
    places = ((np.arange(factor * side) + 0.5) / factor - 0.5).clip(0, side - 1)
    return np.float32(1 - np.abs(places[:, None] - np.arange(side))).clip(0)
