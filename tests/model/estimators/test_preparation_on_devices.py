import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from simulated_device import DEVICE, is_on_device, simulated_device

from gcfagg._io import as_views
from gcfagg._prepare import SCALINGS, Preparation

pytestmark = pytest.mark.filterwarnings("ignore:In view")


def untidy(is_sparse):
    """With batches, a missing view, an empty cell, a code and an outlier."""
    rng, sites = np.random.default_rng(0), np.arange(120) % 2
    view = rng.poisson(0.05, (120, 200)).astype(float) if is_sparse else rng.lognormal(0, 1, (120, 12))
    view[:, :6] += 20 * sites[:, None]
    view[3], view[4, 2], view[5, 1], view[6, 0] = np.nan, np.nan, -9999, 1e7
    other = rng.normal(size=(120, 3)) + 9 * sites[:, None]
    return as_views([sparse.csr_matrix(view) if is_sparse else view, other], allow_nan=True, batch=sites)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize(("is_sparse", "most_columns"), [(False, 8), (True, 8), (True, None)])
def test_a_device_prepares_what_the_host_does(scaling, is_sparse, most_columns):
    data = untidy(is_sparse)
    preparation = Preparation.fit(data, [scaling, "view"], most_columns, 0)
    for view in range(2):
        with simulated_device():
            found = preparation.tensor(data, view, slice(None), DEVICE)
            assert is_on_device(found)
            found = found.cpu().numpy()
        assert found.dtype == np.float32
        np.testing.assert_array_equal(found, preparation.rows(data, view, slice(None)))


def test_threads_share_a_preparation_and_a_copy_holds_no_tensor():
    data = untidy(is_sparse=False)
    preparation = Preparation.fit(data, ["mixed", "view"], 8, 0)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda rows: preparation.rows(data, 0, rows), np.arange(120).reshape(-1, 5)))
    np.testing.assert_array_equal(np.concatenate(parts), preparation.rows(data, 0, slice(None)))
    assert b"torch" not in pickle.dumps(preparation)
