"""Running trained networks: loading them from a run, classifying, and filling holes."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.base.errors import UserError
from ccgan_tf.data import preprocessing
from ccgan_tf.data.dataset import Images
from ccgan_tf.model import losses, stages, state
from ccgan_tf.model.ccgan import CCGAN
from ccgan_tf.model.views import masks
from ccgan_tf.model.views.augmentation import Crop, augment
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.run import Checkpoint, Run

_BATCH_VALUES = 1 << 24  # The first layer's output for one batch, in floats.


def _load(run: Run, network: str, among: tuple[str, ...]) -> tuple[CCGAN, Checkpoint]:
    for stage in among:
        if checkpoint := run.checkpoint(stage, network):
            model = stages.build(run, stage, averaged=False)
            state.restore(model, checkpoint.arrays, network)
            return model, checkpoint
    raise UserError(f"{run.path} has no usable checkpoint yet: let it train for longer.")


def load_generator(run: Run) -> CCGAN:
    return _load(run, "generator/", ("train",))[0]


def central_views(images: Iterable[np.ndarray]) -> np.ndarray:
    return np.stack([preprocessing.central_square(image, min(image.shape[:2])) for image in images])


def calibrate(model: CCGAN, batches: Iterable[np.ndarray]) -> None:
    """Replaces the classifier's batch-norm statistics by their mean over these real batches."""
    trunk = model.classifier.trunk.bind(model.mode(training=False)._replace(batch_statistics=True))
    for count, images in enumerate(batches, 1):
        trunk(preprocessing.to_floats(tf.constant(images), model.config.image_size), 1 / count)


class Outputs(NamedTuple):
    probabilities: np.ndarray  # [N, K]
    features: np.ndarray  # [N, C]: the mean of the trunk's last map


class Network:
    """A model's classifier as it is now, with batch norm folded in and the filters transformed."""

    def __init__(self, model: CCGAN) -> None:
        self.model, config = model, model.config
        self.size = config.image_size
        self.batch_size = int(np.clip(_BATCH_VALUES // (self.size**2 * config.width), 8, 512))
        network = self.model.classifier
        trunk = network.trunk.bind(self.model.mode(training=False))
        trunk(tf.zeros([1, self.size, self.size, 3]))  # Transforms the filters outside the graph.

        def classify(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            features = trunk(images)
            probabilities = losses.probabilities(
                network.class_logits(features), self.model.multi_label
            )
            return probabilities, tf.reduce_mean(features, [1, 2])

        self._classify = tf.function(classify, autograph=False)

    def stream(self, images: Iterable[np.ndarray]) -> Iterator[Outputs]:
        """Classifies the single, central view of standardized images, a batch at a time."""
        images = iter(images)
        while chunk := list(itertools.islice(images, self.batch_size)):
            # One batch shape gives one graph, and the same arithmetic for every image.
            views = central_views(chunk + chunk[:1] * (self.batch_size - len(chunk)))
            outputs = self._classify(preprocessing.to_floats(tf.constant(views), self.size))
            yield Outputs(*(output.numpy()[: len(chunk)] for output in outputs))

    def probabilities(self, images: Images, crops: int = 1) -> Iterator[np.ndarray]:
        """Batches of probabilities for the central view, or their mean over random crops."""
        if crops == 1:
            yield from (outputs.probabilities for outputs in self.stream(images))
            return
        config = self.model.config
        crop = Crop(self.size, config.min_crop, 0, config.flip, config.load_size)

        @tf.function(jit_compile=True, autograph=False)
        def view(pixels: tf.Tensor, extents: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
            return augment(pixels, extents, Draws(0, number, self.batch_size), "score", crop)

        for start in range(0, len(images), self.batch_size):
            rows = np.minimum(start + np.arange(self.batch_size), len(images) - 1)
            pixels, extents = map(tf.constant, images[rows].padded())
            views = (
                view(pixels, extents, tf.constant(start * crops + n, tf.int64))
                for n in range(crops)
            )
            yield np.mean([self._classify(x)[0] for x in views], 0)[: len(images) - start]


class Classifier(Network):
    """A run's newest classifier."""

    def __init__(self, run: Run) -> None:
        model, checkpoint = _load(run, "classifier/", ("finetune", "train"))
        super().__init__(model)
        self.checkpoint = f"{checkpoint.stage} step {checkpoint.step}"
        self.settings = run.settings()


class Inpaintings(NamedTuple):
    """Each stage of in-painting, as uint8 [N, S, S, 3]. Two need a low-resolution input."""

    original: np.ndarray
    masked: np.ndarray
    lowres: np.ndarray | None
    bilinear: np.ndarray | None
    inpainted: np.ndarray
    generated: np.ndarray
    keep: np.ndarray  # bool [N, S, S, 1]


def draw_keep(model: CCGAN, count: int, scheme: str | None = None, seed: int = 0) -> tf.Tensor:
    c = model.config
    return masks.draw_masks(scheme or c.mask, Draws(seed, 0, count), c.image_size, c.hole_size)


def fill_holes(model: CCGAN, images: np.ndarray, keep: tf.Tensor, seed: int = 0) -> Inpaintings:
    """In-paints uint8 images [N, H, W, 3] where `keep` [N, S, S, 1] is 0."""
    size = model.config.image_size
    x, keep = preprocessing.to_floats(tf.constant(images), size), tf.cast(keep, tf.float32)
    mode = model.mode(training=False)._replace(winograd=False)
    generated = model.generate(x, keep, Draws(seed, 0, len(images)), mode)
    lowres = bilinear = None
    if model.config.lowres:
        small = masks.shrink(x)
        lowres = tf.image.resize(small, [size, size], "nearest")
        bilinear = masks.paste(tf.image.resize(small, [size, size]), x, keep)
    rows = x, keep * x, lowres, bilinear, masks.paste(generated, x, keep), generated
    pixels = [None if row is None else preprocessing.to_pixels(row).numpy() for row in rows]
    return Inpaintings._make([*pixels, keep.numpy() > 0])


def sample_rows(model: CCGAN, images: Images) -> list[np.ndarray]:
    """Rows of pictures that show what the generator does now."""
    result = fill_holes(model, central_views(images), draw_keep(model, len(images)))
    if model.method.inpaints:
        return [result.original, result.masked, result.inpainted]
    return [result.generated]
