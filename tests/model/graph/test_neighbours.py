import torch

from gcfagg._graph.neighbours import neighbours_among


def test_a_point_is_not_its_own_neighbour_even_among_duplicates():
    points = torch.tensor([0.0, 0, 0, 0, 1, 3])[:, None]
    assert neighbours_among(points, 2).rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [4, 0]]
