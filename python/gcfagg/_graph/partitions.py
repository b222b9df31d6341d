"""From a graph of all samples to clusters, which need be neither round nor of one size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from .._seeds import generator
from .communities import between, louvain, majority, merged, moved
from .neighbours import EXACT_SAMPLES, membership
from .spectral import eigenvectors, spectral_partition

_RESOLUTIONS = np.geomspace(1.5, 4, 8)  # of the runs, for up to 5 clusters
_SPARE_COMMUNITIES = 1.2
_EXPONENTS = (0.6, 0.75, 0.9)
_GEOMETRY_SHARE = 1e-4
_LEAST_EXPLAINED = 0.75  # as a share of what the best proposal explains
_EXPLAINED_POWER = 0.5
_CLEARLY_MORE = 1.05


@dataclass
class Nodes:
    """The samples, or tight groups of them where there are many."""

    graph: sparse.csr_array
    sums: np.ndarray  # of their centred embeddings
    sizes: np.ndarray
    of_samples: np.ndarray

    @classmethod
    def of(cls, graph: sparse.csr_array, embedding: np.ndarray, least: int, seed: int) -> "Nodes":
        of_samples, rng = np.arange(len(embedding)), generator(seed, "nodes")
        while graph.shape[0] > EXACT_SAMPLES:
            labels = moved(graph, EXACT_SAMPLES / 10, rng)
            if not least <= labels.max() < len(labels) - 1:
                break
            graph, of_samples = between(graph, labels), labels[of_samples]
        sums, sizes = membership(of_samples) @ embedding, np.bincount(of_samples)
        sums -= sizes[:, None] * embedding.mean(axis=0, dtype=np.float64)
        return cls(graph, sums, sizes, of_samples)

    def explained(self, labels: np.ndarray) -> float:
        """The embedding's sum of squares between the clusters."""
        return float(np.square(membership(labels) @ self.sums).sum(axis=1) @ (1 / self.totals(labels)))

    def totals(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, self.sizes)


@dataclass
class Partition:
    labels: np.ndarray  # of the nodes
    runs: list[np.ndarray]  # the same from each single run, to show what recurs


def partitions(
    nodes: Nodes, counts: Sequence[int], seed: int, *, imputed: bool = False
) -> dict[int, Partition]:
    """For each number of clusters, which must not exceed that of the nodes."""
    runs = _too_fine(nodes, max(counts), seed)
    trees = [[(labels, merged(links, power, counts)) for labels, links in runs] for power in _EXPONENTS]
    vectors = eigenvectors(nodes.graph, max(counts), generator(seed, "eigenvectors"))[1]
    found = {}
    for count in counts:
        ensembles = [[tree[count][labels] for labels, tree in each] for each in trees]
        proposals = [Partition(majority(each, nodes.sizes), each) for each in ensembles]
        even = spectral_partition(vectors[:, :count], nodes.sizes, [each.labels for each in proposals])
        found[count] = (_evenest if imputed else _plainest)(
            nodes, [*proposals, Partition(even, ensembles[-1])]
        )
    return found


def _too_fine(nodes: Nodes, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """From each of several runs, more than `count` communities and the links between them."""
    rng, scale, runs = generator(seed, "communities"), max(1, count / 5), []
    for resolution in _RESOLUTIONS:
        least = min(_SPARE_COMMUNITIES * count, len(nodes.sizes))
        while (labels := louvain(nodes.graph, scale * resolution, rng)).max() + 1 < least:
            scale *= 1.4
        runs.append((labels, _links(nodes, labels)))
    return runs


def _links(nodes: Nodes, labels: np.ndarray) -> np.ndarray:
    """With a trace of geometry, which decides how to join a graph that has more pieces than clusters."""
    links = between(nodes.graph, labels).toarray()
    centres, roots = membership(labels) @ nodes.sums / nodes.totals(labels)[:, None], links.sum(axis=1) ** 0.5
    squares = cdist(centres, centres, "sqeuclidean")
    return links + _GEOMETRY_SHARE * np.outer(roots, roots) * np.exp(-4 * squares / (squares.mean() or 1))


def _plainest(nodes: Nodes, proposals: list[Partition]) -> Partition:
    """The proposal that explains the most for its entropy, which cutting up a large class raises.

    One that spends its clusters on a few outliers has next to no entropy, but explains too little.
    """
    explained = np.array([nodes.explained(each.labels) for each in proposals])
    entropies = np.array([entropy(nodes.totals(each.labels)) for each in proposals])
    merits = explained**_EXPLAINED_POWER / entropies.clip(min=1e-12)
    return proposals[np.where(explained >= _LEAST_EXPLAINED * explained.max(), merits, -1).argmax()]


def _evenest(nodes: Nodes, proposals: list[Partition]) -> Partition:
    """The last, spectral proposal, unless another explains clearly more.

    Samples that were imputed from the same donors form small tight groups, which `_plainest` would keep.
    """
    explained = np.array([nodes.explained(each.labels) for each in proposals])
    explained[-1] *= _CLEARLY_MORE
    return proposals[explained.argmax()]


def separation(nodes: Nodes, partition: Partition) -> float:
    """The modularity."""
    links = between(nodes.graph, partition.labels).toarray()
    links /= links.sum() or 1
    return float(links.trace() - np.square(links.sum(axis=1)).sum())
