"""Hierarchical clustering of the prototypes: average linkage on their graph, and Ward's method on points."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components

# At 0.5, linkage would not depend on size, and stray groups would stay apart. At 1, small ones merge first.
_SIZE_EXPONENT = 0.62
_GAP, _LEAST_BALANCE = 5, 0.25  # the fall in the largest conductance, and the balance, that mark `pieces`

Merges = np.ndarray  # [P - 1, 2]. As in SciPy, merge i joins two nodes into node P + i.


class GraphTree(NamedTuple):
    merges: Merges
    # The numbers of groups at which the graph is nearly disconnected, other than into one piece and outliers.
    pieces: list[int]


def ward_tree(points: np.ndarray) -> Merges:
    squares = np.square(points).sum(axis=1)
    distances = np.sqrt((squares[:, None] + squares - 2 * points @ points.T).clip(min=0))
    return linkage(distances[~np.tri(len(points), dtype=bool)], "ward")[:, :2].astype(np.int64)


def graph_tree(links: np.ndarray) -> GraphTree:
    """Average linkage: merges the pair with the largest link over a power of the product of their degrees.

    A group with less than half of its edge weight inside it counts as closer to all others.
    """
    links, degrees, count = links.copy(), links.sum(axis=1), len(links)
    factors, everyone, nodes = _factor(links.diagonal(), degrees), np.arange(count), np.arange(count)
    closeness = links * np.outer(factors, factors)
    np.fill_diagonal(closeness, -1)
    partners, merges = closeness.argmax(axis=1), np.empty((count - 1, 2), np.int64)
    conductances, pieces = 1 - links.diagonal() / degrees, []
    for step in range(count - 1):
        finer_conductance = conductances.max()
        kept = int(closeness[everyone, partners].argmax())
        gone = partners[kept]
        merges[step], nodes[kept] = (nodes[kept], nodes[gone]), count + step
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        degrees[kept] += degrees[gone]
        factors[kept], factors[gone] = _factor(links[kept, kept], degrees[kept]), 0
        closeness[kept] = np.where(factors > 0, links[kept] * factors * factors[kept], -1)
        closeness[:, kept] = closeness[kept]
        closeness[gone] = closeness[:, gone] = closeness[kept, kept] = -1
        # Any other pair is as close as before, and a pair with `kept` is found from its side.
        stale = ((partners == kept) | (partners == gone)) & (factors > 0)
        partners[stale] = closeness[stale].argmax(axis=1)
        conductances[kept], conductances[gone], degrees[gone] = 1 - links[kept, kept] / degrees[kept], 0, 0
        if finer_conductance > _GAP * conductances.max() and balance(degrees) > _LEAST_BALANCE:
            pieces.append(count - step - 1)
    return GraphTree(merges, pieces)


def balance(degrees: np.ndarray) -> float:
    """The share of the edges that would run between random groups with these degrees."""
    return float(1 - np.square(degrees / degrees.sum()).sum())


def cut(merges: Merges, count: int) -> np.ndarray:
    """Cuts the tree into `count` groups, and returns each leaf's group."""
    leaves = len(merges) + 1
    children = merges[: leaves - count].ravel()
    parents = leaves + np.arange(len(children)) // 2
    forest = sparse.csr_array((np.ones(len(children)), (children, parents)), (2 * leaves - count,) * 2)
    return connected_components(forest, directed=False)[1][:leaves].astype(np.int64)


def _factor(inside: np.ndarray, degree: np.ndarray) -> np.ndarray:
    return degree**-_SIZE_EXPONENT / np.minimum(np.maximum(2 * inside / degree, 0.1), 1)
