"""From a graph of all samples to clusters, which need be neither round nor of one size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from .._seeds import bounded_sample, generator
from .borders import Borders
from .communities import between, louvain, majority, merged, moved, thinned
from .neighbours import EXACT_SAMPLES, diagonal, edges, membership, nearest_others, places_in
from .spectral import eigenvectors, spectral_partition
from .voters import voter_count

_RESOLUTIONS = np.geomspace(3, 8, 8)  # of the runs, for up to 5 clusters
_GROUP_NEIGHBOURS = 15
_SPARE_COMMUNITIES = 1.2
_EXPONENTS = (0.62, 0.9)
_LANDMARKS_PER_CLUSTER, _NEAR_LANDMARKS, _LANDMARK_SHARE = 25, 10, 0.15
_GEOMETRY_SHARE = 1e-4
_LEAST_EXPLAINED = 0.75  # as a share of what the best proposal explains
_ISLANDS_EXPLAIN = 0.95
_CLEAN_CUT = 0.2
_CLEARLY_MORE = 1.05
_CLUSTER_PRICE = 0.002  # so that the coarsest of several like levels wins
_CHOICE_RESOLUTION = 0.3  # the usual 1 finds the subgroups of what people call classes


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
            graph, of_samples = thinned(between(graph, labels), _GROUP_NEIGHBOURS), labels[of_samples]
        sums, sizes = membership(of_samples) @ embedding, np.bincount(of_samples)
        sums -= sizes[:, None] * embedding.mean(axis=0, dtype=np.float64)
        return cls(graph, sums, sizes, of_samples)

    def explained(self, labels: np.ndarray) -> float:
        """The embedding's sum of squares between the clusters."""
        return float(np.square(membership(labels) @ self.sums).sum(axis=1) @ (1 / self.totals(labels)))

    @property
    def means(self) -> np.ndarray:
        return self.sums / self.sizes[:, None].astype(np.float32)

    def totals(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, self.sizes)


@dataclass
class Partition:
    labels: np.ndarray  # of the nodes
    runs: list[np.ndarray]  # the same from each single run, to show what recurs
    score: float = 0.0  # to compare numbers of clusters by


def partitions(
    nodes: Nodes, counts: Sequence[int], seed: int, *, imputed: bool = False
) -> dict[int, Partition]:
    """For each number of clusters, which must be from 2 to that of the nodes."""
    runs, wide = _too_fine(nodes, max(counts), seed), _widened(nodes, counts, seed)
    trees = [[(labels, merged(links, power, counts)) for labels, links in runs] for power in _EXPONENTS]
    vectors = eigenvectors(wide, max(counts), generator(seed, "eigenvectors"))[1]
    borders, found = Borders(nodes.graph, nodes.means, nodes.sizes), {}
    for count in counts:
        ensembles = [[tree[count][labels] for labels, tree in each] for each in trees]
        uneven, even = (Partition(majority(each, nodes.sizes), each) for each in ensembles)
        spectral = spectral_partition(vectors[:, :count], nodes.sizes, [uneven.labels, even.labels])
        best = (_evenest if imputed else _plainest)(nodes, uneven, even, Partition(spectral, even.runs))
        labels = borders.settled(best.labels)
        found[count] = Partition(labels, best.runs, _coarse_modularity(wide, labels) - _CLUSTER_PRICE * count)
    return found


def preferring_islands(nodes: Nodes, partition: Partition, islands: np.ndarray) -> Partition:
    """The network, and far edges, can join classes that are smaller than a neighbourhood.

    Islands that explain about as much are what any repeat would find, for no run has a say in them.
    """
    if nodes.explained(islands) < _ISLANDS_EXPLAIN * nodes.explained(partition.labels):
        return partition
    return Partition(islands, [islands], partition.score)


def _too_fine(nodes: Nodes, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """From each of several runs, more than `count` communities and the links between them."""
    rng, scale, runs = generator(seed, "communities"), max(1, count / 5), []
    for resolution in _RESOLUTIONS:
        least = min(_SPARE_COMMUNITIES * count, len(nodes.sizes))
        while (labels := louvain(nodes.graph, scale * resolution, rng)).max() + 1 < least:
            scale *= 1.4
        runs.append((labels, _links(nodes, labels)))
    return runs


def _widened(nodes: Nodes, counts: Sequence[int], seed: int) -> sparse.csr_array:
    """With light edges to near landmarks, so that no small tight group takes an eigenvector."""
    means, everyone = torch.from_numpy(nodes.means), np.arange(len(nodes.sizes))
    wanted = round(_LANDMARKS_PER_CLUSTER * (min(counts) * max(counts)) ** 0.5)
    landmarks = bounded_sample(len(means), wanted, seed, "landmarks")
    reach = min(_NEAR_LANDMARKS, voter_count(len(landmarks), min(counts)))
    found = nearest_others(means, means[landmarks], reach, torch.from_numpy(places_in(landmarks, everyone)))
    far = edges(found._replace(rows=torch.from_numpy(landmarks)[found.rows]))
    far = diagonal(_LANDMARK_SHARE / 2 * nodes.graph.sum(axis=1)) @ far
    return nodes.graph + far + far.T


def _links(nodes: Nodes, labels: np.ndarray) -> np.ndarray:
    """With a trace of geometry, which decides how to join a graph that has more pieces than clusters."""
    links = between(nodes.graph, labels).toarray()
    centres, roots = membership(labels) @ nodes.sums / nodes.totals(labels)[:, None], links.sum(axis=1) ** 0.5
    squares = cdist(centres, centres, "sqeuclidean")
    return links + _GEOMETRY_SHARE * np.outer(roots, roots) * np.exp(-4 * squares / (squares.mean() or 1))


def _plainest(nodes: Nodes, uneven: Partition, even: Partition, spectral: Partition) -> Partition:
    """The proposal that explains the most for its entropy, which cutting up a large class raises.

    If `uneven` spends its clusters on a few tight groups that explain little, this graph misleads merging.
    """
    if _cut(nodes, even.labels) < _CLEAN_CUT * _cut(nodes, spectral.labels):  # as between two rings
        return even
    proposals = [uneven, even, spectral]
    explained = np.array([nodes.explained(each.labels) for each in proposals])
    if explained[0] < _LEAST_EXPLAINED * explained[2]:
        return spectral
    merits = np.sqrt(explained) / [entropy(nodes.totals(each.labels)) for each in proposals]
    merits[explained < _LEAST_EXPLAINED * explained.max()] = 0
    if explained[2] < explained[merits[:2].argmax()]:  # then its lower entropy comes of a missed border
        merits[2] = 0
    return proposals[merits.argmax()]


def _cut(nodes: Nodes, labels: np.ndarray) -> float:
    links = between(nodes.graph, labels).toarray()
    return float(np.triu(links, 1).sum())


def _evenest(nodes: Nodes, *proposals: Partition) -> Partition:
    """The last, spectral proposal, unless another explains clearly more.

    Samples that were imputed from the same donors form small tight groups, which `_plainest` would keep.
    """
    explained = np.array([nodes.explained(each.labels) for each in proposals])
    explained[-1] *= _CLEARLY_MORE
    return proposals[explained.argmax()]


def _coarse_modularity(graph: sparse.csr_array, labels: np.ndarray) -> float:
    links = between(graph, labels).toarray()
    links /= links.sum()
    return float(links.trace() - _CHOICE_RESOLUTION * np.square(links.sum(axis=1)).sum())
