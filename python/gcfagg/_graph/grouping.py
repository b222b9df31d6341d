"""Small groups of neighbouring samples, whose means a model stores in place of the samples."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .labels import between, group_means
from .neighbours import diagonal, edges, neighbours_among

FEWEST_MEMBERS = 3

_NEIGHBOURS = 10


def groups_in(
    graph: sparse.csr_array, points: np.ndarray, counts: np.ndarray, *, fewest: int, most_groups: int
) -> np.ndarray:
    """Coarsens the graph in rounds, in which groups join their most strongly linked neighbour.

    Returns each node's group. A node stands for `counts` samples. Groups of under `fewest` samples merge
    first. Then, down to `most_groups`, the merges are those that cost least by Ward's criterion, so that a
    rare but distinct class stays apart.
    """
    groups = np.arange(len(points))
    while len(sizes := np.bincount(groups, counts)) > 1:
        is_small, excess = sizes < fewest, len(sizes) - most_groups
        if not is_small.any() and excess <= 0:
            break
        partners, strengths = _strongest_links(graph)
        joins = np.flatnonzero(is_small)
        if not len(joins):
            means = group_means(points, groups, counts)
            costs = np.square(means - means[partners]).sum(axis=1) / (1 / sizes + 1 / sizes[partners])
            order = np.argsort(np.where(strengths > 0, costs, np.inf), kind="stable")
            joins = order[: min(excess, len(sizes) // 2)]
        if not strengths[joins].any():  # the graph has fallen into pieces
            graph = _neighbour_graph(group_means(points, groups, counts))
            continue
        joins = joins[strengths[joins] > 0]
        pairs = sparse.csr_array((np.ones(len(joins)), (joins, partners[joins])), graph.shape)
        joined = connected_components(pairs, directed=False)[1].astype(np.int64)
        graph, groups = between(graph, joined), joined[groups]
    return groups


def groups_of_points(points: torch.Tensor, most_groups: int) -> np.ndarray:
    values = points.cpu().numpy()
    graph, counts = _neighbour_graph(values), np.ones(len(values))
    return groups_in(graph, values, counts, fewest=FEWEST_MEMBERS, most_groups=most_groups)


def _neighbour_graph(points: np.ndarray) -> sparse.csr_array:
    graph = edges(neighbours_among(torch.from_numpy(points), _NEIGHBOURS))
    return graph + graph.T


def _strongest_links(graph: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each node's most strongly linked neighbour, and the strength of that link.

    Strength is the edge's weight over the product of the two degrees, which favours small groups.
    """
    inverse = diagonal(1 / graph.sum(axis=1))
    links = (inverse @ (graph - diagonal(graph.diagonal())) @ inverse).tocsr()
    rows = np.repeat(np.arange(links.shape[0]), np.diff(links.indptr))
    partners, strengths = np.zeros(links.shape[0], np.int64), np.zeros(links.shape[0])
    np.maximum.at(strengths, rows, links.data)
    is_strongest = links.data == strengths[rows]
    partners[rows[is_strongest]] = links.indices[is_strongest]
    return partners, strengths
