from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist

from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg
from gcfagg.metrics import accuracy

QUICK = {"settings": {"steps": 20}, "random_state": 0, "device": "cpu"}
FINE = np.arange(360) % 6


@pytest.fixture(scope="module")
def nested():
    """Three far groups, each of two nearer ones."""
    rng = np.random.default_rng(0)
    return [rng.normal(12 * np.eye(10)[FINE // 2] + 5 * np.eye(10)[3 + FINE]) for _ in range(2)]


@pytest.fixture(scope="module")
def model(nested):
    return GCFAgg(3, **QUICK).fit(nested)


def reloaded(model, folder):
    model.save(folder / "model")
    return type(model).load(folder / "model", device="cpu")


@pytest.mark.parametrize("estimator", [GCFAgg, DSIMVCPlusPlus])
def test_a_level_is_the_same_whether_asked_for_tried_or_recut(estimator, nested, tmp_path):
    views = [view.copy() for view in nested]
    if estimator is DSIMVCPlusPlus:
        views[1][:60] = np.nan
    asked, chosen = (estimator(count, **QUICK).fit(views) for count in (5, "auto"))
    np.testing.assert_array_equal(chosen.candidate_labels_[5], asked.labels_)
    recut = reloaded(chosen, tmp_path).recut(5)
    np.testing.assert_array_equal(recut.predict(views), asked.labels_)
    np.testing.assert_allclose(recut.stability_, asked.stability_)


def test_a_split_finds_the_parts_and_moves_no_other_sample(model):
    split, inside = model.split(1), model.labels_ == 1
    assert (model.n_clusters_, split.n_clusters_, len(split.stability_)) == (3, 4, 4)
    np.testing.assert_array_equal(split.labels_[~inside], model.labels_[~inside])
    assert set(split.labels_[inside]) == {1, 3}
    assert accuracy(FINE[inside], split.labels_[inside]) > 0.98


def test_a_merge_only_renumbers_even_where_samples_are_in_doubt(model):
    many = model.recut(12)
    merged = many.merge([7, 2, 9])
    np.testing.assert_array_equal(
        merged.labels_, np.array([0, 1, 2, 3, 4, 5, 6, 2, 7, 2, 8, 9])[many.labels_]
    )
    assert many.confidence_.min() < 0.6


def test_edits_and_names_are_saved_and_leave_novelty_alone(model, nested, tmp_path):
    edited = model.recut(4).rename({0: "Loyal", 1: "New"}).merge(["Loyal", 1]).split("Loyal + New", into=3)
    assert edited.cluster_names_ == ["Loyal + New 1", "1", "2", "Loyal + New 2", "Loyal + New 3"]
    found = reloaded(edited, tmp_path).assign(nested)
    np.testing.assert_array_equal(found.cluster, edited.labels_)
    np.testing.assert_array_equal(edited.predict_proba(nested).argmax(axis=1), edited.labels_)
    assert found.name.tolist() == [edited.cluster_names_[cluster] for cluster in edited.labels_]
    np.testing.assert_array_equal(found.novelty, model.assign(nested).novelty)
    assert "name" not in model.assign(nested)


@pytest.mark.parametrize("name", ["gcfagg-default", "gcfagg-paper", "dsimvc-paper"])
def test_a_model_without_levels_can_be_merged_and_named_but_needs_a_refit_for_more(name, tmp_path):
    path = Path(__file__).parent / f"saved/{name}-format1.safetensors"
    old = (GCFAgg if name.startswith("gcfagg") else DSIMVC).load(path, device="cpu")
    views = [np.random.default_rng(0).normal(size=(200, width)) for width in old.view_widths_]
    merged = reloaded(old.merge([0, 1]).rename({0: "both"}), tmp_path)
    np.testing.assert_array_equal(merged.predict(views), (old.predict(views) - 1).clip(min=0))
    assert merged.cluster_names_[0] == "both"
    for edit in (lambda: old.recut(2), lambda: old.split(0)):
        with pytest.raises(ValueError, match=r"[Rr]efit"):
            edit()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: model.merge([0, 3]), "no cluster 3. They are 0 to 2"),
        (lambda model: model.merge([1, 1]), "two different"),
        (lambda model: model.merge(1), "a list of clusters"),
        (lambda model: model.split("Loyal"), "no cluster 'Loyal'"),
        (lambda model: model.split(0, into=1), "into"),
        (lambda model: model.split(0, into=100), "too few for 100"),
        (lambda model: model.recut(300), "too few for 300"),
        (lambda model: model.rename({0: "A", 1: "A"}), "merge them"),
        (lambda model: model.rename({0: " "}), "not empty"),
    ],
)
def test_an_impossible_edit_is_named(model, edit, message):
    with pytest.raises(ValueError, match=message):
        edit(model)


@pytest.mark.parametrize("estimator", [GCFAgg, DSIMVCPlusPlus])
def test_no_stored_vector_is_one_samples(estimator, nested, tmp_path):
    model = estimator(3, **QUICK).fit(nested)
    model.save(tmp_path / "model")
    stored, rows = (
        load_file(tmp_path / "model"),
        model._model.inputs(model._matched(nested, None))[FINE.argsort()],
    )
    own = {"prototypes/points": model.embedding_}
    if estimator is GCFAgg:
        keys = model._model.network.block.keys_and_values(model._model._z(rows))[0]
        own["anchors/keys"] = keys.detach().numpy()
    else:
        own["donors/views"] = np.hstack(rows.prepared)
    for name, samples in own.items():
        assert len(stored[name]) <= len(samples) / 3
        assert cdist(stored[name], samples).min() > 1e-3


def test_no_edit_gives_two_clusters_one_name(model):
    halved = model.rename({0: "A", 1: "A 1"}).split("A")
    assert halved.cluster_names_ == ["A 2", "A 1", "2", "A 3"]
    for edit in (
        lambda: model.rename({0: "3"}).split(1),
        lambda: model.rename({0: "A", 1: "B", 2: "A + B"}).merge(["A", "B"]),
    ):
        with pytest.raises(ValueError, match="Two clusters would be called"):
            edit()
