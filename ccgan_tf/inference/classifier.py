"""A trained classifier at work: batches of probabilities and features."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ccgan_tf.base import devices
from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.config.options import Config
from ccgan_tf.data import preprocessing
from ccgan_tf.data.dataset import Images
from ccgan_tf.model import answers, state
from ccgan_tf.model.parts import new_discriminator
from ccgan_tf.model.views.augmentation import Crop, augment
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.networks import pretrained
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.networks.discriminator import Discriminator
from ccgan_tf.run import Run

_BATCH_VALUES = 1 << 24  # The first layer's output for one batch, in floats.


class Outputs(NamedTuple):
    probabilities: np.ndarray  # [N, K]
    features: np.ndarray  # [N, C]: the mean of the trunk's last map


class Classifier:
    """A network as it is now, with batch norm folded in and the filters transformed.

    Attributes:
        checkpoint: Where the weights came from, in words.
        intake: How to read files for it.
    """

    def __init__(
        self,
        network: Discriminator,
        config: Config,
        classes: Sequence[str],
        multi_label: bool,
        checkpoint: str = "",
        intake: Intake = ORDINARY,
    ) -> None:
        self.network, self.config, self.checkpoint = network, config, checkpoint
        self.intake = intake
        self.classes, self.multi_label, self.size = classes, multi_label, config.image_size
        self.batch_size = int(np.clip(_BATCH_VALUES // (self.size**2 * config.width), 8, 512))
        trunk = network.trunk.bind(Mode(False, devices.arithmetic(config.precision).winograd))
        trunk(tf.zeros([1, self.size, self.size, 3]))  # Transforms the filters outside the graph.

        def classify(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            features = trunk(images)
            probabilities = answers.probabilities(network.class_logits(features), multi_label)
            return probabilities, tf.reduce_mean(features, [1, 2])

        self._classify = tf.function(classify, autograph=False)

    @staticmethod
    def load(run: Run) -> "Classifier":
        """The run's newest classifier."""
        settings = run.settings
        stage, step, arrays = run.newest_checkpoint(["finetune", "train"], "classifier/")
        config = settings.config.for_finetuning() if stage == "finetune" else settings.config
        network = new_discriminator(config, len(settings.classes), pretrained.of_run(run))
        state.restore(state.of_network("classifier", network), arrays)
        title = f"{stage} step {step}"
        return Classifier(
            network, config, settings.classes, settings.multi_label, title, settings.intake
        )

    def stream(self, images: Iterable[np.ndarray]) -> Iterator[Outputs]:
        """Classifies the one plain view of standardized images, a batch at a time."""
        images = iter(images)
        while chunk := list(itertools.islice(images, self.batch_size)):
            views = preprocessing.plain_views(chunk, self.size, self.config.whole_image)
            # One batch shape gives one graph, and the same arithmetic for every image.
            outputs = self._classify(
                tf.pad(views, [[0, self.batch_size - len(chunk)], *[[0, 0]] * 3])
            )
            yield Outputs(*(output.numpy()[: len(chunk)] for output in outputs))

    def probabilities(self, images: Images, crops: int = 1) -> Iterator[np.ndarray]:
        """Batches of probabilities for the plain view, or their mean over random crops."""
        if crops == 1:
            yield from (outputs.probabilities for outputs in self.stream(images))
            return
        config = self.config
        flip = config.flip and not config.mirror_head
        crop = Crop(self.size, config.min_crop, 0, flip, config.load_size, config.whole_image)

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
