"""A trained generator at work on images of its own size."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config
from ccgan_tf.data import preprocessing
from ccgan_tf.model import state
from ccgan_tf.model.forward import generate
from ccgan_tf.model.parts import Generator, new_generator_and_critic
from ccgan_tf.model.views import masks
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.run import Run


class Inpaintings(NamedTuple):
    """Each stage of in-painting, as uint8 [N, S, S, 3]. Two need a low-resolution input."""

    original: np.ndarray
    masked: np.ndarray
    lowres: np.ndarray | None
    bilinear: np.ndarray | None
    inpainted: np.ndarray
    generated: np.ndarray
    keep: np.ndarray  # bool [N, S, S, 1]


class Inpainter:
    def __init__(self, generator: Generator, config: Config) -> None:
        self.generator, self.config, self.method = generator, config, METHODS[config.method]

    @staticmethod
    def load(run: Run) -> "Inpainter":
        """The newest generator of a run whose method has one."""
        config = run.settings.config
        arrays = run.newest_checkpoint(["train"], "generator/").arrays
        generator, _ = new_generator_and_critic(config)
        assert generator is not None
        state.restore(state.of_network("generator", generator), arrays)
        return Inpainter(generator, config)

    def draw_keep(self, count: int, scheme: str | None = None, seed: int = 0) -> tf.Tensor:
        """Masks like those of training, or of another scheme."""
        c = self.config
        return masks.draw_masks(scheme or c.mask, Draws(seed, 0, count), c.image_size, c.hole_size)

    def fill(self, images: np.ndarray, keep: tf.Tensor | None = None, seed: int = 0) -> Inpaintings:
        """In-paints uint8 images [N, H, W, 3] where `keep` [N, S, S, 1] is 0, or in drawn holes."""
        size, draws = self.config.image_size, Draws(seed, 0, len(images))
        x = preprocessing.to_floats(tf.constant(images), size)
        keep = tf.cast(self.draw_keep(len(x), seed=seed) if keep is None else keep, tf.float32)
        generated = generate(self.generator, self.config, x, keep, draws, Mode(False))
        lowres = bilinear = None
        if self.config.lowres:
            small = masks.shrink(x)
            lowres = tf.image.resize(small, [size, size], "nearest")
            bilinear = masks.paste(tf.image.resize(small, [size, size]), x, keep)
        rows = x, keep * x, lowres, bilinear, masks.paste(generated, x, keep), generated
        pixels = [None if row is None else preprocessing.to_pixels(row).numpy() for row in rows]
        return Inpaintings._make([*pixels, keep.numpy() > 0])
