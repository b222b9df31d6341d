import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from gcfagg import DSIMVCPlusPlus, GCFAgg
from gcfagg._engine.devices import working_on
from gcfagg._engine.memory import HOST
from gcfagg._engine.randomness import DrawingFrom

rng = np.random.default_rng(0)
VIEWS = [rng.normal(size=(3, w))[np.arange(60) % 3] + rng.normal(size=(60, w)) for w in (6, 5)]
INCOMPLETE = [VIEWS[0], np.where(np.arange(60)[:, None] < 20, np.nan, VIEWS[1])]


def embedding(seed, estimator=GCFAgg, views=VIEWS, **options):
    return estimator(3, settings={"steps": 5}, random_state=seed, **options).fit(views).embedding_


@pytest.mark.parametrize(("estimator", "views"), [(GCFAgg, VIEWS), (DSIMVCPlusPlus, INCOMPLETE)])
def test_a_fit_neither_reads_nor_changes_the_global_generator(estimator, views, monkeypatch):
    expected, reset = embedding(0, estimator, views), nn.Linear.reset_parameters

    def reset_while_another_thread_draws(layer):
        other = threading.Thread(target=torch.rand, args=(1,))
        other.start()
        other.join()
        reset(layer)

    before = torch.get_rng_state()
    embedding(1, estimator, views)
    assert torch.equal(torch.get_rng_state(), before)
    monkeypatch.setattr(nn.Linear, "reset_parameters", reset_while_another_thread_draws)
    np.testing.assert_array_equal(embedding(0, estimator, views), expected)


@pytest.mark.parametrize("encoder", [None, nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.5))])
def test_fits_in_threads_equal_fits_alone(encoder):
    def fit(seed):
        return embedding(seed, encoders=[encoder, None])

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(fit, range(3)))
    np.testing.assert_array_equal(together, list(map(fit, range(3))))


def test_layers_draw_what_the_global_generator_would_give():
    with DrawingFrom(torch.Generator().manual_seed(3)):
        found = nn.TransformerEncoderLayer(4, 1, 8).state_dict()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(3)
        torch.testing.assert_close(found, nn.TransformerEncoderLayer(4, 1, 8).state_dict(), rtol=0, atol=0)


def test_shared_settings_hold_until_the_last_fit_ends():
    first, second = working_on(HOST), working_on(HOST)
    torch.set_default_dtype(torch.float64)
    try:
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        while_one_works = torch.get_default_dtype()
        second.__exit__(None, None, None)
        assert (while_one_works, torch.get_default_dtype()) == (torch.float32, torch.float64)
    finally:
        torch.set_default_dtype(torch.float32)
