import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from gcfagg._io import as_views
from gcfagg._prepare import Preparation, chosen_scalings

pytestmark = pytest.mark.filterwarnings("error")

N = 300


def blobs(width=20):
    rng = np.random.default_rng(0)
    return rng.normal(size=(4, width))[np.arange(N) % 4] + rng.normal(size=(N, width))


def paired(view):
    return as_views([view, np.ones((view.shape[0], 1))], allow_nan=True)


def fitted(view, scaling="auto"):
    return Preparation.fit(paired(view), chosen_scalings(paired(view), scaling), 8, seed=0)


def prepared(view, scaling="auto", new=None):
    return fitted(view, scaling).rows(paired(view if new is None else new), 0, slice(None))


@pytest.mark.parametrize("scaling", ["auto", "standard", "minmax", "mixed"])
@pytest.mark.parametrize("value", [-9999, 1e6, 9.96921e36, 1e300])
def test_one_extreme_row_moves_no_other(scaling, value):
    view = blobs()
    expected = pdist(prepared(view[1:], scaling))
    view[0] = value
    with pytest.warns(UserWarning, match=r"'view0', 1 row holds .* \(0, counting from 0\)"):
        found = prepared(view, scaling)
    np.testing.assert_allclose(pdist(found[1:]), expected, rtol=0.02, atol=0.02)
    assert np.abs(found[0]).max() < 5


@pytest.mark.parametrize("code", [-9999, -99, 999999, -999.9])
@pytest.mark.parametrize("kind", ["measurements", "counts"])
def test_scattered_codes_are_missing_cells(code, kind):
    rng = np.random.default_rng(1)
    view = blobs() if kind == "measurements" else rng.poisson(0.05, (N, 200)).astype(float)
    holes = rng.random(view.shape) < (0.1 if kind == "measurements" else 0.002)
    expected = prepared(np.where(holes, np.nan, view))
    with pytest.warns(UserWarning, match=f"{holes.any(axis=1).sum()} rows hold a code for a missing value"):
        found = prepared(np.where(holes, code, view))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_code_in_new_rows_is_a_missing_cell_too():
    view, new = blobs(), blobs()[[0, 0]]
    new[:, 3] = -9999, np.nan
    np.testing.assert_array_equal(*prepared(view, new=new))


def test_a_code_among_values_of_its_size_is_a_value():
    prices = np.c_[np.linspace(5, 900, N), np.linspace(-20_000, 0, N)]
    prices[0] = 999, -9999
    assert np.argmax(prepared(prices)[:, 0]) == 0


def test_a_small_distant_group_stays_apart():
    view = blobs(5)
    view[:4] += 500
    with pytest.warns(UserWarning, match="4 rows hold a value far beyond"):
        found = prepared(view)
    assert np.linalg.norm(found[:4], axis=1).min() > 5 * np.linalg.norm(found[4:], axis=1).max()


@pytest.mark.parametrize("scaling", ["auto", "standard", "minmax", "mixed"])
@pytest.mark.parametrize("pair", [(0.1 + 0.2, 0.3), (float(np.float32(0.3)), 0.3), (0.1 + 0.2 - 0.3, 0)])
def test_a_column_constant_but_for_rounding_is_ignored(scaling, pair):
    view = np.c_[blobs(5), np.resize(pair, N)]
    new = np.c_[blobs(5), np.full(N, 0.3000001)]
    assert not prepared(view, scaling)[:, -1].any()
    np.testing.assert_array_equal(prepared(view, scaling, new), prepared(view, scaling))


def test_small_but_real_variation_is_kept():
    view = np.c_[blobs(2) * [1e-20, 1e-2] + [0, 1e6], 1e9 + np.arange(N) % 2]
    np.testing.assert_allclose(prepared(view, "standard").std(axis=0), 1, rtol=1e-3)


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_zeros_are_named_only_where_other_rows_are_full(store):
    view = blobs()
    view[[5, 8]] = 0
    with pytest.warns(UserWarning, match=r"2 rows hold nothing but zeros.*\(5, 8, counting"):
        prepared(store(view))
    prepared(store(view * (view > 2)))
