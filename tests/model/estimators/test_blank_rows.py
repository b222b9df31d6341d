"""A row with no view is left out of the work, and keeps its place in the results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg import DSIMVCPlusPlus, GCFAgg, Views, load

BLANK = [3, 40]
KEPT = np.delete(np.arange(60), BLANK)
CLASSES = np.arange(60) % 2
QUICK = {"settings": {"steps": 5}, "random_state": 0}


@pytest.fixture
def views():
    views = [np.random.default_rng(d).normal(size=(60, d)) + 6 * CLASSES[:, None] for d in (4, 3)]
    for view in views:
        view[BLANK] = np.nan
    return views


def named():
    return pytest.warns(UserWarning, match=r"blank in every view \(2 of 60 rows\): row 3, 40")


@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus])
def test_results_are_those_without_the_rows_in_the_users_order(views, kind):
    batch = np.where(np.isin(np.arange(60), BLANK), None, np.arange(60) // 30)
    expected = kind(2, **QUICK).fit([view[KEPT] for view in views], batch=batch[KEPT])
    with named():
        model = kind(2, **QUICK).fit(views, batch=batch)
    assert_array_equal(model.sample_ids_, np.arange(60))
    for name, fill in {"labels_": -1, "confidence_": np.nan, "embedding_": np.nan}.items():
        assert_array_equal(getattr(model, name)[KEPT], getattr(expected, name))
        assert_array_equal(getattr(model, name)[BLANK], fill)
    assert_array_equal(model.candidate_labels_[2], model.labels_)
    graph = model.neighbour_graph_.toarray()
    assert_array_equal(graph[np.ix_(KEPT, KEPT)], expected.neighbour_graph_.toarray())
    assert not graph[BLANK].any()
    assert not model.sample_view_weights_[BLANK].any()


def test_new_samples_keep_their_places(views):
    others = [view[KEPT] for view in views]
    model = DSIMVCPlusPlus(2, **QUICK).fit(others)
    for method, fill in {
        model.predict: -1,
        model.view_labels: -1,
        model.predict_proba: np.nan,
        model.transform: np.nan,
        model.consensus: np.nan,
        lambda x: model.view_features(x)[1]: np.nan,
        lambda x: model.impute(x)[0]: np.nan,
        lambda x: model.assign(x).cluster.to_numpy(): -1,
    }.items():
        with named():
            found = method(views)
        assert_array_equal(found[KEPT], method(others))
        assert_array_equal(found[BLANK], fill)
    with named():
        assert_array_equal(model.structure(views, [0, 4, 59]), model.structure(others, [0, 3, 57]))
        pd.testing.assert_frame_equal(
            model.explain(views, clusters=model.predict(views)), model.explain(others)
        )


def test_views_leave_them_out_with_their_labels(views):
    with named():
        data = Views(views, labels=CLASSES)
    assert_array_equal(data.sample_ids, KEPT)
    assert_array_equal(data.labels, CLASSES[KEPT])
    assert len(GCFAgg(2, **QUICK).fit(data).labels_) == len(data) == 58


def test_files_leave_them_out_with_their_labels(tmp_path, views):
    np.savez(tmp_path / "data.npz", X1=views[0], X2=views[1], y=CLASSES)
    data = load(tmp_path / "data.npz")
    assert_array_equal(data.labels, CLASSES[KEPT])
    assert "row 3, 40" in data.notes[-1]
    table = pd.DataFrame({"x": views[0][:, 0], "plan": np.resize(["a", "b", "c"], 60), "label": CLASSES})
    table.iloc[KEPT].reindex(range(60)).rename("s{}".format).rename_axis("id").to_csv(tmp_path / "data.csv")
    data = load(tmp_path / "data.csv")
    assert data.sample_ids.tolist() == [f"s{row}" for row in KEPT]
    assert_array_equal(data.labels, CLASSES[KEPT])
    assert "'s3', 's40'" in data.notes[-1]


def test_what_is_more_than_a_few_blank_rows_is_refused(views):
    with pytest.raises(ValueError, match="Every row is blank"):
        Views([view[BLANK] for view in views])
    lacks = np.zeros((58, 2), bool)
    lacks[:20, 0] = True
    with pytest.raises(ValueError, match="inverted"):
        Views([view[KEPT] for view in views], present=lacks)


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_sorted_series_follows_the_row_numbers_of_a_table_without_ids(views):
    table, classes = pd.DataFrame(views[0], columns=list("abcd")), pd.Series(CLASSES * 2.5).sort_values()
    data = Views(table, labels=classes, batch=classes)
    assert_array_equal([data.labels, data.batch], [CLASSES[KEPT] * 2.5] * 2)
    model = GCFAgg(2, **QUICK).fit(table)
    assert sorted(model.profile(table, describe=classes)["mean"]) == [0, 2.5]
    of_an_array = Views(views[0][classes.index], labels=classes)  # which has no index to follow
    assert_array_equal(of_an_array.labels, classes.drop(BLANK))


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_row_with_nothing_but_a_column_that_is_left_out_is_blank(views):
    table = pd.DataFrame(views[0], columns=list("abcd"))
    with_names = table.assign(email=[f"person{row}@example.org" for row in range(60)])
    model = GCFAgg(2, **QUICK).fit(with_names)
    assert np.flatnonzero(model.labels_ < 0).tolist() == BLANK
    assert_array_equal(model.labels_, GCFAgg(2, **QUICK).fit(table).labels_)
    assert_array_equal(model.predict(with_names), model.labels_)
