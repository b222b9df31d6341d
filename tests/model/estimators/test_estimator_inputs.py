import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from gcfagg import GCFAgg


def frames(views):
    pairs = zip(("genes", "lipids"), views, strict=True)
    return {name: pd.DataFrame(view).add_prefix(name[0]) for name, view in pairs}


def test_every_kind_of_matrix_gives_the_same_model(small, views, tmp_path):
    np.save(tmp_path / "view.npy", views[0])
    mapped = np.load(tmp_path / "view.npy", mmap_mode="r")
    expected = small(preset="paper").fit_transform(views)
    for given in ([mapped, sparse.csc_matrix(views[1])], list(map(torch.from_numpy, views)), frames(views)):
        np.testing.assert_array_equal(small(preset="paper").fit_transform(given), expected)


def test_constant_columns_duplicate_rows_and_integers_work(small, views):
    counts = np.column_stack([views[0].round(), np.full(90, 7)]).astype(np.int8)
    rows = np.r_[0:90, 0:10]
    labels = small().fit_predict([counts[rows], np.ones((100, 2), bool)])
    assert set(labels) == {0, 1, 2}
    np.testing.assert_array_equal(labels[90:], labels[:10])


def test_missing_views_point_to_the_other_estimator(small, views):
    present = np.ones((90, 2), bool)
    present[5, 1] = False
    with pytest.raises(ValueError, match=r"row 5, in view 'view1'.*DSIMVCPlusPlus"):
        small().fit(views, present=present)
    views[1][5] = np.nan
    with pytest.raises(ValueError, match="DSIMVCPlusPlus"):
        small(fill_nan=True).fit(views)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix])
def test_scattered_nan_gets_the_training_mean_on_request(small, views, kind):
    views[0][[3, 4, 50], [1, 1, 2]] = np.nan
    by_hand = [np.where(np.isnan(view), np.nanmean(view, axis=0), view) for view in views]
    given = [kind(view) for view in views]
    with pytest.raises(ValueError, match="fill_nan"):
        small().fit(given)
    model = small(preset="paper", fill_nan=True).fit(given)
    assert model.n_filled_ == 3
    assert np.isnan(given[0][3, 1])
    np.testing.assert_allclose(model.embedding_, small(preset="paper").fit_transform(by_hand), atol=1e-5)
    np.testing.assert_allclose(
        model.transform([view[3:4] for view in given]), model.embedding_[3:4], atol=1e-6
    )


def test_views_and_columns_are_matched_by_name(small, views, tmp_path):
    named = frames([views[0][:, :4], views[1]])
    fitted = small().fit(named)
    fitted.save(tmp_path / "model")
    model = GCFAgg.load(tmp_path / "model", device="cpu")
    genes, lipids = named.values()
    for given in (
        {"lipids": lipids, "genes": genes.iloc[:, ::-1]},
        {"lipids": lipids.to_numpy(), "genes": genes.to_numpy()},
        {"new_lipids": lipids, "new_genes": genes},
        [lipids, genes],
        [genes.to_numpy(), lipids.to_numpy()],
    ):
        np.testing.assert_array_equal(model.transform(given), fitted.embedding_)
    for given, message in (
        ({"genes": genes.rename(columns={"g1": "x"}), "lipids": lipids}, "lacks the columns 'g1' and .* 'x'"),
        ({"genes": genes.assign(age=1), "lipids": lipids}, "unknown columns 'age'"),
        ({"a": genes.to_numpy(), "b": lipids.to_numpy()}, "fitted on the 2 views 'genes', 'lipids'"),
        ([genes, lipids, lipids], "has the 3 views"),
        (views, "6 columns, but the model's view 'genes' has 4"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(given)


def test_renamed_views_pass_only_if_their_widths_settle_the_order(small, views):
    model = small().fit({"a": views[0], "b": views[1]})
    np.testing.assert_array_equal(model.predict({"new_a": views[0], "new_b": views[1]}), model.labels_)
    with pytest.raises(ValueError, match="same names"):
        model.predict({"a": views[0], "c": views[1]})


@pytest.mark.filterwarnings("error")
def test_a_warning_about_the_data_comes_before_the_fit(small, views):
    views[0][3, 1], model = np.nan, small()
    with pytest.raises(UserWarning, match="Empty cells filled"):
        model.fit([pd.DataFrame(view) for view in views])
    assert not hasattr(model, "labels_")
