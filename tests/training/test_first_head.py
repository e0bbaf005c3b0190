import numpy as np

from ccgan_tf.training import first_head


def test_the_pool_moves_the_first_heads_boundary_into_the_gap(rng):
    """Two long clusters, with labels at their far ends that suggest a boundary across both."""
    side = np.arange(600) % 2
    features = rng.normal(size=(600, 8)) * [0.1, *[0.4] * 7] + 5
    features[:, 0] += 2 * side - 1
    features[:2, 1] = 3.5, 6.5

    def accuracy(rows):
        kernel, bias = first_head.fit_head(np.float32(features[:rows]), np.eye(2, dtype="f"), False)
        return ((features @ kernel + bias).argmax(1) == side).mean()

    assert accuracy(2) < 0.97 < 0.99 < accuracy(600)


def test_the_first_head_learns_several_labels_and_skips_ignored_ones(rng):
    features = rng.normal(size=(400, 6)).astype(np.float32)
    truth = features[:, :3] > 0.5
    kernel, bias = first_head.fit_head(
        features, np.where(rng.random((400, 3)) < 0.5, -1, truth), True
    )
    assert ((features @ kernel + bias > 0) == truth).mean() > 0.95
