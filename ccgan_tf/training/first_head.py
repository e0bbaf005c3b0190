"""A pretrained trunk's first class head: a linear probe that has learned from the pool too."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from ccgan_tf.base import console
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.inference.classifier import Classifier
from ccgan_tf.model import answers, losses
from ccgan_tf.model.ccgan import CCGAN

MOST_LABELED = 4000
NEIGHBOURS = 10
REACH = 0.8  # The share of an image's belief that comes from its neighbours.
LABEL_WEIGHT = 10.0  # A label counts as much as this many guesses.


def start_head(model: CCGAN, dataset: Dataset) -> None:
    """Sets the class head from the features of the labeled images and a sample of the others."""
    c, classes = model.config, range(len(dataset.classes))
    rng = np.random.default_rng([c.seed, 2])
    quota = -(-MOST_LABELED // len(classes))
    chosen = [rng.permutation(dataset.labeled.members(k))[:quota] for k in classes]
    labeled = dataset.labeled[np.unique(np.concatenate(chosen))]
    images = labeled.images
    if not dataset.multi_label:
        images += dataset.unlabeled.sample(c.spread, c.seed)
    classifier = Classifier(model.classifier, c, dataset.classes, dataset.multi_label)

    def features_of(views: Iterable[np.ndarray], count: int) -> np.ndarray:
        bar = console.progress("Fitting the head", count, iterable=views, unit="", delay=1)
        return np.concatenate([batch.features for batch in classifier.stream(bar)])

    features = features_of(images, len(images))
    rows = losses.label_rows(tf.constant(labeled.labels), len(classes)).numpy()
    kernel, bias = fit_head(features, rows, dataset.multi_label, c.balance)
    if len(features) > len(rows):  # The pool need not have the labels' proportions.
        # The root halves the estimate's unevenness, much of which is the head's own bias.
        shares = tf.reduce_mean(tf.nn.softmax(features @ kernel + bias), 0) ** 0.5
        model.class_shares.assign(shares / tf.reduce_sum(shares))
    weights = {"class_head": (kernel, bias)}
    if model.classifier.mirror_head is not None:  # What mirroring the labeled images would change.
        features[: len(rows)] = features_of((x[:, ::-1] for x in labeled.images), len(rows))
        other_kernel, other_bias = fit_head(features, rows, dataset.multi_label, c.balance)
        weights["mirror_head"] = other_kernel - kernel, other_bias - bias
    for network in model.discriminator, model.classifier:
        for name, (kernel, bias) in weights.items():
            # A head that reads the whole map gets the same weights at each position.
            head = getattr(network, name)
            positions = head.kernel.shape[0] // len(kernel)
            head.set_weights([np.tile(kernel, (positions, 1)) / positions, bias])


def fit_head(
    features: np.ndarray, labels: np.ndarray, multi_label: bool, balance: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias for features [N, C], of which the first have the label rows `labels`."""
    centre = features.mean(0)
    scale = np.sqrt(np.square(features - centre).sum(1).mean()) + 1e-12
    x, count = (features - centre) / scale, len(labels)
    directions = x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-12)
    weights = np.full(len(x), LABEL_WEIGHT, np.float32)
    if len(x) > count:
        kernel, bias = _regress(directions[:count], labels, weights[:count], multi_label, balance)
        logits = directions @ kernel + bias
        beliefs = tf.nn.softmax(2 * logits / (logits.std() + 1e-12)).numpy()
        beliefs[:count] = LABEL_WEIGHT * labels
        labels = np.concatenate([labels, _spread(directions, beliefs)[count:]])
        weights[count:] = 1
    kernel, bias = _regress(x, labels, weights, multi_label, balance)
    return kernel / scale, bias - centre @ kernel / scale


def _spread(directions: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """Smooths beliefs [N, K] over the graph of nearest neighbours (Zhou et al., 2004).

    The classes' shares are left free: forcing them to be equal loses on an uneven pool.
    """
    count = len(directions)
    pieces = np.array_split(directions, -(-count // 1000))
    found = [tf.math.top_k(piece @ directions.T, min(NEIGHBOURS + 1, count)) for piece in pieces]
    similarity, nearest = (np.concatenate(part)[:, 1:] for part in zip(*found, strict=True))
    edges = np.stack([np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()], 1)
    edges, strength = (
        np.vstack([edges, edges[:, ::-1]]),
        np.tile(similarity.clip(0).ravel() ** 3, 2),
    )
    degree = np.bincount(edges[:, 0], strength, count) + 1e-12
    graph = tf.SparseTensor(
        edges, np.float32(strength / np.sqrt(degree[edges].prod(1))), [count] * 2
    )
    spread = beliefs
    for _ in range(20):
        spread = REACH * tf.sparse.sparse_dense_matmul(graph, spread).numpy() + beliefs
    sharpened = (spread / spread.max(1, keepdims=True)) ** 4
    return np.asarray(sharpened / sharpened.sum(1, keepdims=True))


def _regress(
    x: np.ndarray, targets: np.ndarray, weights: np.ndarray, multi_label: bool, balance: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression on rows of about unit length, by 300 steps of Nesterov's method."""
    if balance and not multi_label:  # Each class counts equally.
        weights = weights * (targets / (weights @ targets + 1e-12)).sum(1)
    decay, shares = 0.3 / len(x), (weights / weights.sum())[:, None]
    x = np.pad(x, [(0, 0), (0, 1)], constant_values=0.3)
    rate = 2 / (np.linalg.eigvalsh(x.T @ (shares * x))[-1] + 4 * decay)
    solution = velocity = np.zeros((x.shape[1], targets.shape[1]), np.float32)
    for step in range(300):
        ahead = solution + step / (step + 3) * velocity
        errors = answers.probabilities(x @ ahead, multi_label).numpy() - targets
        gradient = x.T @ (shares * errors * (targets >= 0)) + decay * ahead
        velocity = ahead - rate * gradient - solution
        solution = solution + velocity
    return solution[:-1], 0.3 * solution[-1]
