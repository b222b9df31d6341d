import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from gcfagg._data import as_views
from gcfagg._training import blocks
from gcfagg._training.preprocessing import Preprocessing


def fitted(views, scaling="view", most_columns=4, present=None):
    preprocessing = Preprocessing([view.shape[1] for view in views], [scaling] * len(views), most_columns)
    preprocessing.fit(as_views(views, present), seed=0)
    return preprocessing


def applied(preprocessing, views):
    return [preprocessing[v](torch.from_numpy(view)) for v, view in enumerate(views)]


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
    assert few_samples.any(dim=0).tolist() == [True, True, False, False]
    assert not constant.any()


def test_documents_have_one_length_unless_they_are_empty():
    counts = np.random.default_rng(0).poisson(0.3, (50, 40)).astype(float)
    counts[0] = 0
    lengths = applied(fitted([counts, counts], "tfidf"), [counts])[0].norm(dim=1)
    np.testing.assert_allclose(lengths, [0] + [2 * (50 / 49) ** 0.5] * 49, rtol=1e-6)


def test_each_view_has_its_weights_share_of_the_joined_variance():
    rng = np.random.default_rng(0)
    views = [1e3 * rng.normal(size=(50, 30)), rng.normal(size=(50, 2))]
    preprocessing = fitted(views)
    preprocessing.weigh([6, 2])
    variances = preprocessing.joined(applied(preprocessing, views)).square().mean(dim=0)
    np.testing.assert_allclose([variances[:4].sum(), variances[4:].sum()], [0.75, 0.25], rtol=1e-5)
