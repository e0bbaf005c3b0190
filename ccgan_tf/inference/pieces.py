"""Square pieces of an image: cutting them out, and blending overlapping ones into its hole."""

import numpy as np


def cut(image: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """[H, W, ...] and top left corners [N, 2] -> [N, side, side, ...]."""
    windows = np.lib.stride_tricks.sliding_window_view(image, (side, side), (0, 1))
    return np.moveaxis(windows, (-2, -1), (2, 3))[tuple(corners.T)]


class Blend:
    """A weighted sum of pieces. It keeps only the hole's pixels, so a large photo costs little."""

    def __init__(self, hole: np.ndarray) -> None:
        self._hole, self._pixels = hole, np.flatnonzero(hole)
        self._sums = np.zeros((5, len(self._pixels)), np.float32)  # RGB, weights, their squares.

    def add(self, corners: np.ndarray, pieces: np.ndarray) -> None:
        """Each of `pieces`, [N, side, side, 3], counts most in its middle."""
        side = pieces.shape[1]
        number, y, x = np.nonzero(cut(self._hole, corners, side))
        pixels = (corners[number, 0] + y) * self._hole.shape[1] + corners[number, 1] + x
        bell = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side) ** 2
        weights, slots = bell[y] * bell[x], np.searchsorted(self._pixels, pixels)
        terms = *(weights * pieces[number, y, x].T), weights, weights**2
        for total, term in zip(self._sums, terms, strict=True):
            np.add.at(total, slots, term)

    def mean(self) -> np.ndarray:
        """[pixels of the hole, 3]."""
        return (self._sums[:3] / self._sums[3]).T

    def mixture(self) -> np.ndarray:
        """The same for pieces of unrelated texture, whose mean would be fainter than each."""
        return (self._sums[:3] / np.sqrt(self._sums[4])).T
