import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from gcfagg._graph import trees
from gcfagg._graph.grouping import groups_in
from gcfagg._graph.labels import recurrence
from gcfagg._graph.neighbours import edges, neighbours_among
from gcfagg._graph.spectral import diffusion_coordinates, eigenvectors
from gcfagg.metrics import accuracy

CLASSES = np.arange(400) % 4


@pytest.fixture(scope="module")
def graph():
    points = np.random.default_rng(0).normal(5 * np.eye(6)[CLASSES])
    directed = edges(neighbours_among(torch.from_numpy(points).float(), 10))
    return directed + directed.T


@pytest.mark.parametrize("exponent", [0.5, 1])
def test_each_merge_joins_the_closest_pair(exponent, monkeypatch):
    monkeypatch.setattr(trees, "_SIZE_EXPONENT", exponent)
    links = np.random.default_rng(0).random((25, 25)) ** 8
    links += links.T
    merges = trees.graph_tree(links).merges
    for count in range(25, 1, -1):
        labels = trees.cut(merges, count)
        groups = np.eye(count)[labels]
        summed = groups.T @ links @ groups
        sizes = summed.sum(axis=0) ** exponent * (2 * summed.diagonal() / summed.sum(axis=0)).clip(0.1, 1)
        closeness = np.triu(summed / np.outer(sizes, sizes), 1)
        first, second = divmod(closeness.argmax(), count)
        assert accuracy(np.where(labels == second, first, labels), trees.cut(merges, count - 1)) == 1


@pytest.mark.parametrize(("sizes", "pieces"), [([10, 10, 5], [3]), ([48, 2], [])])
def test_a_graph_is_in_pieces_unless_all_but_one_are_strays(sizes, pieces):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    assert trees.graph_tree((groups[:, None] == groups) + 1e-3).pieces == pieces


def test_wards_tree_is_scipys():
    points = np.random.default_rng(0).normal(size=(40, 5))
    assert (
        accuracy(fcluster(linkage(points, "ward"), 7, "maxclust"), trees.cut(trees.ward_tree(points), 7)) == 1
    )


def test_groups_are_few_enough_even_if_the_graph_has_more_pieces():
    points = np.repeat(np.arange(30.0), 3)[:, None].astype(np.float32)
    triangles = sparse.csr_array(np.kron(np.eye(30), 1 - np.eye(3)))
    groups = groups_in(triangles, points, np.ones(90), fewest=3, most_groups=10)
    assert groups.max() + 1 == 10
    assert np.bincount(groups).min() >= 3
    assert (np.diff(groups) >= 0).all()


def test_recurrence_is_the_best_jaccard_index():
    labels, other = np.array([0, 0, 0, 1]), np.array([1, 1, 0, 0])
    np.testing.assert_allclose(recurrence(labels, 3, [labels, other]), [5 / 6, 3 / 4, 0])


def test_eigenvalues_are_those_of_the_dense_matrix(graph):
    roots = graph.sum(axis=1) ** -0.5
    expected = np.linalg.eigvalsh(graph.toarray() * np.outer(roots, roots))[::-1][:8]
    np.testing.assert_allclose(eigenvectors(graph, 8, np.random.default_rng(0))[0], expected, atol=1e-3)


def test_diffusion_coordinates_are_alike_only_within_a_group(graph):
    coordinates = diffusion_coordinates(graph, np.random.default_rng(0))
    is_alike, is_same = coordinates @ coordinates.T > 0.3, CLASSES[:, None] == CLASSES
    assert is_alike[is_same].mean() > 0.25
    assert is_alike[~is_same].mean() < 0.005
