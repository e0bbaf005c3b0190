"""Groups the copies of a picture (re-encoded, resized, lightly cropped), but not its look-alikes.

Two pictures are copies if, once laid over each other, they agree in every part, and agree much
better than either does with its *rivals*: pictures so far down the list of its nearest that they
cannot all be copies. A photo's rivals are other photos. The rivals of a fixed camera's frame are
more frames, as close to it as any.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ccgan_tf.data import neighbours

SIDE = 32
# The largest sets that are taken for copies. Frames share a shape, while copies tend to differ.
MOST_OF_ONE_SHAPE, MOST_OF_ANY_SHAPE = 12, 40

Thumbnails = Callable[[np.ndarray], np.ndarray]

_BATCH = 256
_CANDIDATES = 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_STEPS = 8  # Trims are counted in eighths of a thumbnail's pixel,
_MOST_TRIM = 34  # up to 13% of its side.
_VIEW, _TILES = 24, 6


class _Overlay(NamedTuple):
    """Pairs laid over each other. Amounts are root mean squares in grey levels, [N, tiles]."""

    trims: np.ndarray
    detail: np.ndarray
    error: np.ndarray

    @property
    def moved(self) -> np.ndarray:
        return np.count_nonzero(self.trims, axis=(1, 2)) > 0


def groups(thumbnails: Thumbnails, shapes: np.ndarray) -> np.ndarray:
    """A number below N for each picture, which only its copies share.

    `thumbnails(rows)` gives uint8 [len(rows), SIDE, SIDE, 3], each a whole frame squeezed to a
    square. `shapes` is [N, 2], the originals' heights and widths.
    """
    if len(shapes) < 2:
        return np.arange(len(shapes))
    # The search draws rows at random, so they are put in an order that depends on content alone.
    digests = _each(_digest, thumbnails, len(shapes))
    order = np.lexsort((*shapes.T, digests))
    return _groups(lambda rows: thumbnails(order[rows]), shapes[order])[np.argsort(order)]


def _groups(thumbnails: Thumbnails, shapes: np.ndarray) -> np.ndarray:
    candidates, rivals = _search(_each(_describe, thumbnails, len(shapes)), shapes)
    judge = _Judge(thumbnails, shapes, rivals)
    group = everyone = np.arange(len(shapes))
    # Nearest first, so that most pairs within a group are never compared.
    for rank, others in enumerate(candidates.T):
        tried = (candidates[others, :rank] == everyone[:, None]).any(1)
        open_rows = np.flatnonzero((others >= 0) & ~tried & (group != group[others]))
        if len(open_rows):
            pairs = np.unique(np.sort(np.stack([open_rows, others[open_rows]], 1)), axis=0)
            copies = np.concatenate([judge.are_copies(*batch.T) for batch in _batches(pairs)])
            group = neighbours.joined(group, *pairs[copies].T)
    return group


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_BATCH, len(rows), _BATCH))


def _each(
    function: Callable[[np.ndarray], np.ndarray], thumbnails: Thumbnails, count: int
) -> np.ndarray:
    """`function` of all thumbnails, with only a batch of them in memory."""
    first, *rest = _batches(np.arange(count))
    head = function(thumbnails(first))
    results = np.empty((count, *head.shape[1:]), head.dtype)
    results[first] = head
    for rows in rest:
        results[rows] = function(thumbnails(rows))
    return results


def _digest(pixels: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(p.tobytes()).digest()[:8] for p in pixels), "<u8")


def _describe(pixels: np.ndarray) -> np.ndarray:
    """Edges in 8 directions and colour, pooled over regions so wide that a crop changes little."""

    def unit(values: np.ndarray, floor: float) -> np.ndarray:
        return values / (np.linalg.norm(values, axis=1, keepdims=True) + floor)

    pixels, shrink = pixels.astype(np.float32), _bells(16, 1 / 32, 1 / 32)
    small = shrink @ (pixels @ _LUMA) @ shrink.T
    falling, rising = small[:, 1:, 1:] - small[:, :-1, :-1], small[:, :-1, 1:] - small[:, 1:, :-1]
    slopes = np.stack([falling, rising, 0.7 * (falling + rising), 0.7 * (falling - rising)], 1)
    slopes = np.maximum(np.hstack([slopes, -slopes]), 0).reshape(-1, 15 * 15)
    thirds, halves = _bells(3, 0.1, 0.25, side=15), _bells(2, 0.15, 0.28)
    edges = np.sqrt(slopes @ np.kron(thirds, thirds).T).reshape(len(pixels), -1)
    colours = _chroma(np.moveaxis(pixels, 3, 0)).reshape(-1, SIDE**2) @ np.kron(halves, halves).T
    edges, colours = edges - edges.mean(1, keepdims=True), colours.reshape(len(pixels), -1)
    return np.hstack([unit(edges, 0.01), 0.6 * unit(colours, 20)])


def _search(descriptors: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each picture's likely copies, nearest first, and of its two rivals; -1: none."""
    rivals, reach = np.full((len(shapes), 2), -1), np.full(len(shapes), np.inf)

    def offer_rivals(rows: np.ndarray, near: np.ndarray, distances: np.ndarray, most: int) -> None:
        if len(rows) > most:
            closer = distances[:, most - 1] < reach[rows]
            rivals[rows[closer]] = rows[near[closer, most - 1 :]]
            reach[rows[closer]] = distances[closer, most - 1]

    near, distances = neighbours.nearest(descriptors, MOST_OF_ANY_SHAPE + 1, trees=12)
    offer_rivals(np.arange(len(shapes)), near, distances, MOST_OF_ANY_SHAPE)
    near, distances = near[:, :_CANDIDATES].copy(), distances[:, :_CANDIDATES].copy()
    order = np.lexsort(shapes.T)
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(shapes[order], axis=0).any(1))):
        if len(rows) > MOST_OF_ONE_SHAPE:
            found = neighbours.nearest(descriptors[rows], MOST_OF_ONE_SHAPE + 1, trees=2)
            offer_rivals(rows, *found, MOST_OF_ONE_SHAPE)
    # This also spares the frames of a large crowd nearly all comparisons.
    likely = distances < 0.7 * reach[:, None]
    likely[reach > 0.25, :2] = True  # A crop may be barely nearer than unrelated photos are.
    return np.where(likely & (distances < 0.8), near, -1), rivals


