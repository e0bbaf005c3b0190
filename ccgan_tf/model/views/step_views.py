"""A step's real images and masks: everything random that needs no network."""

import tensorflow as tf

from ccgan_tf.config.options import Config
from ccgan_tf.model.views.augmentation import Crop, augment, is_mirrored
from ccgan_tf.model.views.draws import Draws
from ccgan_tf.model.views.masks import draw_masks

Batch = dict[str, tf.Tensor]
STROKE_SHARE, CLOSE_UP_SHARE = 0.3, 0.15


def checked_pixels(images: tf.Tensor) -> tf.Tensor:
    if images.dtype != tf.uint8:
        raise ValueError(f"CCGAN takes uint8 images from 0 to 255, not {images.dtype.name}.")
    return images


def draw_views(c: Config, batch: Batch, draws: Draws) -> dict[str, tf.Tensor]:
    """The views that the options call for.

    "labeled" and "unlabeled" show their sources, and "weak" is the teacher's view of the second.
    "real" holds those of "unlabeled" that get a hole, and "masks" their holes. Each of the first
    three has a "VIEW/mirrored", which marks its mirrored images.
    """
    crop = Crop(c.image_size, c.min_crop, c.shift, c.flip, c.load_size, c.whole_image)
    views = {}

    def draw(view: str, source: str, name: str, strong: bool) -> None:
        images = checked_pixels(batch[source])
        count, *shape, _ = images.shape
        if count is None:
            raise ValueError(
                "CCGAN needs batches of one size: pass drop_remainder=True to batch()."
            )
        extents = batch.get(f"{source}_extents", [shape] * count)
        views[view] = augment(images, extents, draws.of(count), name, crop, strong)
        views[f"{view}/mirrored"] = is_mirrored(draws.of(count), name, c.flip)

    draw("labeled", "labeled", "labeled", c.strong_augmentation)
    if c.pool_ratio:
        draw("unlabeled", "unlabeled", "real", strong=bool(c.consistency_weight))
        views["real"] = views["unlabeled"][:: c.hole_every]
        holes = draws.of(views["real"].shape[0])
        views["masks"] = draw_masks(c.mask, holes, c.image_size, c.hole_size)
    if c.consistency_weight:
        draw("weak", "unlabeled", "weak", strong=False)
    return views


def draw_fill_views(c: Config, batch: Batch, draws: Draws) -> tuple[tf.Tensor, tf.Tensor]:
    """Images and masks for the generator's own stage.

    Most have the run's kind of hole. The rest have strokes, as a large photo's scratches and
    captions do, and some of those are enlarged, since such a photo is smoother than a small one.
    """
    draws = draws.of(batch["unlabeled"].shape[0])
    kind = draws.uniform("fill/kind", 1)
    smallest = tf.where(kind < CLOSE_UP_SHARE, 0.2, c.min_crop)
    crop = Crop(c.image_size, c.min_crop, 0, c.flip, c.load_size, c.whole_image, smallest)
    images = augment(batch["unlabeled"], batch["unlabeled_extents"], draws, "fill", crop)
    own, strokes = (draw_masks(s, draws, c.image_size, c.hole_size) for s in (c.mask, "strokes"))
    return images, tf.where(kind[..., None, None] < STROKE_SHARE, strokes, own)


def with_every(images: tf.Tensor, every: int, replacements: tf.Tensor) -> tf.Tensor:
    """`images`, with `images[::every]` replaced."""
    rows = tf.range(0, images.shape[0], every)[:, None]
    return tf.tensor_scatter_nd_update(images, rows, replacements)
