import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import minmax_scale, normalize, scale

from gcfagg._data import as_views
from gcfagg._prepare import Preparation, blocks, chosen_scalings

EXPECTED = {
    "none": lambda x: x,
    "view": lambda x: (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).mean()),
    "standard": scale,
    "minmax": minmax_scale,
}


def scaled(name, view, rows, present=None):
    data = as_views([view, np.ones((view.shape[0], 1))], present)
    return Preparation.fit(data, [name] * 2, None, 0).rows(as_views([rows, rows]), 0, slice(None))


@pytest.mark.parametrize("name", EXPECTED)
def test_scaling_is_fitted_on_present_rows_across_blocks(name, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 21)
    view = np.random.default_rng(0).normal([1e6, 0, 3], [1e-2, 1e-1, 0], (40, 3))
    present = np.ones((40, 2), bool)
    present[5:16, 0] = False
    known = view[present[:, 0]]
    view[5:16] = np.inf
    np.testing.assert_allclose(scaled(name, view, known, present), EXPECTED[name](known), 1e-6, 1e-6)


def test_tfidf_favours_rare_columns_and_ignores_unseen_ones():
    counts = np.array([[3.0, 1, 0], [1, 0, 0], [2, 0, 0], [0, 0, 0]])
    new = np.array([[1.0, 1, 9], [-1, 1, 0], [0, 0, 0]])
    rarity = np.log([6 / 4, 6 / 2, 1])
    expected = normalize(np.array([[1, 1, 0], [-1, 1, 0], [0, 0, 0]]) * rarity)
    np.testing.assert_allclose(scaled("tfidf", sparse.csr_matrix(counts), new), expected, rtol=1e-6)


def test_auto_goes_by_the_values_and_not_by_how_they_are_stored():
    rng = np.random.default_rng(0)
    counts, common_units = rng.poisson(0.05, (200, 30)), rng.normal(size=(200, 5))
    mixed_units = common_units * [1, 1, 1, 1, 100]
    mixed_units[3, 4] = np.nan
    views = [counts, sparse.csr_matrix(counts), -counts, counts + 1, common_units, mixed_units, 0 * counts]
    data = as_views(views, allow_nan=True)
    assert chosen_scalings(data, "auto") == ["tfidf", "tfidf", "view", "view", "view", "minmax", "view"]
    assert chosen_scalings(data, ["none"] * 5 + ["auto", "standard"])[4:] == ["none", "minmax", "standard"]
