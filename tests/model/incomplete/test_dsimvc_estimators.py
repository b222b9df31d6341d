from inspect import signature
from itertools import count
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from gcfagg import DSIMVC, DSIMVCPlusPlus, datasets, metrics
from gcfagg._engine.adam import Adam
from gcfagg._engine.native import NativeSteps

both_kinds = pytest.mark.parametrize("kind", [DSIMVCPlusPlus, DSIMVC])
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


def assert_same_fit(first, second):
    for name in ("embedding_", "labels_", "sample_weights_", "history_"):
        np.testing.assert_equal(getattr(first, name), getattr(second, name))


@both_kinds
@both_presets
def test_clusters_are_learned_and_new_incomplete_samples_join_them(
    small, learning, kind, preset, holed, classes
):
    # Without pretraining, the paper's assignments often settle with two classes in one cluster.
    paper = {"scout_pretrain_epochs": 30, "scout_epochs": 15, "pretrain_epochs": 30, "steps": 60}
    settings = learning | paper if preset == "paper" else learning
    model = small(kind=kind, preset=preset, settings=settings).fit([view[::2] for view in holed])
    assert metrics.accuracy(classes, model.predict(holed)) > 0.95
    first, *_, last = model.history_["complete"][-settings["steps"] // 10 :]
    assert last < first - 0.1
    assert hasattr(model, "structure") == (kind is DSIMVCPlusPlus)


@both_presets
def test_a_samples_result_depends_on_that_sample_alone(small, preset, holed, present):
    model = small(preset=preset).fit(holed)
    probabilities = model.predict_proba(holed)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.labels_)
    rows = np.flatnonzero(~present.all(axis=1))[[5, 0]]
    np.testing.assert_array_equal(model.transform([view[rows] for view in holed]), model.embedding_[rows])
    assert ((model.view_labels(holed) == -1) == ~present).all()
    np.testing.assert_allclose(model.structure(holed, rows).sum(axis=1), 1, atol=1e-6)


def test_the_papers_cluster_is_the_mean_assignment_of_the_views_that_are_there(small, views, holed, present):
    model = small(preset="paper").fit(holed)
    alone = np.stack([model.predict_proba(views, present=np.tile(one, (90, 1))) for one in np.eye(3) > 0])
    expected = (alone * present.T[:, :, None]).sum(axis=0) / present.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(holed), expected, atol=1e-6)


@both_presets
@pytest.mark.parametrize("junk", [None, -1e30, np.inf])
def test_what_a_masked_row_holds_changes_nothing(small, preset, junk, views, holed, present):
    if junk is not None:
        views = [np.where(has[:, None], view, junk) for view, has in zip(views, present.T, strict=True)]
    model = small(preset=preset, settings={"input_width": 5}).fit(views, present=present)
    reference = clone(model).fit(holed)
    assert_same_fit(model, reference)
    for method in ("predict_proba", "impute", "structure"):
        np.testing.assert_equal(getattr(model, method)(views, present=present), getattr(model, method)(holed))


@both_presets
@pytest.mark.parametrize("n_incomplete", [0, 1, 87])
def test_any_share_of_incomplete_samples_works(small, preset, n_incomplete, views, classes):
    present = np.ones((90, 2), bool)
    rows = np.argsort(np.arange(90) % 30 == 0, kind="stable")[:n_incomplete]
    present[rows, rows % 2] = False
    model = small(preset=preset).fit(views[:2], present=present)
    assert ("imputed" in model.history_) == (n_incomplete > 1)
    assert np.isfinite(model.embedding_).all()
    assert preset == "paper" or metrics.accuracy(classes, model.labels_) > 0.9


def test_views_that_only_overlap_in_pairs_are_enough(small, learning, views, classes):
    present = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0], [0, 0, 1]], bool)[np.arange(90) % 4]
    model = small(settings=learning).fit(views, present=present)
    assert metrics.accuracy(classes, model.labels_) > 0.95
    with pytest.raises(ValueError, match=r"Only 0 of the 90 .* preset='default'"):
        small(preset="paper").fit(views, present=present)


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ([[1, 1, 0], [0, 0, 1]], r"no sample links the views \['view0', 'view1'\] to \['view2'\]"),
        ([[1, 1, 0]], "No sample has the view 'view2'"),
        ([[0, 1, 0], [0, 0, 0]], r"row 1\b.* inverted"),
    ],
)
def test_hopeless_masks_are_refused_with_the_reason(small, views, patterns, message):
    with pytest.raises(ValueError, match=message):
        small().fit(views, present=np.array(patterns, bool)[np.arange(90) % len(patterns)])


