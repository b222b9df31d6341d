import numpy as np
import pytest
import torch

from gcfagg._graph.neighbours import agreement_weights, neighbours_among


def test_a_point_is_not_its_own_neighbour_even_among_duplicates():
    points = torch.tensor([0.0, 0, 0, 0, 1, 3])[:, None]
    assert neighbours_among(points, 2).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [4, 0]]


def weights_of(views, present):
    return agreement_weights([torch.from_numpy(view).float() for view in views], torch.from_numpy(present))


@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_only_a_view_that_agrees_with_no_other_loses_weight(missing_share):
    rng = np.random.default_rng(0)
    centres = np.eye(3)[np.arange(900) % 3]
    clear, faint, noise = (rng.normal(gap * centres) for gap in (6, 2, 0))
    present = np.ones((900, 3), bool)
    present[:, 1:] = rng.random((900, 2)) >= missing_share
    weights = weights_of([clear + 9, faint, noise], present)
    np.testing.assert_allclose(weights, [1, 1, 0], atol=0.1)
    assert weights_of([clear, noise], present[:, :2]) == [1, 1]
