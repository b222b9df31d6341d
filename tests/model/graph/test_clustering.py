import numpy as np
import pytest
import torch
from sklearn.datasets import make_circles

from gcfagg._graph import neighbours, partitions
from gcfagg._graph.clustering import SampleGraph, cluster_graph
from gcfagg._graph.neighbours import Joined
from gcfagg.metrics import accuracy


def clustered(points, candidates, pool_size=5000):
    """Every sample's votes, and all else that was found."""
    points = points.astype(np.float32)
    views = Joined(torch.from_numpy(points), [points.shape[1]], torch.ones(len(points), 1) > 0, torch.ones(1))
    graph = SampleGraph.of(points, views, candidates, seed=0)
    voters, found = cluster_graph(graph, points, candidates, pool_size, seed=0)
    assert len(voters.points) <= pool_size + 40 * found.n_clusters
    return voters.probabilities(points, torch.device("cpu")).argmax(axis=1), found, graph


def blobs(sizes, gap):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(gap * np.eye(12)[classes]), classes


def test_rings_are_told_apart_beyond_the_stored_samples():
    points, rings = make_circles(1500, noise=0.03, factor=0.4, random_state=0)
    assert accuracy(rings, clustered(points, [2], pool_size=400)[0]) == 1


def test_many_clusters_with_no_edge_between_them_are_all_found():
    classes = np.arange(900) % 30
    points = np.random.default_rng(0).normal(np.eye(30)[classes], 0.02)
    assert accuracy(classes, clustered(points, [30])[0]) == 1


def test_a_graph_in_too_many_pieces_is_joined_by_distance():
    pieces = np.arange(360) % 12
    points = np.column_stack([10 * np.eye(3)[pieces % 3], np.eye(12)[pieces]])
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)
    assert accuracy(pieces % 3, clustered(points, [3])[0]) == 1


@pytest.mark.parametrize(("n_samples", "n_clusters"), [(2, 1), (2, 2), (3, 2), (3, 3), (7, 7), (9, 3)])
def test_a_handful_of_samples(n_samples, n_clusters):
    classes = np.arange(n_samples) % n_clusters
    points = np.random.default_rng(0).normal(np.eye(7)[classes], 0.01)
    assert accuracy(classes, clustered(points, [n_clusters])[0]) == 1


def test_a_rare_class_is_found_and_stored_though_the_pool_is_small():
    points, classes = blobs([2000, 500, 12], gap=9)
    assert accuracy(classes, clustered(points, [3], pool_size=100)[0]) == 1


def test_a_rare_class_outlasts_the_approximate_search_and_the_grouping_of_large_data(monkeypatch):
    for module in (neighbours, partitions):
        monkeypatch.setattr(module, "EXACT_SAMPLES", 1000)
    monkeypatch.setattr(neighbours, "_CELL_SAMPLES", 100)
    points, classes = blobs([2000, 1000, 25], gap=9)
    assert accuracy(classes, clustered(points, [3])[0]) == 1


def test_the_number_of_groups_scores_best_and_only_a_cut_through_one_is_unstable():
    points, classes = blobs([150] * 4, gap=8)
    _, found, _ = clustered(points, list(range(2, 9)))
    assert found.n_clusters == 4
    assert [len(set(labels)) for labels in found.labels.values()] == list(range(2, 9))
    assert accuracy(classes, found.labels[4]) == 1
    assert found.stability.min() > 0.99

    labels, found, _ = clustered(points, [5])
    is_whole = np.bincount(labels, minlength=5) == 150
    assert found.stability[~is_whole].min() < 0.8 < found.stability[is_whole].min()


def test_the_graph_is_symmetric_and_joins_a_repeated_row_to_its_first():
    points, _ = blobs([30, 30], gap=8)
    graph = clustered(points[np.r_[:60, 7, 7]], [2])[2].of_all_rows().toarray()
    np.testing.assert_array_equal(graph, graph.T)
    assert graph.max() == 1
    assert not graph.diagonal().any()
    assert graph[:60].any(axis=1).all()
    assert np.nonzero(graph[60:])[1].tolist() == [7, 7]
