import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from gcfagg._data import as_views
from gcfagg._training import blocks
from gcfagg._training.batches import ShuffledBatches
from gcfagg._training.inputs import Inputs
from gcfagg._training.neighbours import Neighbours, agreement_weights
from gcfagg._training.preprocessing import Preprocessing
from gcfagg._training.randomness import bounded_sample


def inputs_of(views, present=None):
    data = as_views(views, present)
    return Inputs(data, Preprocessing(data.widths, ["none"] * len(views)), torch.device("cpu"))


@pytest.mark.parametrize("pool_size", [25, 100])
def test_neighbours_are_the_nearest_other_samples_of_the_pool(pool_size, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 150)
    points, rows = np.random.default_rng(0).normal(size=(60, 6)), np.arange(0, 60, 2)
    neighbours = Neighbours(inputs_of(np.hsplit(points, 2)), rows, 4, pool_size, seed=0)
    pool = bounded_sample(60, pool_size, 0, "neighbours")
    distances = np.where(rows[:, None] == pool, np.inf, cdist(points[rows], points[pool]))
    np.testing.assert_array_equal(neighbours.table[rows], pool[distances.argsort(axis=1)[:, :4]])

    swapped = neighbours.swapped(np.full(1000, 8), 0.75, np.random.default_rng(0))
    assert set(swapped) == {8, *neighbours.table[8]}
    assert (swapped == 8).mean() == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("steps", [0, 2, 4, 5, 30])
def test_neighbours_are_found_for_every_row_that_training_reaches(steps):
    batches = ShuffledBatches(np.arange(43), 10, seed=0)
    reached = {row for step in range(steps) for row in batches[step]}
    assert reached <= set(batches.rows_reached(steps))
    assert len(batches.rows_reached(steps)) == min(43, 10 * steps)


@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_only_a_view_that_agrees_with_no_other_loses_weight(missing_share):
    rng = np.random.default_rng(0)
    centres = np.eye(3)[np.arange(900) % 3]
    clear, faint, noise = (rng.normal(gap * centres) for gap in (6, 2, 0))
    present = np.ones((900, 3), bool)
    present[:, 1:] = rng.random((900, 2)) >= missing_share
    weights = agreement_weights(inputs_of([clear + 9, faint, noise], present), seed=0)
    np.testing.assert_allclose(weights, [1, 1, 0], atol=0.1)
    assert agreement_weights(inputs_of([clear, noise], present[:, :2]), seed=0) == [1, 1]
