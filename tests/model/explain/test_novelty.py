import numpy as np
import pytest
from scipy import sparse

from gcfagg import Views
from gcfagg._explain import fit_reference, novelty
from gcfagg._explain.novelty import _mahalanobis

N_FITTED = 600


def flat(rng, clusters):
    """Close to a plane of few dimensions in many columns, of very different units."""
    places = 3 * np.eye(3, 6)[clusters] + rng.normal(size=(len(clusters), 6))
    return (places @ rng.normal(size=(6, 300)) + 0.05 * rng.normal(size=(len(clusters), 300))) * np.logspace(
        -3, 3, 300
    )


def counts(rng, clusters):
    return 1.0 * rng.poisson(rng.gamma(0.3, 2, (3, 400))[clusters] * rng.uniform(0.5, 2, (len(clusters), 1)))


def customers(rng, clusters):
    n = len(clusters)
    columns = [
        rng.normal(30 + 15 * clusters, 4),
        rng.lognormal(3 + clusters, 0.5),
        rng.random(n) < 0.3,
        1.7e9 + rng.normal(0, 1e6, n),
    ]
    return np.column_stack(columns)


def split(make):
    """Training rows and their clusters, then new ones. The second view is never odd."""
    rng, clusters = np.random.default_rng(0), np.arange(N_FITTED + 300) % 3
    views = [make(rng, clusters), rng.normal(clusters[:, None], size=(len(clusters), 5))]
    return (
        [view[:N_FITTED] for view in views],
        clusters[:N_FITTED],
        [view[N_FITTED:] for view in views],
        clusters[N_FITTED:],
    )


def with_cell(rows, column, value):
    return np.where(np.arange(rows.shape[1]) == column, value, rows)


ODD_ROWS = {
    "off the components": (flat, lambda rows: rows + np.logspace(-3, 3, 300) * (-1) ** np.arange(300) / 2),
    "one cell in a wide row": (flat, lambda rows: with_cell(rows, 0, 1)),
    "the same shares of a huge total": (counts, lambda rows: rows * 100),
    "no counts": (counts, lambda rows: rows * 0),
    "other genes": (counts, lambda rows: rows[:, ::-1]),
    "negative counts": (counts, lambda rows: -rows),
    "a sentinel": (customers, lambda rows: with_cell(rows, 0, -9999)),
    "an age of 0": (customers, lambda rows: with_cell(rows, 0, 0)),
    "near overflow": (customers, lambda rows: with_cell(rows, 2, 1e308)),
}
WITHIN_REACH = ("other genes", "an age of 0")  # for shallow cells and for the young, these are only unlikely


@pytest.mark.parametrize("spoiled", [False, True], ids=["clean training", "sentinels in training"])
@pytest.mark.parametrize("name", ODD_ROWS)
def test_odd_rows_are_flagged_in_their_view_and_usual_ones_are_not(name, spoiled):
    make, spoil = ODD_ROWS[name]
    fitted, fitted_clusters, new, clusters = split(make)
    if spoiled:
        fitted[0][:4] = -9999
    reference = fit_reference(Views(fitted), fitted_clusters, 3)
    usual, odd = (novelty(reference, Views([view, new[1]]), clusters) for view in (new[0], spoil(new[0])))
    assert np.mean(usual.max(axis=1) > 1) <= 0.02
    assert np.mean(odd[:, 0] > 1) >= (0.6 if name in WITHIN_REACH else 0.97)
    assert np.isfinite(odd).all()
    np.testing.assert_array_equal(odd[:, 1], usual[:, 1])


def test_a_rows_novelty_depends_on_neither_its_storage_nor_other_rows():
    fitted, fitted_clusters, new, clusters = split(counts)
    new[0][::7, 3] = np.nan
    expected = novelty(fit_reference(Views(fitted), fitted_clusters, 3), Views(new), clusters)
    reference = fit_reference(Views(list(map(sparse.csr_matrix, fitted))), fitted_clusters, 3)
    found = novelty(reference, Views([sparse.csr_matrix(view[7:9]) for view in new]), clusters[7:9])
    np.testing.assert_allclose(found, expected[7:9])


@pytest.mark.parametrize("make", [flat, customers])
def test_what_is_missing_is_not_strange_and_hides_nothing(make):
    fitted, fitted_clusters, new, clusters = split(make)
    reference = fit_reference(Views(fitted), fitted_clusters, 3)
    new[0][:, 1:][np.random.default_rng(1).random(new[0][:, 1:].shape) < 0.2] = np.nan
    new[0][:20, 0] = -9999
    present = np.ones((300, 2), bool)
    present[:10, 0] = False
    found = novelty(reference, Views(new, present=present), clusters)[:, 0]
    assert (found[:10] == 0).all()
    assert (found[10:20] > 1).all()
    assert np.mean(found[20:] > 1) <= 0.02


def test_the_distance_with_unknown_columns_is_that_of_the_known_ones():
    rng = np.random.default_rng(0)
    covariance, rows, unknown = (
        np.cov(rng.normal(size=(5, 9))),
        rng.normal(size=(20, 5)),
        rng.random((20, 5)) < 0.4,
    )
    expected = [
        row[known] @ np.linalg.solve(covariance[known][:, known], row[known])
        for row, known in zip(rows, ~unknown, strict=True)
    ]
    found = _mahalanobis(np.where(unknown, 0, rows), unknown, np.linalg.inv(covariance))
    np.testing.assert_allclose(found**2, expected, atol=1e-9)


def test_a_rare_cluster_that_was_seen_is_not_novel():
    rng, clusters = np.random.default_rng(0), np.repeat([0, 1], [20_000, 30])
    fitted, new = (Views([rng.normal(20 * clusters[:, None], size=(len(clusters), 4))] * 2) for _ in range(2))
    assert novelty(fit_reference(fitted, clusters, 2), new[-30:], clusters[-30:]).max() < 1


@pytest.mark.parametrize(
    "view", [np.zeros((6, 3)), np.full((40, 2), 0.3), np.eye(2)], ids=["zeros", "constant", "two rows"]
)
def test_degenerate_views_know_their_own_rows_from_absurd_ones(view):
    clusters = np.arange(len(view)) % 2
    reference = fit_reference(Views([view, view]), clusters, 3)
    found = novelty(reference, Views([view * (1 + 1e-7), view + 1000]), clusters)
    assert found[:, 0].max() < 1 < found[:, 1].min()


@pytest.mark.parametrize("make", [flat, counts, customers])
def test_dense_rows_get_the_novelty_of_their_cells(make):
    clusters = np.arange(900) % 3
    values = make(np.random.default_rng(0), clusters)
    references = fit_reference(Views(values[:600]), clusters[:600], 3)
    values[700, 1], values[701], values[702], values[703, 0] = 1e300, 0, -values[702], 0
    by_block, by_cell = (
        novelty(references, Views(form(values)), clusters) for form in (np.array, sparse.csr_matrix)
    )
    np.testing.assert_allclose(by_block, by_cell, rtol=1e-9, atol=1e-9)