@both_kinds
def test_scattered_nan_cells_are_refused_or_filled(small, kind, holed, present):
    row = np.flatnonzero(present[:, 1])[4]
    holed[1][row, 2] = np.nan
    with pytest.raises(ValueError, match=rf"(?=.*[Rr]ow {row}\b)(?=.*'view1').*fill_nan"):
        small(kind=kind).fit(holed)
    model = small(kind=kind, fill_nan=True).fit(holed)
    assert model.n_filled_ == 1
    assert model.impute(holed)[1][row, 2] == pytest.approx(np.nanmean(holed[1][:, 2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 1}, "at least 2"),
        ({"view_weights": [1, 2]}, "needs a number for each of the 3 views"),
        ({"settings": {"donors": 0}}, "donors must be"),
        ({"settings": {"temperature": 1}}, "Each key of settings"),
        ({"preset": "paper", "settings": {"assignment_width": 5}}, "n_clusters sets"),
    ],
)
def test_bad_options_are_refused(small, holed, options, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(holed)


def test_a_request_too_large_for_memory_is_refused(small, holed):
    with pytest.raises(MemoryError, match="narrower layers"):
        small(settings={"hidden_widths": [10**6, 10**6]}).fit(holed)


@pytest.mark.parametrize("method", ["fit", "predict", "predict_proba", "transform"])
def test_scikit_learn_routes_the_mask_but_not_the_views(small, method):
    routed = signature(getattr(small(), f"set_{method}_request")).parameters
    assert "present" in routed
    assert "views" not in routed


def test_sparse_views_and_a_streamed_structure_give_the_same_fit(small, views, present):
    dense = small().fit(views, present=present)
    other = small(memory_budget=0).fit(list(map(sparse.csr_array, views)), present=present)
    assert (dense.streamed_, other.streamed_) == (False, True)
    np.testing.assert_allclose(other.consensus(views), dense.consensus(views), atol=1e-2)


def test_a_view_of_no_weight_has_no_say(small, views):
    present = datasets.make_mask(90, 3, 0.3, random_state=0) | [True, False, False]
    model = small(view_weights=[1, 1, 0]).fit(views, present=present)
    changed = model.transform([*views[:2], -views[2]], present=present)
    np.testing.assert_array_equal(changed, model.embedding_)


@both_kinds
@both_presets
def test_a_model_chosen_from_a_range_survives_saving(small, kind, preset, holed, tmp_path):
    model = small(range(2, 5), kind=kind, preset=preset).fit(holed)
    assert list(model.cluster_scores_) == [2, 3, 4]
    assert model.cluster_scores_[model.n_clusters_] == max(model.cluster_scores_.values())
    assert preset == "paper" or model.n_clusters_ == 3
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model", device="cpu")
    assert loaded.predict_proba(holed).shape == (90, model.n_clusters_)
    for method in ("predict_proba", "impute"):
        np.testing.assert_equal(getattr(loaded, method)(holed), getattr(model, method)(holed))


@pytest.mark.parametrize(
    ("preset", "n_clusters", "update"),
    [("default", 3, 6), ("paper", 3, 2), ("paper", 3, 4), ("paper", 3, 9), ("paper", [2, 3], 22)],
)
def test_a_broken_run_resumes_bit_for_bit(small, holed, tmp_path, preset, n_clusters, update):
    def failing_once(kind, name):
        def fail_or_update(*arguments):
            if next(updates) == update:
                raise ZeroDivisionError
            return usual(*arguments)

        usual = getattr(kind, name)
        return mock.patch.object(kind, name, fail_or_update)

    model, updates = small(n_clusters, preset=preset), count(1)
    with failing_once(Adam, "update"), failing_once(NativeSteps, "__call__"):
        with pytest.raises(ZeroDivisionError):
            model.fit(holed, checkpoint=tmp_path / "run", checkpoint_seconds=0)
        model.fit(holed, checkpoint=tmp_path / "run", resume=True)
        broken = next(updates)
        assert_same_fit(model, clone(model).fit(holed, checkpoint=tmp_path / "whole", checkpoint_seconds=0))
    assert broken - (next(updates) - broken) <= 3  # only the broken step ran twice
