"""Scores a run's fills beside Telea's method, on photos that it has not seen.

Usage: python -m benchmarks.fills RUN FOLDER [SHEET.png]

It needs the `pretrained` extra. Photos of a megapixel or more get a scratch, a caption and a small
box at their own size. Others get a hole of half the side, at the generator's size.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import ccgan_tf  # noqa: F401

# isort: split
import keras
import keras_hub
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageOps

from ccgan_tf.data.readers.folder import find_images
from ccgan_tf.inference.inpainter import Inpainter, Inpaintings, telea
from ccgan_tf.results import fills
from ccgan_tf.run import Run

PHOTOS, CROP = 500, 192
Pen = ImageDraw.ImageDraw
DAMAGE: dict[str, Callable[[Pen, int, int], None]] = {
    "Scratch": lambda pen, x, y: pen.line([0, y - x / 3, x, y, 2 * x, y + x / 2], 1, x // 150),
    "Caption": lambda pen, x, y: pen.text(
        (x, y), "14 July 2019", 1, anchor="mm", font_size=x // 16, stroke_width=2
    ),
    "Small box": lambda pen, x, y: pen.rectangle([x - 40, y - 30, x + 40, y + 30], 1),
}


def distance_in_resnet() -> Callable[[np.ndarray, np.ndarray], float]:
    """The squared difference of ResNet-18's unit-length features, in its first three stages."""
    trunk = keras_hub.models.Backbone.from_preset("hf://timm/resnet18.a1_in1k")
    stages = keras.Model(trunk.input, [trunk.pyramid_outputs[f"P{n}"] for n in (2, 3, 4)])

    def features(images: np.ndarray) -> list[tf.Tensor]:
        side = 96 if images.shape[1] < CROP else CROP
        x = (tf.image.resize(images, [side, side]) / 255 - 0.45) / 0.225
        return [tf.math.l2_normalize(m, -1) for m in stages.predict(x, verbose=0)]

    def distance(images: np.ndarray, originals: np.ndarray) -> float:
        pairs = zip(features(images), features(originals), strict=True)
        return float(np.mean([np.square(a - b).sum(-1).mean() for a, b in pairs]))

    return distance


def half_the_side(inpainter: Inpainter, paths: list[str]) -> Iterator[tuple[str, Inpaintings]]:
    size = inpainter.size, inpainter.size
    squares = [ImageOps.fit(Image.open(path).convert("RGB"), size) for path in paths]
    yield f"Half the side, {inpainter.size} px", inpainter.fill(np.array(squares))


def damaged(inpainter: Inpainter, paths: list[str]) -> Iterator[tuple[str, Inpaintings]]:
    """Each photo is filled whole, and scored on the crop in its middle."""
    for name, draw in DAMAGE.items():
        rows, slowest = [], 0.0
        for path in paths:
            image = np.asarray(Image.open(path).convert("RGB"))
            y, x = np.array(image.shape[:2]) // 2
            draw(ImageDraw.Draw(mask := Image.new("L", image.shape[1::-1])), int(x), int(y))
            hole, start = np.asarray(mask) > 0, time.perf_counter()
            filled = inpainter.fill_photo(image, hole)
            slowest = max(slowest, time.perf_counter() - start)
            crop = np.s_[y - CROP // 2 : y + CROP // 2, x - CROP // 2 : x + CROP // 2]
            rows.append([a[crop] for a in (image, telea(image, hole), filled, ~hole[..., None])])
        original, classical, ours, keep = map(np.stack, zip(*rows, strict=True))
        result = Inpaintings(original, original * keep, None, classical, ours, None, keep)
        yield f"{name}, at most {slowest:.1f} s", result


if __name__ == "__main__":
    inpainter, paths = Inpainter.load(Run.one(Path(sys.argv[1]))), list(find_images(sys.argv[2]))
    paths = paths[:: -(-len(paths) // PHOTOS)]
    are_large = all(np.prod(Image.open(path).size) >= 1e6 for path in paths)
    distance, sheet = distance_in_resnet(), []
    print("| Hole | Photos | PSNR, ours and classical | Distance, as a share | Detail, both |")
    for title, r in (damaged if are_large else half_the_side)(inpainter, paths):
        both = r.inpainted, r.classical
        psnr = ", ".join(f"{fills.hole_psnr(x, r).mean():.2f}" for x in both)
        detail = ", ".join(f"{fills.hole_detail(x, r):.0%}" for x in both)
        share = distance(r.inpainted, r.original) / distance(r.classical, r.original)
        print(f"| {title} | {len(paths)} | {psnr} dB | {share:.3f} | {detail} |", flush=True)
        shown = slice(None, None, -(-len(paths) // 10))
        sheet += [np.hstack(list(x[shown])) for x in (r.masked, r.classical, r.inpainted)]
    if sys.argv[3:]:
        Image.fromarray(np.vstack(sheet)).save(sys.argv[3])
