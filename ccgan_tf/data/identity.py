"""Which pictures are one: those of one identity, and their near-copies."""

import numpy as np

from ccgan_tf.base import console
from ccgan_tf.config.intake import ORDINARY
from ccgan_tf.data import copies, reading
from ccgan_tf.data.cache import PictureCache
from ccgan_tf.data.dataset import Images

_WORTH_SAYING = 10_000  # Pictures. Grouping fewer takes a few seconds at most.


def originals(identities: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
    """For each picture, the identity of the best in its group of copies.

    That is the largest, so a further small copy does not change it, and then the one of the lowest
    rank. A picture whose thumbnail is not in the cache is alone in its group.
    """
    cache = PictureCache()
    distinct, first_seen, positions = np.unique(identities, return_index=True, return_inverse=True)
    ranks = np.zeros(len(distinct)) if ranks is None else ranks[first_seen]
    shapes = cache.shapes(distinct)
    is_known, best = shapes[:, 0] > 0, distinct.copy()
    known, shapes = distinct[is_known], shapes[is_known]

    def compute() -> np.ndarray:
        if len(known) > _WORTH_SAYING:
            console.say(f"Looking for copies among {len(known):,} pictures.")
        return copies.groups(lambda rows: cache.thumbnails(known[rows]), shapes)

    if len(known):
        groups = cache.grouping(known, compute)
        largest_first = np.lexsort([ranks[is_known], -shapes.prod(1)])
        numbers, first = np.unique(groups[largest_first], return_index=True)
        best[is_known] = known[largest_first[first]][np.searchsorted(numbers, groups)]
    return np.asarray(best[positions])


def are_copies(identities: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each picture is one of the others, or a near-copy of one."""
    if not (len(identities) and len(others)):
        return np.zeros(len(identities), bool)
    best = originals(np.concatenate([identities, others]))
    return np.isin(best[: len(identities)], best[len(identities) :])


def are_known(identities: np.ndarray) -> bool:
    """Whether near-copies of all these pictures can be recognized."""
    return bool(PictureCache().shapes(identities).all())


def make_known(images: Images) -> None:
    """Caches the thumbnails of images that came as arrays, and not from files."""
    identities = images.identities()
    unknown = PictureCache().shapes(identities)[:, 0] == 0
    pictures = []
    for identity, pixels in zip(identities[unknown].tolist(), images[unknown], strict=True):
        picture = reading.of_pixels(pixels, len(pixels), ORDINARY, identify=True).picture
        assert picture
        pictures.append(((str(identity), ""), picture._replace(identity=identity)))
    PictureCache().add(pictures)
