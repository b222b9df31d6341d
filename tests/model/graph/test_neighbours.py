import numpy as np
import torch

from gcfagg._graph import neighbours
from gcfagg._graph.neighbours import Joined, distinct_rows, neighbours_among, reranked


def test_a_point_is_not_its_own_neighbour_even_among_duplicates():
    points = torch.tensor([0.0, 0, 0, 0, 1, 3])[:, None]
    assert neighbours_among(points, 2).rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [4, 0]]


def test_the_search_by_cells_finds_most_neighbours(monkeypatch):
    points = torch.from_numpy(np.random.default_rng(0).normal(size=(3000, 5))).float()
    exact = neighbours_among(points, 10).rows
    monkeypatch.setattr(neighbours, "EXACT_SAMPLES", 1000)
    monkeypatch.setattr(neighbours, "_CELL_SAMPLES", 100)
    distances, found = neighbours_among(points, 10)
    assert (found[:, :, None] == exact[:, None]).any(dim=2).float().mean() > 0.85
    assert (found != torch.arange(3000)[:, None]).all()
    torch.testing.assert_close(distances, (points[found] - points[:, None]).norm(dim=2))


def test_a_view_counts_less_for_the_samples_in_which_it_is_noise_and_not_at_all_if_missing():
    rng, rows = np.random.default_rng(0), np.arange(400)
    points = rng.normal(np.tile(4 * np.eye(20)[rows % 4], 2), 0.4)
    points[:20, 20:] = rng.normal(size=(20, 20))
    values, present = torch.from_numpy(points).float(), torch.ones(400, 2, dtype=torch.bool)
    present[-1, 0] = False
    samples = Joined(values, [20, 20], present, torch.ones(2))
    nearest, shares = reranked(samples, values, neighbours_among(values, 20).rows, 10)
    assert shares[:20, 1].max() < 0.42 < shares[20:, 1].min()
    assert shares[-1].tolist() == [0, 1]
    assert (nearest.rows % 4 == torch.from_numpy(rows % 4)[:, None]).all()


def test_distinct_rows_keep_their_order():
    firsts, places = distinct_rows(np.array([[1, 2], [2, 1], [0.0, 0], [1, 2], [-0.0, 0], [-1, -2]]))
    assert (firsts.tolist(), places.tolist()) == ([0, 1, 2, 5], [0, 1, 2, 0, 2, 3])
