"""Arithmetic on arrays of labels, which number groups from 0."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_LLOYD_ROUNDS = 30


def membership(labels: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """The sparse indicator matrix, [groups, members], so that a product with it sums over each group."""
    starts = np.arange(len(labels) + 1, dtype=np.int32)
    entries = (np.ones(len(labels), np.float32), labels.astype(np.int32), starts)
    return sparse.csc_array(entries, (count or labels.max() + 1, len(labels))).tocsr()


def between(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """Contracts each group to one node, summing the edges. Edges within a group become a self-loop."""
    groups = membership(labels)
    return groups @ graph @ groups.T.tocsr()


def group_means(values: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = membership(labels) * (weights / np.bincount(labels, weights)[labels]).astype(values.dtype)
    return shares.tocsr() @ values


def with_all_clusters(labels: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Returns `labels`, except that a cluster which has become empty gets its `earlier` members back."""
    while (lost := np.bincount(labels, minlength=earlier.max() + 1)[earlier] == 0).any():
        labels = np.where(lost, earlier, labels)
    return labels


def lloyd(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Lloyd's k-means iteration from the given labels. No cluster becomes empty."""
    for _ in range(_LLOYD_ROUNDS):
        centres, earlier = group_means(points, labels, weights), labels
        nearest = (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        labels = with_all_clusters(nearest, earlier)
        if (labels == earlier).all():
            break
    return labels


def contingency(first: np.ndarray, second: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    rows, columns = first.max() + 1, second.max() + 1
    return np.bincount(first * columns + second, weights, rows * columns).reshape(rows, columns)


def recurrence(
    labels: np.ndarray, count: int, others: Sequence[np.ndarray], weights: np.ndarray | None = None
) -> np.ndarray:
    """For each of `count` clusters, the Jaccard index of its best match, averaged over the `others`."""
    indices = []
    for other in others:
        shared = contingency(labels, other, weights)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        indices.append((shared / np.where(either > 0, either, 1)).max(axis=1))
    return np.pad(np.mean(indices, axis=0), (0, count - 1 - labels.max()))
