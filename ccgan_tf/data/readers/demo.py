"""A synthetic set that needs no network: name the largest of several shapes, among clutter."""

import numpy as np
from PIL import Image, ImageDraw

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import Config
from ccgan_tf.data.dataset import ArrayStore, Dataset, Images, Split

CLASSES = ("cross", "moon", "ring", "square", "star", "triangle")
LABELED, UNLABELED, TEST = 120, 4000, 1200
_OVERSAMPLING = 2


def read(config: Config) -> Dataset:
    if config.train_split not in (None, "train") or config.eval_split not in (None, "test"):
        raise UserError("demo trains on train and is scored on test: drop the split flags.")
    train, unlabeled, test = (
        draw_split(name, count, config.load_size, seed)
        for seed, (name, count) in enumerate(
            [("train", LABELED), ("unlabeled", UNLABELED), ("test", TEST)]
        )
    )
    return Dataset(CLASSES, train, unlabeled.images, test)


def draw_split(name: str, count: int, side: int, seed: int) -> Split:
    rng, labels = np.random.default_rng(seed), np.arange(count, dtype=np.int32) % len(CLASSES)
    pixels = np.stack([_picture(CLASSES[label], side, rng) for label in labels])
    return Split(name, Images.of(ArrayStore(name, pixels)), labels)


def _outlines() -> dict[str, np.ndarray]:
    """Each shape as a polygon in the complex plane, of radius about 1."""

    def circle(corners: int) -> np.ndarray:
        return np.exp(2j * np.pi * np.arange(corners) / corners)

    arc, loop = np.exp(1j * np.linspace(0.9, 2 * np.pi - 0.9, 16)), np.append(circle(20), 1)
    bite = 0.45 + 0.8 * np.exp(1j * np.linspace(-1.35, 1.35 - 2 * np.pi, 12))
    return {
        "cross": (circle(4)[:, None] * [1 - 0.28j, 1 + 0.28j, 0.28 + 0.28j]).ravel(),
        "moon": np.concatenate([arc, bite]),
        "ring": np.concatenate([0.9 * loop, 0.5 * loop[::-1]]),
        "square": circle(4),
        "star": circle(10) * np.tile([1.1, 0.45], 5),
        "triangle": 1.1 * circle(3),
    }


_OUTLINES = _outlines()


def _picture(shape: str, side: int, rng: np.random.Generator) -> np.ndarray:
    size = side * _OVERSAMPLING
    ground = rng.uniform(30, 225, 3)
    corners = np.clip(ground + rng.normal(0, 25, (3, 3, 3)), 0, 255).astype(np.uint8)
    image = Image.fromarray(corners).resize((size, size), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(image)

    def colour(least: int, most: int) -> tuple[int, ...]:
        offset = rng.uniform(least, most, 3) * rng.choice([-1, 1], 3)
        return tuple(np.clip(ground + offset, 0, 255).astype(int))

    def draw(name: str, radius: float, spread: float) -> None:
        turns = np.exp(2j * np.pi * rng.random(2))
        outline = _OUTLINES[name] * turns[0]
        outline = (outline.real + 1j * rng.uniform(0.75, 1) * outline.imag) * turns[1]
        points = size * (radius * outline + complex(*rng.uniform(0.5 - spread, 0.5 + spread, 2)))
        pen.polygon([(point.real, point.imag) for point in points], colour(50, 130))

    for name in rng.choice(CLASSES, 2):
        draw(name, rng.uniform(0.08, 0.15), spread=0.5)
    draw(shape, rng.uniform(0.26, 0.4), spread=0.12)
    pen.line(rng.uniform(0, size, 4).tolist(), colour(0, 90), size // 20)
    return np.asarray(image.reduce(_OVERSAMPLING))
