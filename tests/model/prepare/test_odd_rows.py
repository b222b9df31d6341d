import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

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
    lengths = np.linalg.norm(found, axis=1)
    assert lengths[0] < 20 * np.median(lengths)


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


@pytest.mark.parametrize(("price", "every"), [(999, 2), (9999, 3), (65535, 6)])
@pytest.mark.parametrize("width", [1, 200])
def test_a_price_that_many_pay_is_a_price(price, every, width):
    prices = np.where(np.arange(N) % every, np.linspace(20, 120, N).round(), price)
    view = np.c_[prices, np.eye(width)[np.arange(N) % width]]
    expected = prepared(np.where(view == price, price - 1, view))
    np.testing.assert_allclose(pdist(prepared(view)), pdist(expected), atol=0.02)


@pytest.mark.parametrize(("code", "columns"), [(-999, 1), (999, 6)])
def test_a_common_code_is_known_by_its_sign_or_by_the_other_columns(code, columns):
    view = 10 + blobs(6)
    holes = (np.random.default_rng(1).random(view.shape) < 0.25) & (np.arange(6) < columns)
    with pytest.warns(UserWarning, match="a code for a missing value"):
        found = prepared(np.where(holes, code, view))
    np.testing.assert_allclose(found, prepared(np.where(holes, np.nan, view)), atol=1e-3)


@pytest.mark.parametrize("width", [5, 8])
@pytest.mark.parametrize("offsets", [(200, 5000), (-1e3, -1e5)])
def test_two_small_distant_groups_stay_distinct(width, offsets):
    view = blobs(width)
    view[:6, 0] += np.repeat(offsets, 3)
    with pytest.warns(UserWarning, match="6 rows hold a value far beyond"):
        found = prepared(view)
    assert cdist(found[:3], found[3:]).min() > 1.5 * max(pdist(found[:3]).max(), pdist(found[3:6]).max())


def test_a_model_of_an_earlier_release_still_clips():
    new = blobs()[[0, 0]]
    new[:, 0] = 200, 5000
    arrays = fitted(blobs()).arrays()
    del arrays["0/compresses"], arrays["0/far_length"]
    np.testing.assert_array_equal(
        *Preparation.from_arrays(arrays, ["view"] * 2).rows(paired(new), 0, slice(2))
    )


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


def with_zeros(view):
    return view * (np.arange(N) % 5 > 0)[:, None]


def test_many_rows_of_zeros_that_are_no_measurements_are_refused():
    rng = np.random.default_rng(0)
    genes = rng.poisson(rng.lognormal(-1.5, 2, 600) * rng.lognormal(0, 0.3, (N, 1)))
    for view, scaling in ((blobs(3), "view"), (blobs() + 10, "view"), (genes, "counts")):
        with pytest.raises(ValueError, match=f"'view0', many rows hold nothing but zeros.*NaN.*'{scaling}'"):
            prepared(with_zeros(view))
        with pytest.warns(UserWarning, match="60 rows hold nothing but zeros"):
            prepared(with_zeros(view), scaling)


def test_customers_who_bought_nothing_and_empty_documents_are_data():
    rng = np.random.default_rng(0)
    for view in (rng.normal(100, 9, (N, 3)), rng.lognormal(3, 0.5, (N, 12)), rng.poisson(0.05, (N, 400))):
        with pytest.warns(UserWarning, match="nothing but zeros.*They count as data"):
            found = prepared(with_zeros(view))
        assert np.ptp(found[::5], axis=0).max() == 0 < cdist(found[:1], found[1::5]).min()
