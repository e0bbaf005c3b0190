"""The `inpaint` command."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ccgan_tf import console, files
from ccgan_tf.config import MASKS, InpaintOptions
from ccgan_tf.data import decoding
from ccgan_tf.data.dataset import Dataset, Images
from ccgan_tf.errors import UserError
from ccgan_tf.evaluation.held_out import own_data
from ccgan_tf.inference import draw_keep, fill_holes, load_generator
from ccgan_tf.inpainting import grid, photos
from ccgan_tf.prediction import expand
from ccgan_tf.run import Run
from ccgan_tf.training.methods import METHODS
from ccgan_tf.training.model import CCGAN

MOST_COLUMNS = 64
SCHEME_IMAGES = 3  # With one row a scheme, each image takes three columns.


def examples(dataset: Dataset, count: int, seed: int) -> Images:
    return (dataset.held_out.images if dataset.held_out else dataset.pool).sample(count, seed)


def inpaint_images(run: Run, inputs: Sequence[str], options: InpaintOptions) -> dict[str, Any]:
    config = run.settings().config
    if not METHODS[config.method].inpaints:
        raise UserError(
            f"{run.path} was trained with --method={config.method}, which fills no holes: "
            "use a run of a ccgan method."
        )
    if options.out_dir and not inputs:
        raise UserError("--out_dir writes your own images: name them after the run.")
    paths = expand(inputs) if inputs else []
    out = Path(options.out or "grid.png") if options.out or not options.out_dir else None
    targets = _targets(paths, out, options)
    model = load_generator(run)

    if paths:
        images: Iterator[tuple[str, Image.Image]] = ((p, decoding.read_upright(p)) for p in paths)
    else:
        chosen = examples(own_data(config, options.data_dir), options.count, options.seed)
        images = (
            (name, Image.fromarray(p)) for name, p in zip(chosen.names(), chosen, strict=True)
        )
    views, keeps = [], []
    for n, (photo, keep) in enumerate(
        _with_holes(model, images, len(paths) or options.count, options)
    ):
        view = photo.view(config.image_size)
        if targets:
            photo.save_filled(
                fill_holes(model, view[None], keep[None], options.seed).inpainted[0], targets[n]
            )
        if n == MOST_COLUMNS and out:
            console.say(f"The grid shows the first {MOST_COLUMNS} images.")
        if n < MOST_COLUMNS:
            views.append(view)
            keeps.append(keep)

    if options.mask == "all":
        few = np.stack(views if paths else views[:SCHEME_IMAGES])
        results = {
            s: fill_holes(model, few, draw_keep(model, len(few), s, options.seed), options.seed)
            for s in MASKS
        }
        rows, headings = grid.scheme_rows(results)
    else:
        result = fill_holes(model, np.stack(views), np.stack(keeps), options.seed)
        results = {
            options.mask or ("given" if options.mask_file or options.box else config.mask): result
        }
        rows, headings = grid.stage_rows(result, "generated" in model.method.fakes), None
    if out:
        with files.replacing(out) as partial:
            grid.draw(rows, headings).savefig(partial)
    psnr = {name: float(grid.hole_psnr(r.inpainted, r).mean()) for name, r in results.items()}
    return {"grid": out, "images": targets, "psnr": psnr}


def _with_holes(
    model: CCGAN, images: Iterator[tuple[str, Image.Image]], count: int, options: InpaintOptions
) -> Iterator[tuple[photos.Photo, np.ndarray]]:
    """Each image with its hole, and the mask that the generator gets."""
    size = model.config.image_size
    given = photos.read_mask(options.mask_file) if options.mask_file else None
    scheme = None if options.mask == "all" else options.mask
    drawn = draw_keep(model, min(count, MOST_COLUMNS), scheme, options.seed).numpy() > 0
    for n, (name, image) in enumerate(images):
        hole = photos.box_mask(options.box, image.size, name) if options.box else given
        if hole is None:
            yield photos.with_drawn_hole(image, drawn[n % len(drawn)]), drawn[n % len(drawn)]
        else:
            photo = photos.with_hole(image, hole, size, model.config.hole_size)
            yield photo, photo.keep(size)


def _targets(paths: Sequence[str], out: Path | None, options: InpaintOptions) -> list[Path]:
    """Where the full-size results go. No result may replace an input or another result."""
    targets = (
        [Path(options.out_dir, Path(p).stem + ".png") for p in paths] if options.out_dir else []
    )
    written = collections.Counter(path.resolve() for path in [*targets, out] if path)
    for path in filter(None, [*paths, options.mask_file]):
        if Path(path).resolve() in written:
            raise UserError(f"A result would replace {path}: choose another --out or --out_dir.")
    for target, times in written.items():
        if times > 1:
            raise UserError(
                f"Several images would be written to {target}: give them distinct names."
            )
    return targets