class _Judge:
    """Decides on pairs of rows. Holds all thumbnails in grey, as each is read many times."""

    def __init__(self, thumbnails: Thumbnails, shapes: np.ndarray, rivals: np.ndarray):
        self.thumbnails, self.shapes, self.rivals = thumbnails, shapes, rivals
        self.grey = _each(lambda p: np.rint(p @ _LUMA).astype(np.uint8), thumbnails, len(shapes))

    def are_copies(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        overlay = _overlay(self.grey[first], self.grey[second])
        plain = _is_plain(self.grey[first]) | _is_plain(self.grey[second])
        # The fewer pixels a file has, the more of its encoder's noise reaches the thumbnail.
        coarseness = SIDE**2 / np.minimum(self.shapes[first], self.shapes[second]).prod(1)
        coarseness = coarseness.clip(max=1.5)
        one_shape = (self.shapes[first] == self.shapes[second]).all(1)
        copies = _details_agree(overlay, coarseness, one_shape, plain)
        for one, other in (first, second), (second, first):
            ask = np.flatnonzero(copies & (self.rivals[one, 0] >= 0))
            if len(ask):
                copies[ask] = self._beats_rivals(
                    one[ask], other[ask], overlay.error[ask], plain[ask]
                )
        if len(ask := np.flatnonzero(copies)):
            pixels = self.thumbnails(first[ask]), self.thumbnails(second[ask])
            copies[ask] = _colours_agree(*pixels, overlay.trims[ask], coarseness[ask], plain[ask])
        return copies

    def _beats_rivals(
        self, rows: np.ndarray, partners: np.ndarray, error: np.ndarray, plain: np.ndarray
    ) -> np.ndarray:
        """Whether the partner is closer than the rivals by more than a small object explains."""
        grey, rivals = self.grey[rows], self.grey[self.rivals[rows].T]
        overlays = [_overlay(grey, rival) for rival in rivals]
        beaten = counted = np.ones(error.shape, bool)
        for overlay in overlays:
            # Jitter and changes of light leave a share of the detail even in an overlay of one
            # scene. Without this allowance, frames that happen to share them would stand out.
            share = np.where(overlay.moved, 0.25, 0.06) * np.where(plain, 0.4, 1)
            beaten = beaten & (
                error + 0.1 < 0.6 * (overlay.error - share[:, None] * overlay.detail)
            )
            counted = counted & (overlay.detail > 0.2)
        beats = (beaten & counted).sum(1) > 0.3 * counted.sum(1)
        ask = ~beats & ~plain & _differs_by_noise(overlays[0]) & _differs_by_noise(overlays[1])
        if ask.any():
            # Among frames, a copy is known by having its original's noise, in most tiles.
            mine = _grain(grey[ask], rivals[0][ask])
            theirs = _grain(self.grey[partners[ask]], rivals[1][ask])
            beats[ask] = np.median((mine * theirs).mean((2, 4)), (1, 2)) > 0.18
        return beats


def _is_plain(grey: np.ndarray) -> np.ndarray:
    """Whether a few tones fill most of a picture, as with a digit or a simple drawing."""
    tones = grey.reshape(len(grey), -1) // 4 + 64 * np.arange(len(grey))[:, None]
    counts = np.bincount(tones.ravel(), minlength=64 * len(grey)).reshape(-1, 64)
    return np.sort(counts)[:, -3:].sum(1) > 0.75 * SIDE**2


def _details_agree(
    overlay: _Overlay, coarseness: np.ndarray, one_shape: np.ndarray, plain: np.ndarray
) -> np.ndarray:
    """Whether the error is small overall, and in every tile, where a flaw would show."""
    moved, detail = overlay.moved, overlay.detail.mean(1)
    # The thumbnails of a crop and its original are sampled at different places, and alias.
    allowed = 0.6 + 5 * coarseness + np.where(moved, 0.15 * detail, 0)
    allowed = allowed[:, None] + np.where(moved, 0.3, 0.12)[:, None] * overlay.detail
    everywhere = (overlay.error < allowed).all(1)
    # Plain pictures come close by chance, and any circle is a crop of a smaller one.
    share = np.where(plain, np.where(one_shape, 0.08, 0.16), 0.42)
    overall = overlay.error.mean(1) + 0.1 < share * detail
    jitter = one_shape & (np.abs(overlay.trims.sum(2)).max(1) < _STEPS / 2)  # A shift, no zoom.
    return everywhere & overall & ~(moved & (plain | jitter))


def _colours_agree(
    first: np.ndarray,
    second: np.ndarray,
    trims: np.ndarray,
    coarseness: np.ndarray,
    plain: np.ndarray,
) -> np.ndarray:
    one = _view(np.moveaxis(first, 3, 0).astype(np.float32, order="C"), trims, 8)
    other = _view(np.moveaxis(second, 3, 0).astype(np.float32, order="C"), -trims, 8)
    hues, allowed = np.stack([_chroma(one), _chroma(other)]), 6 + 6 * coarseness
    hue_error = (np.abs(hues[0] - hues[1]) - 0.15 * np.abs(hues).max(0)).max((1, 2, 3))
    # A photo may have been brightened, but a drawing in another shade is another drawing.
    light_error = np.abs(one - other).max((0, 2, 3))
    return (hue_error < allowed) & (light_error < np.where(plain, allowed, 60))


def _differs_by_noise(overlay: _Overlay) -> np.ndarray:
    """Whether busy parts differ no more than calm ones, which rules out jitter and new light."""
    by_detail = np.take_along_axis(overlay.error, np.argsort(overlay.detail), 1)
    calm, _, busy = np.median(by_detail.reshape(len(by_detail), 3, -1), 2).T
    return ~overlay.moved & (busy < 1.3 * calm) & (calm < 0.3 * overlay.detail.mean(1))


def _grain(frames: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The signs of the fine differences, by tile, so that an object counts no more than noise."""
    blur = _bells(SIDE, 1 / SIDE, 0.5 / SIDE)
    one, other = (
        (grey - blur @ grey @ blur.T).reshape(-1, 4, 8, 4, 8) for grey in (frames, rivals)
    )
    scene, difference = one + other, one - other
    # A change of light adds a multiple of the scene to each tile.
    light = (difference * scene).sum((2, 4), keepdims=True)
    difference -= scene * light / (np.square(scene).sum((2, 4), keepdims=True) + 1)
    return np.where(np.abs(difference) > 0.05, np.sign(difference), 0)


def _overlay(first: np.ndarray, second: np.ndarray) -> _Overlay:
    """The pairs as they lie, or aligned where that clearly fits better."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    trims = _align(first, second)
    overlay = _compare(first, second, np.zeros_like(trims))
    rows = np.flatnonzero(trims.any((1, 2)))
    aligned = _compare(first[rows], second[rows], trims[rows])
    better = np.sqrt(aligned.error).mean(1) < 0.85 * np.sqrt(overlay.error[rows]).mean(1)
    for kept, offered in zip(overlay, aligned, strict=True):
        kept[rows[better]] = offered[better]
    return overlay


def _align(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Trims [N, axis, end] that leave both with the same view; negative ones are the second's.

    Gauss-Newton steps from coarse to fine, which fit brightness and contrast too.
    """
    trims = np.zeros((len(first), 2, 2), int)
    for side, steps in (8, 6), (16, 4):
        slope = np.asarray(np.gradient(np.eye(side, dtype=np.float32), axis=0))
        slope *= side / (SIDE * _STEPS)
        along = (np.arange(side, dtype=np.float32) + 0.5) / side
        rows = np.arange(len(first))
        for _ in range(steps):
            one = _view(first[rows], trims[rows], side)
            other = _view(second[rows], -trims[rows], side)
            mean = (one + other) / 2
            down, across = slope @ mean, mean @ slope.T
            moves = [down * (1 - along[:, None]), -down * along[:, None]]
            moves += [across * (1 - along), -across * along]
            light = [mean - mean.mean((1, 2), keepdims=True), np.ones_like(mean)]
            terms = np.stack([*moves, *light, other - one], 1).reshape(len(rows), 7, side * side)
            products = terms[:, :6] @ terms.swapaxes(1, 2)
            step = np.linalg.solve(products[..., :6] + 0.1 * np.eye(6), products[..., 6:])[:, :4]
            # Damped, because differences of neighbours understate the slope of fine detail.
            step = np.rint(0.65 * step).astype(int).reshape(-1, 2, 2)
            trims[rows] = (trims[rows] + step).clip(-_MOST_TRIM, _MOST_TRIM)
            rows = rows[step.any((1, 2))]
            if not len(rows):
                break
    return trims


def _compare(first: np.ndarray, second: np.ndarray, trims: np.ndarray) -> _Overlay:
    """Compares fine detail only, and lets each tile's contrast differ a little."""
    blur = _bells(_VIEW, 1.5 / _VIEW, 0.5 / _VIEW, side=_VIEW)
    bands = np.repeat(np.eye(_TILES, dtype=np.float32), _VIEW // _TILES, 1) * _TILES / _VIEW
    views = _view(first, trims, _VIEW), _view(second, -trims, _VIEW)
    one, other = (view - blur @ view @ blur.T for view in views)
    own, others, shared = (
        (bands @ product @ bands.T).reshape(-1, _TILES**2)
        for product in (one * one, other * other, one * other)
    )
    gain = np.sqrt((own + 0.01) / (others + 0.01)).clip(0.8, 1.25)
    error = np.sqrt(np.abs(own / gain + others * gain - 2 * shared))
    return _Overlay(trims, np.sqrt((own + others) / 2), error)


def _view(planes: np.ndarray, trims: np.ndarray, side: int) -> np.ndarray:
    """What the positive trims [N, axis, end] leave of [..., N, SIDE, SIDE], shrunk to `side`."""
    down, across = (_samplers(side)[tuple(ends.T)] for ends in trims.clip(0).swapaxes(0, 1))
    return down @ planes @ across.swapaxes(1, 2)


@functools.cache
def _samplers(side: int) -> np.ndarray:
    """[start, end, side, SIDE]: matrices that trim an axis at both ends and shrink the rest."""
    trims = np.arange(_MOST_TRIM + 1, dtype=np.float32) / _STEPS
    start, end = trims[:, None, None], trims[None, :, None]
    pixels = np.arange(SIDE, dtype=np.float32)
    places = start + (pixels + 0.5) * (SIDE - start - end) / SIDE - 0.5
    offsets = places[..., None] - pixels
    lanczos = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return _bells(side, 0.65 / side, 0.5 / side) @ (lanczos / lanczos.sum(-1, keepdims=True))


@functools.cache
def _bells(count: int, width: float, margin: float, side: int = SIDE) -> np.ndarray:
    """Evenly spaced Gaussian weights [count, side]. Width and margin are shares of the side."""
    offsets = (np.arange(side) + 0.5) / side - np.linspace(margin, 1 - margin, count)[:, None]
    weights = np.exp(-0.5 * np.square(offsets / width))
    weights[weights < 1e-6] = 0  # Denormal floats are slow.
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _chroma(channels: np.ndarray) -> np.ndarray:
    """Red and blue less grey, [3, N, H, W] -> [N, 2, H, W]."""
    red, green, blue = channels
    grey = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
    return np.stack([red - grey, blue - grey], 1)
