import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import minmax_scale, normalize, scale

from gcfagg._io import as_views
from gcfagg._prepare import Preparation, blocks, chosen_scalings, scalings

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


def test_counts_forget_depth_and_keep_the_most_variable_columns(monkeypatch):
    monkeypatch.setattr(scalings, "_VARIABLE_COLUMNS", 2)
    counts = np.array([[1.0, 1, 8, 0], [1, 1, 0, 8]] * 5)
    found = scaled("counts", counts, np.r_[counts[:2], 7 * counts[:1]])
    expected = np.log(9) / 2 / (2 * (np.log(9) / 2) ** 2) ** 0.25
    np.testing.assert_allclose(
        found, expected * np.array([[0, 0, 1, -1], [0, 0, -1, 1], [0, 0, 1, -1]]), 1e-6
    )


def test_antibodies_are_centred_log_ratios():
    counts = np.random.default_rng(0).poisson(30, (40, 5))
    ratios = scale(np.log1p(counts), axis=1, with_std=False)
    np.testing.assert_allclose(scaled("antibodies", counts, counts), EXPECTED["view"](ratios), atol=1e-6)


def test_proportions_are_the_roots_of_shares():
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 40)
    np.testing.assert_allclose(
        scale(scaled("proportions", shares, 100 * shares).astype(float)), scale(shares**0.5), atol=1e-4
    )


def test_mixed_columns_have_an_equal_say():
    normal = np.random.default_rng(0).normal(size=(400, 3))
    view = np.c_[normal[:, :2] * [1, 1e4], np.exp(2 * normal[:, 2]), np.arange(400) % 2]
    found = scaled("mixed", view, view)
    np.testing.assert_allclose(found.std(axis=0), found.std(), rtol=0.3)
    assert np.corrcoef(found[:, 2], normal[:, 2])[0, 1] > 0.97


@pytest.mark.parametrize("dummies", [False, True])
def test_a_category_or_a_text_counts_as_one_column(dummies):
    rng = np.random.default_rng(0)
    words = [first + second for first in "abcde" for second in "vwxyz"]
    table = pd.DataFrame({"age": rng.normal(50, 9, 300), "region": rng.choice(words[:6], 300)})
    if dummies:
        table = pd.get_dummies(table, dtype=float)
    else:
        table["notes"] = [" ".join(rng.choice(words, 6)) for _ in range(300)]
    data = as_views([table, table])
    found = Preparation.fit(data, chosen_scalings(data, "auto"), None, 0).rows(data, 0, slice(None))
    totals = np.add.reduceat(found.var(axis=0), [0, 1] if dummies else [0, 1, 7])
    assert found.shape[1] == (7 if dummies else 32)
    np.testing.assert_allclose(totals, totals[0], rtol=1e-4)
