"""Grids of in-paintings with titled rows, after Figures 3 to 6 of Denton et al. (2016)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ccgan_tf.inference.inpainter import Inpaintings
from ccgan_tf.results.fills import hole_psnr

_CELL, _GAP, _CAPTION, _TITLES, _HEADINGS = 1.28, 0.05, 0.2, 1.25, 0.25  # Inches.
DPI = 200


class Row(NamedTuple):
    title: str
    images: list[np.ndarray]
    captions: list[str] | None = None


def stage_rows(result: Inpaintings, whole: bool, classical: bool) -> list[Row]:
    """One row a stage, one column an image.

    `whole` adds the generator's full output, and `classical` Telea's fill.
    """

    def scored(title: str, images: np.ndarray) -> Row:
        psnr = hole_psnr(images, result)
        return Row(
            f"{title}\nPSNR {psnr.mean():.1f} dB\nin the hole",
            list(images),
            [f"{p:.1f} dB" for p in psnr],
        )

    rows = [Row("Original", list(result.original)), Row("Masked", list(result.masked))]
    if result.lowres is not None:
        rows.append(Row("Low-resolution\ninput", list(result.lowres)))
    if classical or result.lowres is not None:
        rows.append(scored(result.classical_name, result.classical))
    rows.append(scored("In-painting", result.inpainted))
    if whole and result.generated is not None:
        rows.append(Row("Generated\n(whole image)", list(result.generated)))
    return rows


def scheme_rows(results: Mapping[str, Inpaintings]) -> tuple[list[Row], list[str]]:
    """One row a mask scheme, with three columns an image; and those columns' headings."""
    rows = []
    for scheme, r in results.items():
        psnr = hole_psnr(r.inpainted, r)
        images = [
            image for trio in zip(r.original, r.masked, r.inpainted, strict=True) for image in trio
        ]
        captions = [caption for value in psnr for caption in ("", "", f"{value:.1f} dB")]
        rows.append(
            Row(f"{scheme.capitalize()}\nPSNR {psnr.mean():.1f} dB\nin the hole", images, captions)
        )
    return rows, ["Original", "Masked", "In-painting"] * (len(rows[0].images) // 3)


def draw(rows: list[Row], headings: list[str] | None = None) -> Figure:
    heights = [_CELL + _GAP + (_CAPTION if row.captions else 0) for row in rows]
    width = _TITLES + len(rows[0].images) * (_CELL + _GAP)
    top = sum(heights)
    height = top + _GAP + (_HEADINGS if headings else 0)
    figure = Figure((width, height), dpi=DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    lefts = _TITLES + (_CELL + _GAP) * np.arange(len(rows[0].images))
    for left, heading in zip(lefts, headings or (), strict=False):
        axes.text(left + _CELL / 2, top + _GAP, heading, ha="center", va="bottom", size=10)
    for row, row_height in zip(rows, heights, strict=True):
        axes.text(_TITLES - 2 * _GAP, top - _CELL / 2, row.title, ha="right", va="center", size=10)
        for left, image in zip(lefts, row.images, strict=True):
            extent = left, left + _CELL, top - _CELL, top
            axes.imshow(
                image, extent=extent, interpolation="none" if len(image) <= 64 else "lanczos"
            )
        for left, caption in zip(lefts, row.captions or (), strict=False):
            axes.text(left + _CELL / 2, top - _CELL - _GAP, caption, ha="center", va="top", size=8)
        top -= row_height
    axes.set(xlim=(0, width), ylim=(0, height))
    return figure
