"""A class of 0.1% has two rows in the sample by which a view is judged, and often none."""

import numpy as np
import pytest

from gcfagg._io import as_views
from gcfagg._prepare import Preparation, chosen_scalings

N = 20_000


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("units", [1, [1, 1e5, 1, 1, 1e3, 1e3]])
def test_columns_that_only_a_rare_class_fills_set_it_apart(seed, units):
    rng = np.random.default_rng(seed)
    is_rare = rng.permutation(N) < N // 1000
    view = np.c_[rng.normal(size=(N, 4)), is_rare[:, None] * rng.normal(8, 1, (N, 2))] * units
    data = as_views([view])
    found = Preparation.fit(data, chosen_scalings(data, "auto"), 64, 0).rows(data, 0, slice(None))
    gap = np.linalg.norm(found[is_rare].mean(axis=0) - found[~is_rare].mean(axis=0))
    assert 4 < gap / found[~is_rare, :4].std() < 20


def test_what_the_fitted_rows_lacked_is_left_out_of_the_others():
    rng = np.random.default_rng(0)
    view, sites = np.c_[rng.normal(size=(300, 3)), np.zeros(300)], np.arange(300) % 2
    view[:, :3] += 5 * sites[:, None]
    view[-3:] = view[0]
    view[-3, 3], view[-2, 0], sites[-3:] = 1, np.nan, [0, 0, 7]
    data = as_views([view], allow_nan=True, batch=sites)
    found = Preparation.fit(data[:-3], ["view"], 64, 0).rows(data, 0, np.array([0, -3, -2, -1]))
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_allclose(found[2, 1:], found[0, 1:], atol=0.1)
    np.testing.assert_allclose(found[3], found[0], atol=0.1)
