"""Nearest neighbours and connected components, in time near linear in the number of points."""

from collections.abc import Iterator

import numpy as np

_LEAF = 1024
_PLACE_BITS = _LEAF - 1


def nearest(points: np.ndarray, count: int, trees: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest others, nearest first, and the distances to them.

    [N, D] -> two of [N, min(count, N - 1)]. Exact up to `_LEAF` points. Beyond that, a point is
    compared with those that share a leaf with it in one of `trees` random trees.
    """
    count = min(count, len(points) - 1)
    rng = np.random.default_rng(0)
    # A key is a squared distance's bits above a row, so that sorting keys sorts neighbours.
    unset = np.iinfo(np.int64).max
    best = np.full((len(points), count), unset)
    for _ in range(trees if len(points) > _LEAF else 1):
        for rows in _leaves(points, np.arange(len(points)), rng):
            found = _nearest_in_leaf(points[rows], count)
            keys = (found & ~_PLACE_BITS).astype(np.int64) << 32 | rows[found & _PLACE_BITS]
            keys = np.sort(np.hstack([best[rows], keys]))
            neighbours = keys & 0xFFFFFFFF
            order = np.argsort(neighbours, kind="stable")
            keys, neighbours = (np.take_along_axis(x, order, 1) for x in (keys, neighbours))
            keys[:, 1:][neighbours[:, 1:] == neighbours[:, :-1]] = unset
            best[rows] = np.sort(keys)[:, :count]
    return best.astype(np.int32), np.sqrt((best >> 32).astype(np.int32).view(np.float32))


def _leaves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Halves at the median, so that even equal points end in small leaves."""
    if len(rows) <= _LEAF:
        yield rows
        return
    # A difference of points follows the data's spread, so it parts fewer close pairs.
    first, second = points[rng.choice(rows, 2, replace=False)]
    blocks = np.split(rows, range(_LEAF, len(rows), _LEAF))
    along = np.concatenate([points[block] @ (first - second) for block in blocks])
    for half in np.array_split(rows[np.argpartition(along, len(rows) // 2)], 2):
        yield from _leaves(points, half, rng)


def _nearest_in_leaf(points: np.ndarray, count: int) -> np.ndarray:
    """The bits of the least squared distances, with the neighbour's place in the lowest ones."""
    points = points - points.mean(0)  # Or rounding would swamp the distances in a tight cluster.
    lengths = np.square(points).sum(1)
    squares = points @ (-2 * points.T)
    squares += lengths
    squares += lengths[:, None]
    np.fill_diagonal(squares, np.inf)
    # Floats without a sign sort as their bits do, and a sort is much faster than an argsort.
    keys = squares.view(np.int32)
    keys &= 0x7FFFFFFF & ~_PLACE_BITS
    keys |= np.arange(len(points), dtype=np.int32)
    keys.partition(count)
    return keys[:, :count]


def joined(group: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merges the groups of each pair of rows. `group` names a row's group by its lowest row."""
    group = group.copy()
    while (group[first] != group[second]).any():
        ends = group[first], group[second]
        np.minimum.at(group, np.maximum(*ends), np.minimum(*ends))
        while (group[group] != group).any():
            group = group[group]
    return group
