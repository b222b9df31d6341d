import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from gcfagg._io import as_views
from gcfagg._prepare import SCALINGS, Preparation, blocks, chosen_scalings


def fitted(views, scaling="view", most_columns=4, present=None):
    data = as_views(views, present, allow_nan=True)
    return Preparation.fit(data, [scaling] * len(views), most_columns, seed=0)


def applied(preparation, views):
    alone = [as_views([view, view], allow_nan=True) for view in views]
    return [preparation.rows(data, v, slice(None)) for v, data in enumerate(alone)]


@pytest.mark.parametrize("scaling", ["none", "view"])
def test_a_wide_view_becomes_its_principal_components(scaling, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 500)
    rng = np.random.default_rng(0)
    views = [1e8 + rng.normal(size=(80, 40)) * 0.8 ** np.arange(40), rng.normal(5, 3, (80, 3))]
    present = np.ones((80, 2), bool)
    present[60:, 0] = False
    views[0][60:] = np.inf
    wide, narrow = applied(fitted(views, scaling, present=present), [views[0][:60], views[1]])
    components = PCA(4, svd_solver="full").fit_transform(views[0][:60])
    np.testing.assert_allclose(pdist(wide), pdist(components / components.std()), rtol=1e-4)
    centred = views[1] - views[1].mean(axis=0)
    np.testing.assert_allclose(narrow, centred / centred.std(), atol=1e-6)


def test_directions_that_training_never_saw_are_ignored():
    views = [np.random.default_rng(0).normal(size=(3, 9)), np.ones((3, 9))]
    few_samples, constant = applied(fitted(views), [np.eye(9), np.eye(9)])
    assert few_samples.any(axis=0).tolist() == [True, True, False, False]
    assert not constant.any()


def test_documents_have_one_length_unless_they_are_empty():
    counts = np.random.default_rng(0).poisson(0.3, (50, 40)).astype(float)
    counts[0] = 0
    lengths = np.linalg.norm(applied(fitted([counts, counts], "tfidf"), [counts])[0], axis=1)
    np.testing.assert_allclose(lengths, [0] + [2 * (50 / 49) ** 0.5] * 49, rtol=1e-6)


@pytest.mark.parametrize("shape", [(200, 60), (40, 300)])
@pytest.mark.parametrize("kept_bytes", [0, 2**20])
def test_a_sparse_view_has_the_components_of_its_dense_twin(shape, kept_bytes, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 500)
    monkeypatch.setattr(blocks, "_KEPT_BYTES", kept_bytes)
    rng = np.random.default_rng(0)
    view = (rng.random(shape) < 0.1) * rng.uniform(1, 1.1, shape) * 0.8 ** np.arange(shape[1])
    view[:, 5] += 1e5
    expected = PCA(4, svd_solver="full").fit_transform(view)
    stored = sparse.csr_matrix(view)
    found = applied(fitted([stored, stored]), [stored])[0]
    np.testing.assert_allclose(pdist(found), pdist(expected / expected.std()), atol=1e-3)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("most_columns", [None, 4])
def test_a_row_depends_on_nothing_but_its_values(scaling, most_columns):
    rng = np.random.default_rng(0)
    view = rng.poisson(rng.random((60, 1)) * 0.5, (60, 30)).astype(float)
    view[3], view[4, 2] = np.nan, np.nan
    views = [view, np.ones((60, 1))]
    preparation = fitted(views, scaling, most_columns)
    data = as_views(views, allow_nan=True)
    expected = preparation.rows(data, 0, slice(None))
    assert np.isfinite(expected).all()
    alone = [preparation.rows(data, 0, np.array([row]))[0] for row in range(60)]
    np.testing.assert_array_equal(alone, expected)

    view[3] = 7
    restored = Preparation.from_arrays(preparation.arrays(), preparation.scalings)
    stored = as_views([sparse.csr_matrix(view), views[1]], data.present, allow_nan=True)
    np.testing.assert_array_equal(restored.rows(stored, 0, np.arange(60)[::-1]), expected[::-1])


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_nan_cells_take_the_mean_of_their_column(store):
    view = np.zeros((4, 20))
    view[:, :2] = [[1, np.nan], [np.nan, np.nan], [0, np.nan], [5, np.nan]]
    found = applied(fitted([store(view)] * 2, "none", None), [store(view)])[0]
    assert found[:, :2].tolist() == [[1, 0], [2, 0], [0, 0], [5, 0]]


@pytest.mark.parametrize(("width", "lacking"), [(30, 13), (30, 15), (200, 90)])
def test_two_panels_are_told_apart_by_class_and_not_by_their_holes(width, lacking):
    rng, classes, panel = np.random.default_rng(1), np.arange(400) % 4, np.arange(400) // 200
    view = rng.normal(size=(4, width))[classes] + rng.normal(size=(400, width))
    view[:200, :lacking] = view[200:, -lacking:] = np.nan
    other = rng.normal(size=(4, 6))[classes] + rng.normal(size=(400, 6))
    data = as_views([view, other], allow_nan=True)
    assert chosen_scalings(data, "auto") == ["view"] * 2
    found = Preparation.fit(data, ["view"] * 2, 64, 0).rows(data, 0, slice(None))
    neighbours = NearestNeighbors(n_neighbors=15).fit(found).kneighbors(return_distance=False)
    assert (panel[neighbours] != panel[:, None]).mean() > 0.2  # with the columns' means, below .05
    assert (classes[neighbours] == classes[:, None]).mean() > 0.8


def test_a_hole_takes_what_its_row_implies():
    rng = np.random.default_rng(0)
    view = 50 + rng.normal(size=(200, 1)) * np.arange(1, 5) + 0.01 * rng.normal(size=(200, 4))
    view = np.repeat(view, 4, axis=0)
    holed = np.where(np.eye(4)[np.arange(800) % 4], np.nan, view)
    np.testing.assert_allclose(*applied(fitted([holed, holed]), [holed, view]), atol=0.05)


def test_components_lose_the_variance_of_noise():
    rng = np.random.default_rng(0)
    view = rng.normal(size=(300, 50)) * np.r_[3, 2, np.ones(48)]
    variances = PCA().fit(view).explained_variance_
    expected = variances[:6] - variances[40]
    found = applied(fitted([view, view], most_columns=6), [view])[0].var(axis=0)
    np.testing.assert_allclose(found, expected / expected.mean(), rtol=1e-3)


def test_peaks_keep_cell_types_and_lose_depth():
    rng = np.random.default_rng(0)
    depth, types = rng.lognormal(0, 0.8, 300), np.arange(300) % 2
    rates = rng.lognormal(-3, 1, 600) * rng.lognormal(0, 0.5, (2, 600))[types]
    view = rng.random((300, 600)) < rates * depth[:, None]

    def strongest(scaling, values):
        found = applied(fitted([view, view], scaling), [view])[0]
        return max(abs(np.corrcoef(column, values)[0, 1]) for column in found.T if column.any())

    assert strongest("tfidf", np.log(depth)) > 0.7
    assert strongest("peaks", np.log(depth)) < 0.3
    assert strongest("peaks", types) > 0.85
