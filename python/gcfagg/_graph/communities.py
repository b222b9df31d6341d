"""Communities of a graph: found too fine by Louvain's method, merged to a given number, and put to a vote."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from gcfagg_ext._communities import move_nodes

from .neighbours import diagonal, membership


def renumbered(labels: np.ndarray) -> np.ndarray:
    """From 0, without gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def between(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The graph of the groups, in which a group's own edges are a loop."""
    groups = membership(labels)
    return groups @ graph @ groups.T.tocsr()


def thinned(graph: sparse.csr_array, count: int) -> sparse.csr_array:
    """Each node's loop and `count` heaviest other edges, which also take the weight of the rest."""
    loops = diagonal(graph.diagonal())
    others = (graph - loops).tocsr()
    for start, end in pairwise(others.indptr):
        if len(weights := others.data[start:end]) > count:
            total = weights.sum()
            weights[np.argpartition(weights, -count)[:-count]] = 0
            weights *= total / weights.sum()
    others.eliminate_zeros()
    return ((others + others.T) / 2 + loops).tocsr()


def moved(
    graph: sparse.csr_array, resolution: float, rng: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """The labels at which no single node's move raises the modularity. By default each node starts alone."""
    volumes = graph.sum(axis=1)
    start = np.arange(len(volumes)) if start is None else start
    arrays = (graph.indptr, graph.indices, graph.data, volumes, rng.permutation(len(volumes)), start)
    starts, ends, weights, sizes, order, labels = map(torch.from_numpy, arrays)
    return renumbered(
        move_nodes(starts, ends, weights, sizes, order, labels, resolution / volumes.sum()).numpy()
    )


def louvain(graph: sparse.csr_array, resolution: float, rng: np.random.Generator) -> np.ndarray:
    """With the nodes of every level moved again on the way back."""
    labels = moved(graph, resolution, rng)
    if labels.max() + 1 == len(labels):
        return labels
    return moved(graph, resolution, rng, louvain(between(graph, labels), resolution, rng)[labels])


def merged(links: np.ndarray, exponent: float, counts: Iterable[int]) -> dict[int, np.ndarray]:
    """The groups' labels for each number of clusters, from merging the most closely linked pair in turn.

    Closeness is the `links` between two groups over (the product of their volumes) ** exponent. At 0.5 it
    does not depend on size, so a small group stays apart if it is distinct. At 1, small groups merge first.
    At either, a group that keeps less than half of its edges to itself is closer to all others.
    """
    links, volumes, wanted = links.copy(), links.sum(axis=1), set(counts)
    factors, labels = _factor(links.diagonal(), volumes, exponent), np.arange(len(links))
    closeness = links * np.outer(factors, factors)
    np.fill_diagonal(closeness, -1)
    partners, found = closeness.argmax(axis=1), {}
    everyone = np.arange(len(links))
    for count in range(len(links), min(wanted) - 1, -1):
        if count in wanted:
            found[count] = renumbered(labels)
        if count == 1:
            break
        kept = int(closeness[everyone, partners].argmax())
        gone = partners[kept]
        labels[labels == gone] = kept
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        volumes[kept] += volumes[gone]
        factors[kept], factors[gone] = _factor(links[kept, kept], volumes[kept], exponent), 0
        closeness[:, kept] = closeness[kept] = np.where(
            factors > 0, links[kept] * factors * factors[kept], -1
        )
        closeness[gone] = closeness[:, gone] = closeness[kept, kept] = -1
        # Any other pair is as close as before, and a pair with `kept` is found from its side.
        stale = ((partners == kept) | (partners == gone)) & (factors > 0)
        partners[stale] = closeness[stale].argmax(axis=1)
    return found


def _factor(inside: np.ndarray, volume: np.ndarray, exponent: float) -> np.ndarray:
    return volume**-exponent / (2 * inside / volume).clip(0.1, 1)


def _shared(first: np.ndarray, second: np.ndarray, sizes: np.ndarray | None) -> np.ndarray:
    rows, columns = first.max() + 1, second.max() + 1
    return np.bincount(first * columns + second, sizes, rows * columns).reshape(rows, columns)


def recurrence(
    labels: np.ndarray, count: int, others: Sequence[np.ndarray], sizes: np.ndarray | None = None
) -> np.ndarray:
    """For each of `count` clusters, the Jaccard index of its best match, averaged over the `others`."""
    indices = []
    for other in others:
        shared = _shared(labels, other, sizes)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        indices.append((shared / either.clip(min=1)).max(axis=1))
    return np.pad(np.mean(indices, axis=0), (0, count - 1 - labels.max()))


def majority(partitions: Sequence[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """The most typical of the partitions, with each node moved to where most of them put it."""
    agreement = np.zeros((len(partitions), len(partitions)))
    for i, j in combinations(range(len(partitions)), 2):
        shared = _shared(partitions[i], partitions[j], sizes)
        agreement[i, j] = agreement[j, i] = shared.max(axis=0).sum() + shared.max(axis=1).sum()
    typical, nodes = partitions[int(agreement.sum(axis=1).argmax())], np.arange(len(sizes))
    votes = np.zeros((len(nodes), typical.max() + 1), np.float32)
    votes[nodes, typical] = 0.5
    for labels in partitions:
        matches = linear_sum_assignment(_shared(labels, typical, sizes), maximize=True)[1]
        votes[nodes, matches[labels]] += 1
    return with_all_clusters(votes.argmax(axis=1), typical)


def with_all_clusters(labels: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The labels, but that a cluster which has lost all its `earlier` members gets them back."""
    while (lost := np.bincount(labels, minlength=earlier.max() + 1)[earlier] == 0).any():
        labels = np.where(lost, earlier, labels)
    return labels
