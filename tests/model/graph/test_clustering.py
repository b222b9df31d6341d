import numpy as np
import pytest
import torch
from sklearn.datasets import make_circles

from gcfagg._graph import neighbours, prototypes
from gcfagg._graph.clusters import Clusters
from gcfagg._graph.discriminant import Discriminant
from gcfagg._graph.levels import Levels
from gcfagg._graph.neighbours import Joined
from gcfagg._graph.prototypes import Prototypes
from gcfagg._graph.sample_graph import SampleGraph
from gcfagg.metrics import accuracy


def clustered(points, count=None):
    """Every sample's cluster, and all else that was found."""
    points = points.astype(np.float32)
    views = Joined(torch.from_numpy(points), [points.shape[1]], torch.ones(len(points), 1) > 0, torch.ones(1))
    graph = SampleGraph.of(points, views, seed=0)
    summary = Prototypes.of(graph, points, 0, count or 2)
    levels = Levels.of(summary)
    count = count or levels.best(levels.searched(len(points)))
    clusters = Clusters.of(summary, levels, levels.partition(levels.labels(count), count))
    return clusters.probabilities(torch.from_numpy(points)).argmax(dim=1).numpy(), clusters, graph


def blobs(sizes, gap):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(gap * np.eye(12)[classes]), classes


def test_rings_are_told_apart():
    points, rings = make_circles(1500, noise=0.03, factor=0.4, random_state=0)
    assert accuracy(rings, clustered(points, 2)[0]) == 1


def test_many_clusters_with_no_edge_between_them_are_all_found():
    classes = np.arange(900) % 30
    points = np.random.default_rng(0).normal(np.eye(30)[classes], 0.02)
    assert accuracy(classes, clustered(points, 30)[0]) == 1


def test_a_graph_in_too_many_pieces_is_joined_by_distance():
    pieces = np.arange(360) % 12
    points = np.column_stack([10 * np.eye(3)[pieces % 3], np.eye(12)[pieces]])
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)
    assert accuracy(pieces % 3, clustered(points, 3)[0]) == 1


@pytest.mark.parametrize(("n_samples", "n_clusters"), [(2, 1), (2, 2), (3, 2), (3, 3), (7, 7), (9, 3)])
def test_a_handful_of_samples(n_samples, n_clusters):
    classes = np.arange(n_samples) % n_clusters
    points = np.random.default_rng(0).normal(np.eye(7)[classes], 0.01)
    assert accuracy(classes, clustered(points, n_clusters)[0]) == 1


def test_a_rare_class_is_found_though_it_is_smaller_than_a_usual_prototype(monkeypatch):
    monkeypatch.setattr(prototypes, "_MOST_PROTOTYPES", 60)
    points, classes = blobs([2000, 500, 12], gap=9)
    assert accuracy(classes, clustered(points, 3)[0]) == 1


def test_a_rare_class_outlasts_the_approximate_search_and_the_grouping_of_large_data(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_SAMPLES", 1000)
    monkeypatch.setattr(neighbours, "_CELL_SAMPLES", 100)
    points, classes = blobs([2000, 1000, 25], gap=9)
    assert accuracy(classes, clustered(points, 3)[0]) == 1


def test_the_number_of_groups_scores_best_and_only_a_cut_through_one_is_unstable():
    points, classes = blobs([150] * 4, gap=8)
    labels, found, _ = clustered(points)
    assert accuracy(classes, labels) == 1
    assert found.stability().min() > 0.99

    labels, found, _ = clustered(points, 5)
    is_whole = np.bincount(labels, minlength=5) == 150
    assert found.stability()[~is_whole].min() < 0.8 < found.stability()[is_whole].min()


@pytest.mark.parametrize("sizes", [[12] * 45, [330, 330, 330, 10]])
def test_separate_groups_are_all_chosen_however_many_or_small(sizes):
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    labels, found, _ = clustered(rng.normal(rng.normal(0, 2.5, (len(sizes), 30))[classes]))
    assert (found.count, accuracy(classes, labels)) == (len(sizes), 1)


@pytest.mark.parametrize("width", [5, 50])
def test_the_discriminant_is_that_of_the_shrunk_covariance_within_clusters(width):
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    points = rng.normal(rng.normal(size=(3, width))[labels]) + 7
    centres = np.array([points[labels == k].mean(axis=0) for k in range(3)])
    within = np.cov((points - centres[labels]).T, bias=True) + 2 / width * np.eye(width)
    gaps = points[:, None] - centres
    expected = -(gaps @ np.linalg.inv(within + within.trace() / width * np.eye(width)) * gaps).sum(axis=2) / 2
    slopes, intercepts = Discriminant(points, np.full(30, 1 / 30), 2).coefficients(np.eye(3)[labels])
    np.testing.assert_allclose(np.diff(points @ slopes + intercepts), np.diff(expected), atol=1e-8)


def test_the_graph_is_symmetric_and_joins_a_repeated_row_to_its_first():
    points, _ = blobs([30, 30], gap=8)
    graph = clustered(points[np.r_[:60, 7, 7]], 2)[2].of_all_rows().toarray()
    np.testing.assert_array_equal(graph, graph.T)
    assert graph.max() == 1
    assert not graph.diagonal().any()
    assert graph[:60].any(axis=1).all()
    assert np.nonzero(graph[60:])[1].tolist() == [7, 7]
