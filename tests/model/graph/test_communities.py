import numpy as np
import pytest
import torch

from gcfagg._graph.communities import between, louvain, majority, merged, recurrence, thinned
from gcfagg._graph.neighbours import edges, neighbours_among
from gcfagg._graph.spectral import diffusion_coordinates, eigenvectors
from gcfagg.metrics import accuracy
from gcfagg_ext import backend

CLASSES = np.arange(400) % 4


@pytest.fixture(scope="module")
def graph():
    points = np.random.default_rng(0).normal(5 * np.eye(6)[CLASSES])
    directed = edges(neighbours_among(torch.from_numpy(points).float(), 10))
    return directed + directed.T


def test_louvain_finds_the_groups(graph):
    assert accuracy(CLASSES, louvain(graph, 0.3, np.random.default_rng(0))) > 0.99


def test_the_kernel_moves_nodes_as_the_fallback_does(graph):
    with backend("torch"):
        expected = louvain(graph, 4, np.random.default_rng(0))
    assert expected.max() > 8
    np.testing.assert_array_equal(louvain(graph, 4, np.random.default_rng(0)), expected)


@pytest.mark.parametrize("exponent", [0.5, 1])
def test_each_merge_joins_the_closest_pair(exponent):
    links = np.random.default_rng(0).random((25, 25)) ** 8
    links += links.T
    found = merged(links, exponent, range(1, 26))
    for count in range(25, 1, -1):
        groups = np.eye(count)[found[count]]
        summed = groups.T @ links @ groups
        sizes = summed.sum(axis=0) ** exponent * (2 * summed.diagonal() / summed.sum(axis=0)).clip(0.1, 1)
        closeness = np.triu(summed / np.outer(sizes, sizes), 1)
        first, second = divmod(closeness.argmax(), count)
        assert accuracy(np.where(found[count] == second, first, found[count]), found[count - 1]) == 1


def test_the_majority_mends_each_runs_own_mistake_whatever_its_numbering():
    runs = [(CLASSES + run + (np.arange(400) == run)) % 4 for run in range(3)]
    assert accuracy(CLASSES, majority(runs, np.ones(400))) == 1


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


def test_a_thinned_graph_keeps_its_loops_its_weight_and_its_heaviest_edges(graph):
    groups = between(graph, np.arange(400) % 40)
    thin = thinned(groups, 2)
    assert thin.nnz <= 40 * 5 < groups.nnz
    assert thin.sum() == pytest.approx(groups.sum())
    np.testing.assert_allclose(thin.diagonal(), groups.diagonal())
    assert thin.toarray()[np.arange(40), groups.toarray().argmax(axis=1)].all()
