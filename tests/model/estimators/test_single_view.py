"""One table is the case of one view."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gcfagg
from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg, Views
from gcfagg.metrics import ari
from gcfagg_ext import backend

CLASSES = np.arange(120) % 3
X = np.random.default_rng(0).normal(size=(120, 6)) + 6 * np.eye(3, 6)[CLASSES]
QUICK = {"settings": {"steps": 20}, "random_state": 0, "device": "cpu"}
RECIPES = [
    (GCFAgg, {}),
    (GCFAgg, {"loss": "sgcl_without_s"}),
    (GCFAgg, {"loss": "standard"}),
    (GCFAgg, {"loss": "standard_with_s"}),
    (GCFAgg, {"settings": {"steps": 20, "reconstruction": True, "pretrain_epochs": 2}}),
    (DSIMVCPlusPlus, {}),
    (DSIMVC, {}),
]


@pytest.mark.parametrize(("kind", "options"), RECIPES)
def test_every_estimator_fits_saves_and_predicts_one_table(tmp_path, kind, options):
    table = pd.DataFrame(X, columns=list("abcdef")).assign(size=np.array(["S", "M", "L"])[CLASSES])
    model = kind(3, **QUICK | options).fit(table)
    assert ari(CLASSES, model.labels_) == 1
    model.save(tmp_path / "model.safetensors")
    loaded = kind.load(tmp_path / "model.safetensors")
    assert_array_equal(loaded.predict(table.iloc[:4, ::-1]), model.labels_[:4])
    assert_array_equal(loaded.assign(table).cluster, model.labels_)
    assert loaded.view_labels(table).shape == (120, 1)
    explained = loaded.explain(table, top=None)
    raised = explained[(explained.cluster == model.labels_[0]) & (explained.effect > 0.9)]
    assert set(raised.feature) == {"a", "size=S"}


@pytest.mark.parametrize(("kind", "options"), RECIPES)
def test_the_native_step_agrees_with_torch(kind, options):
    native = kind(3, **QUICK | options).fit(X)
    with backend("torch"):
        plain = kind(3, **QUICK | options).fit(X)
    assert_allclose(native.history_["loss"], plain.history_["loss"], rtol=1e-3)


@pytest.mark.parametrize("form", [lambda x: [x], lambda x: {"table": x}, Views, pd.DataFrame])
def test_a_lone_matrix_is_a_list_of_one(form):
    assert_allclose(GCFAgg(3, **QUICK).fit_transform(form(X)), GCFAgg(3, **QUICK).fit_transform(X), atol=1e-4)


def test_sparse_matrices_and_images_are_one_view():
    assert Views(sparse.csr_matrix(X)).widths == [6]
    assert Views(np.zeros((100, 8, 8))).widths == [64]


def test_the_view_is_contrasted_with_another_draw_of_itself():
    outputs = []
    GCFAgg(3, extra_losses={"spy": lambda out: outputs.append(out) or 0 * out.features.sum()}, **QUICK).fit(X)
    first, second = outputs[-1].features.detach()
    assert 0.5 < (first * second).sum(dim=1).mean() < 0.999
    assert outputs[-1].consensus.shape == first.shape
    assert outputs[-1].S.shape == (120, 120)


@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus, DSIMVC])
def test_the_papers_recipe_has_nothing_to_contrast(kind):
    with pytest.raises(ValueError, match=r"single view.*preset='default'"):
        kind(3, preset="paper").fit(X)


def test_comparing_on_one_view():
    data = Views(X, labels=CLASSES)
    table = gcfagg.compare(
        data, ["gcfagg", "dsimvc++", "no_network", "k-means"], seeds=1, settings={"steps": 5}
    )
    assert table.ACC_mean.tolist() == [1] * 4
    with pytest.raises(ValueError, match=r"single view.*missing_rates"):
        gcfagg.compare(data, missing_rates=[0.5])


def test_one_column_and_an_encoder_of_ones_own_are_enough():
    assert ari(CLASSES == 0, GCFAgg(2, **QUICK).fit_predict(pd.Series(X[:, 0] + 6 * (CLASSES == 0)))) == 1
    torch.manual_seed(0)
    encoder = torch.nn.Linear(6, 32)
    assert ari(CLASSES, GCFAgg(3, encoders=[encoder], **QUICK).fit_predict(X)) == 1
