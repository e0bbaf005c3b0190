"""Batches as a pure function of the seed and the step, so a resumed run sees the same ones."""

import functools
import itertools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ccgan_tf.data.dataset import Dataset, Images, Split


class Batches:
    """Walks through the labeled images and the pool, each reshuffled for every pass.

    With `balance`, a pass through the labeled images draws each class equally often. A batch has
    `size` labeled images, and `ratio` times as many from the pool.
    """

    def __init__(self, dataset: Dataset, size: int, seed: int, balance: bool, ratio: int) -> None:
        self.size, self._labeled = size, dataset.labeled
        self._pool, self._pool_size = dataset.pool, ratio * size
        groups = [np.arange(len(self._labeled))]
        if balance:
            groups = [g for g in map(self._labeled.members, range(len(dataset.classes))) if len(g)]
        self._labeled_order = _order(groups, (seed, 0))
        self._pool_order = _order([np.arange(len(self._pool))], (seed, 1))

    def labeled(self, step: int) -> Split:
        return self._labeled[self._labeled_order(step * self.size + np.arange(self.size))]

    def unlabeled(self, step: int) -> Images:
        return self._pool[self._pool_order(step * self._pool_size + np.arange(self._pool_size))]

    def at(self, step: int, share: int = 0, shares: int = 1) -> dict[str, np.ndarray]:
        """One replica's share of the batch of this step. No other image is read."""
        rows = np.split(np.arange(self.size), shares)[share]
        labeled = self.labeled(step)[rows]
        batch = {"labels": labeled.labels.astype(np.int32)}
        batch["labeled"], batch["labeled_extents"] = labeled.images.padded()
        if self._pool_size:
            unlabeled = self.unlabeled(step)[np.split(np.arange(self._pool_size), shares)[share]]
            batch["unlabeled"], batch["unlabeled_extents"] = unlabeled.padded()
        return batch

    def distributed(
        self, strategy: tf.distribute.Strategy, first_step: int
    ) -> tf.distribute.DistributedDataset:
        def on_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replicas = context.num_replicas_in_sync
            local = replicas // context.num_input_pipelines
            shares = range(
                context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local
            )
            example = self.at(first_step, shares[0], replicas)
            data = tf.data.Dataset.from_generator(
                lambda: (
                    self.at(t, s, replicas) for t in itertools.count(first_step) for s in shares
                ),
                output_signature={k: tf.TensorSpec(v.shape, v.dtype) for k, v in example.items()},
            )
            # Known to be endless, it keeps its static batch size on several workers.
            return data.repeat().prefetch(2 * local)

        return strategy.distribute_datasets_from_function(on_worker)


def _order(groups: list[np.ndarray], seed: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    """Maps positions in an endless stream to members of the groups, which get equal shares."""
    quota = -(-sum(map(len, groups)) // len(groups))
    length = quota * len(groups)

    @functools.lru_cache(maxsize=2)
    def one_pass(number: int) -> np.ndarray:
        rng = np.random.default_rng([*seed, number])
        return rng.permutation(
            np.concatenate([np.resize(rng.permutation(g), quota) for g in groups])
        )

    return lambda positions: np.array(
        [one_pass(p // length)[p % length] for p in positions.tolist()]
    )
