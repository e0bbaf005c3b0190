"""Fills a hole of any size and shape at its photo's own resolution.

The generator knows one size of image, and holes of up to half that side. A thin hole is filled
window by window. A thick one is first filled in a smaller copy of the photo; the generator then
redoes only its rim, so that edges meet. At each size, `detail` adds what the fill lacks.
"""

import contextlib
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from ccgan_tf.inference import detail, pieces

# uint8 windows [N, S, S, 3] and their holes [N, S, S] -> fills from 0 to 255.
Generate = Callable[[np.ndarray, np.ndarray], np.ndarray]
_RIM = 4  # Pixels.
_WINDOWS_AT_ONCE = 32


def fill(
    generate: Generate, side: int, image: np.ndarray, hole: np.ndarray, from_hint: bool = False
) -> np.ndarray:
    """uint8 [H, W, 3] with `hole`, bool [H, W], filled by a generator of this `side`.

    One that works `from_hint` sees a blurred copy of the hole, and needs no other help.
    """
    left, top, width, height = cv2.boundingRect(hole.astype(np.uint8))
    margin = 2 * max(side, min(width, height))
    rows = slice(max(top - margin, 0), top + height + margin)
    columns = slice(max(left - margin, 0), left + width + margin)
    result = image.copy()
    part, its_hole = result[rows, columns], hole[rows, columns]
    if from_hint:
        with _at_least(side, part, its_hole) as padded:
            _by_windows(generate, side, *padded, from_hint=True)
    else:
        part[its_hole] = 0
        boldness = float(np.interp(np.count_nonzero(hole) / hole.size, [0.03, 0.12], [1, 0]))
        with _at_least(side, part, its_hole) as padded:
            _coarse_to_fine(generate, side, *padded, boldness)
    return result


@contextlib.contextmanager
def _at_least(
    side: int, image: np.ndarray, hole: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Copies of both that are mirrored out to this side. Changes to the first are copied back."""
    height, width = hole.shape
    padding = [(0, max(side - height, 0)), (0, max(side - width, 0)), (0, 0)]
    padded = np.pad(np.ascontiguousarray(image), padding, "symmetric")
    yield padded, np.pad(np.ascontiguousarray(hole), padding[:2], "symmetric")
    image[:] = padded[:height, :width]


def _coarse_to_fine(
    generate: Generate, side: int, image: np.ndarray, hole: np.ndarray, boldness: float
) -> None:
    """Fills `image`, which is black in its hole."""
    if not hole.any():
        return
    depth = cv2.distanceTransform(hole.view(np.uint8), cv2.DIST_L2, 3)
    thickness = 2 * float(depth.max())
    if hole[[0, -1]].any() or hole[:, [0, -1]].any():  # The frame bounds the hole too.
        framed = np.pad(hole, 1).view(np.uint8)
        thickness = 2 * float(cv2.distanceTransform(framed, cv2.DIST_L2, 3).max())
    excess = min(thickness / (side / 2), max(hole.shape) / side)
    is_thick, rest = excess > 1.1, hole
    if is_thick:
        factor = excess ** (1 / math.ceil(math.log2(excess) - 0.1))  # Equal steps of up to 2.
        small, small_hole = _shrunk(image, hole, factor)
        with _at_least(side, small, small_hole) as padded:
            _coarse_to_fine(generate, side, *padded, boldness)
        large = cv2.resize(small, hole.shape[::-1], interpolation=cv2.INTER_CUBIC)
        cv2.copyTo(large, hole.view(np.uint8), image)
        rest = hole & (depth <= _RIM)
    else:  # For a window that holds nothing else.
        image[hole] = cv2.mean(image, (~hole).view(np.uint8))[:3]
    _by_windows(generate, side, image, rest)
    detail.add_detail(image, hole, depth, boldness, enlarged=is_thick)


def _shrunk(image: np.ndarray, hole: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """A small pixel is known if most of what it covers is, and is then the mean of that."""
    size = [round(length / factor) for length in hole.shape[::-1]]
    known, small = (
        cv2.resize(x.astype(np.float32), size, interpolation=cv2.INTER_AREA) for x in (~hole, image)
    )
    least = known.max() / 2
    small *= ((known > least) / np.maximum(known, least))[..., None]
    return np.rint(small).clip(0, 255).astype(np.uint8), known <= least


def _by_windows(
    generate: Generate, side: int, image: np.ndarray, hole: np.ndarray, from_hint: bool = False
) -> None:
    corners, blend = _windows(hole, side), pieces.Blend(hole)
    for start in range(0, len(corners), _WINDOWS_AT_ONCE):
        some = corners[start : start + _WINDOWS_AT_ONCE]
        holes = pieces.cut(hole, some, side)
        if not from_hint:  # A window with nothing else to go by stays as it is.
            holes &= ~holes.all((1, 2), keepdims=True)
        blend.add(some, generate(pieces.cut(image, some, side), holes))
    image[hole] = np.rint(blend.mean()).clip(0, 255)


def _windows(hole: np.ndarray, side: int) -> np.ndarray:
    """Corners of windows whose middle parts cover the hole. A small hole gets just one."""
    cell, pixels = side // 2, np.argwhere(hole)
    # Neighbouring parts of the hole, such as the letters of a word, share their windows.
    coarse = np.zeros(np.array(hole.shape) // 8 + 1, np.uint8)
    coarse[tuple(pixels.T // 8)] = 1
    part_of = cv2.connectedComponents(coarse)[1][tuple(pixels.T // 8)]
    order, corners = np.argsort(part_of, kind="stable"), []
    for part in np.split(pixels[order], np.flatnonzero(np.diff(part_of[order])) + 1):
        start, extent = part.min(0), np.ptp(part, axis=0) + 1
        counts = np.maximum(np.ceil(extent / cell - 0.15), 1).astype(int)
        used = np.zeros(counts, bool)
        used[tuple(((part - start) * counts // extent).T)] = True
        corners.append(start + (np.argwhere(used) + 0.5) * extent / counts - side / 2)
    return np.unique(
        np.rint(np.vstack(corners)).astype(int).clip(0, np.array(hole.shape) - side), axis=0
    )
