from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from gcfagg import _blocks
from gcfagg._engine.batches import Batches, Disturbance, Shuffles
from gcfagg._engine.presets import preset
from gcfagg._engine.run import Run
from gcfagg._seeds import bounded_sample

RUN = Run(seed=0)
SETTINGS = replace(preset("GCFAgg", "default", 100), scaling=["view", "tfidf"])


def rows_of(shuffles, steps):
    return np.concatenate([shuffles(torch.tensor(step)) for step in steps])


@pytest.mark.parametrize("n", [23, 24, 60])
def test_each_epoch_is_a_new_shuffle_without_its_short_batch(n):
    shuffles, per_epoch = Shuffles(np.arange(100, 100 + n), 5, RUN, "test"), n // 5
    epochs = [rows_of(shuffles, range(per_epoch * e, per_epoch * (e + 1))) for e in range(8)]
    assert all(len(set(rows)) == len(rows) == 5 * per_epoch for rows in epochs)
    assert set(np.concatenate(epochs)) == set(range(100, 100 + n))
    assert len({tuple(rows) for rows in epochs}) >= 7


def test_any_two_samples_meet_about_as_often_as_in_true_shuffles():
    shuffles, together = Shuffles(np.arange(101), 20, RUN, "test"), np.zeros((101, 101))
    for rows in rows_of(shuffles, range(3000)).reshape(-1, 20):
        together[np.ix_(rows, rows)] += 1
    ratios = together[~np.eye(101, dtype=bool)] / (3000 * 20 * 19 / (101 * 100))
    assert 0.5 < ratios.min() < ratios.max() < 1.6


def test_a_batch_is_at_most_the_whole_data():
    for size in (None, 100):
        assert sorted(rows_of(Shuffles(np.arange(23), size, RUN, "test"), [7])) == list(range(23))


@pytest.mark.parametrize("steps", [1, 2, 4, 5, 30])
def test_neighbours_are_found_for_every_row_that_training_reaches(steps):
    shuffles = Shuffles(np.arange(43), 10, RUN, "test")
    assert set(rows_of(shuffles, range(steps))) <= set(shuffles.rows_reached(steps))
    assert len(shuffles.rows_reached(steps)) == min(43, 10 * steps)


@pytest.mark.parametrize("pool_size", [25, 100])
def test_swaps_take_the_nearest_other_samples_of_the_pool(inputs_of, pool_size, monkeypatch):
    monkeypatch.setattr(_blocks, "_BLOCK_CELLS", 150)
    # Two equal views, so that a sample's own weights for them cannot change its neighbours.
    points, rows = np.tile(np.random.default_rng(0).normal(size=(60, 3)), 2), np.arange(0, 60, 2)
    inputs = inputs_of(np.hsplit(points, 2))
    settings = replace(SETTINGS, neighbours=4, pool_size=pool_size, neighbour_share=0.75, input_noise=0)
    disturbance = Disturbance.of(inputs, rows, settings, seed=0)
    pool = bounded_sample(60, pool_size, 0, "neighbours")
    distances = np.where(rows[:, None] == pool, np.inf, cdist(points[rows], points[pool]))
    np.testing.assert_array_equal(disturbance.neighbours[rows], pool[distances.argsort(axis=1)[:, :4]])

    batch = Batches(inputs, Shuffles(np.full(1000, 8), None, RUN, "test"), disturbance, RUN, "test")(
        torch.tensor(3)
    )
    assert set(batch.sources.flatten().tolist()) == {8, *disturbance.neighbours[8].tolist()}
    assert (batch.sources == 8).float().mean() == pytest.approx(0.25, abs=0.04)
    assert (batch.sources == 8).all(dim=0).float().mean() == pytest.approx(0.25**2, abs=0.03)
    np.testing.assert_allclose(batch.inputs[1], points[batch.sources[1], 3:], rtol=1e-6)


def test_noise_is_normal_new_in_each_step_and_a_function_of_the_counter(inputs_of):
    inputs, rows = inputs_of([np.zeros((400, 50))] * 2), np.arange(400)
    disturbance = Disturbance.of(inputs, rows, replace(SETTINGS, neighbour_share=0, input_noise=0.5), seed=0)
    batches = Batches(inputs, Shuffles(rows, None, RUN, "test"), disturbance, RUN, "test")
    first, second, again = (torch.stack(batches(torch.tensor(step)).inputs).flatten(1) for step in (0, 1, 0))
    assert torch.equal(first, again)
    torch.testing.assert_close(
        torch.cat([first, second]).cov(), torch.tensor([0.25, 1] * 2).diag(), atol=0.04, rtol=0
    )
    assert not inputs.prepared[0].matrix.any()
