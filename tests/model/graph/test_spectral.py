import numpy as np
import pytest
import torch
from sklearn.datasets import make_circles

from gcfagg._graph.spectral import Voters
from gcfagg.metrics import accuracy


def clusters_of(points, n_clusters, pool_size=5000):
    points, cpu = points.astype(np.float32), torch.device("cpu")
    voters, _ = Voters.fit(points, [n_clusters], pool_size, starts=3, seed=0, device=cpu)
    assert len(voters.points) == min(len(points), max(pool_size, 40 * n_clusters))
    return voters.probabilities(points, cpu).argmax(axis=1)


def test_rings_are_told_apart_beyond_the_stored_samples():
    points, rings = make_circles(1500, noise=0.03, factor=0.4, random_state=0)
    assert accuracy(rings, clusters_of(points, 2, pool_size=400)) == 1


def test_many_clusters_with_no_edge_between_them_are_all_found():
    classes = np.arange(900) % 30
    points = np.random.default_rng(0).normal(np.eye(30)[classes], 0.02)
    assert accuracy(classes, clusters_of(points, 30)) == 1


def test_a_graph_in_too_many_pieces_is_joined_by_distance():
    pieces = np.arange(360) % 12
    points = np.column_stack([10 * np.eye(3)[pieces % 3], np.eye(12)[pieces]])
    assert accuracy(pieces % 3, clusters_of(points, 3)) == 1


@pytest.mark.parametrize(("n_samples", "n_clusters"), [(2, 1), (2, 2), (3, 3), (7, 7), (9, 3)])
def test_a_handful_of_samples(n_samples, n_clusters):
    classes = np.arange(n_samples) % n_clusters
    points = np.random.default_rng(0).normal(np.eye(7)[classes], 0.01)
    assert accuracy(classes, clusters_of(points, n_clusters)) == 1
