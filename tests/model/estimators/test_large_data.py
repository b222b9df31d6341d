"""Fits on a sample of the rows, with one pass over all of them."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from gcfagg import DSIMVCPlusPlus, GCFAgg, Views, datasets, load, metrics
from gcfagg._estimators import one_pass
from gcfagg._estimators.sampling import fitted_rows

SAMPLED = {"sample_size": 200, "steps": 20}
VIEWS, CLASSES = datasets.make_views(1300, random_state=0)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(one_pass, "_PART_ROWS", 512)


def test_all_rows_get_what_predict_gives_them():
    model = GCFAgg([2, 3, 4], settings=SAMPLED, random_state=0).fit(VIEWS)
    assert metrics.accuracy(CLASSES, model.labels_) > 0.97
    assert_array_equal(model.labels_, model.predict(VIEWS))
    assert_array_equal(model.embedding_, model.transform(VIEWS))
    np.testing.assert_allclose(model.confidence_, model.predict_proba(VIEWS).max(axis=1))
    assert model._model.clusters.prototypes.weights.sum() == pytest.approx(200)

    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.candidate_labels_[4], model.recut(4).labels_)
    starts, ends = model.neighbour_graph_.nonzero()
    assert set(starts) == set(range(1300))
    assert (CLASSES[starts] == CLASSES[ends]).mean() > 0.9
    assert model.sample_view_weights_.shape == (1300, len(VIEWS))
    assert model.fit([view[:700] for view in VIEWS]).neighbour_graph_.shape == (700, 700)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("size", [200, None])
def test_the_embedding_goes_straight_to_a_file_with_its_blank_rows(size, tmp_path):
    views, blank = [view.copy() for view in VIEWS], [0, 513, 514, 1299]
    for view in views:
        view[blank] = np.nan
    model, path = GCFAgg(3, settings=SAMPLED | {"sample_size": size}, random_state=0), tmp_path / "e.npy"
    expected = model.fit(views).embedding_
    assert_array_equal(model.fit(views, embedding_file=path).embedding_, expected)
    assert isinstance(model.embedding_, np.memmap)
    assert np.flatnonzero(model.labels_ < 0).tolist() == blank
    assert_array_equal(model.merge([0, 1]).labels_ < 0, model.labels_ < 0)
    assert_array_equal(model.assign(views, embedding_file=tmp_path / "new.npy").cluster, model.labels_)
    assert_array_equal(np.load(tmp_path / "new.npy"), expected)


def test_threads_that_take_parts_side_by_side_change_nothing():
    model, before = GCFAgg(3, settings=SAMPLED, random_state=0), torch.get_num_threads()
    found = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            found.append(model.fit(VIEWS).assign(VIEWS) if threads == 1 else model.assign(VIEWS))
            with ThreadPoolExecutor(1) as later:
                assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert found[0].equals(found[1])


def test_a_file_that_cannot_be_written_fails_before_training(tmp_path):
    with pytest.raises(OSError, match="Cannot write"):
        GCFAgg(3, settings={"steps": 10**9}).fit(VIEWS, embedding_file=tmp_path / "absent" / "e.npy")


def test_a_class_of_a_thousandth_survives_in_a_sorted_file():
    rng, sizes = np.random.default_rng(0), [60_000, 30_000, 9900, 100]
    classes = np.repeat(np.arange(4), sizes)
    views = [rng.normal(0, 3, (4, width))[classes] + rng.normal(size=(100_000, width)) for width in (8, 6)]
    labels = GCFAgg(4, settings={"steps": 300}, random_state=0).fit_predict(views)
    assert np.isin(np.flatnonzero(labels == labels[-1]), np.flatnonzero(classes == 3)).mean() > 0.95
    assert (labels[-100:] == labels[-1]).mean() > 0.95


def test_the_sample_holds_rare_views_complete_rows_and_small_batches():
    present = np.c_[np.arange(50_000) >= 30, np.arange(50_000) < 60]
    batch = np.where(np.arange(50_000) >= 49_997, "small", "large")
    data = Views([np.ones((50_000, 1))] * 2, present=present, batch=batch)
    rows = fitted_rows(data, 1000, seed=0)
    assert set(rows) >= {*range(60), 49_997, 49_998, 49_999}
    assert len(rows) <= 1063


def test_missing_views_are_imputed_outside_the_sample_too():
    holed = datasets.apply_mask(VIEWS, mask := datasets.make_mask(1300, len(VIEWS), 0.4, random_state=0))
    model = DSIMVCPlusPlus(3, settings=SAMPLED, random_state=0).fit(holed)
    assert metrics.accuracy(CLASSES, model.labels_) > 0.9
    assert_array_equal(model.labels_, model.predict(holed))
    is_complete = np.asarray(mask).all(axis=1)
    assert (model.sample_weights_[is_complete] == 1).all()
    assert 0 < np.isfinite(model.sample_weights_[~is_complete]).sum() < 200


def test_options_that_speak_of_all_rows_get_them():
    views, seen = [view[:90] for view in VIEWS], {"rows": lambda output: output.consensus.sum() * 0}
    assert GCFAgg(3, settings={"steps": 1}).fit(views).settings_["sample_size"]
    for options in ({"settings": {"epochs": 1}}, {"settings": {"steps": 1}, "extra_losses": seen}):
        assert GCFAgg(3, **options).fit(views).settings_["sample_size"] is None
    with pytest.raises(ValueError, match="your own losses takes all rows"):
        GCFAgg(3, settings=SAMPLED, extra_losses=seen).fit(views)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("has_blank_row", [False, True])
def test_the_embedding_replaces_neither_the_data_nor_the_checkpoint(has_blank_row, tmp_path):
    path, view = tmp_path / "view.npy", VIEWS[0].copy()
    view[: int(has_blank_row)] = np.nan
    np.save(path, view)
    mapped, model = np.load(path, mmap_mode="r"), GCFAgg(3, settings=SAMPLED, random_state=0).fit(VIEWS[0])
    for data in (mapped, [np.asarray(mapped)[:500]], load(path), load(tmp_path)[::2]):
        for call in (model.fit, model.assign):
            with pytest.raises(ValueError, match="holds the data"):
                call(data, embedding_file=path)
    assert_array_equal(np.load(path), view)
    with pytest.raises(ValueError, match="a file of its own"):
        model.fit(mapped, checkpoint=tmp_path / "run.npy", embedding_file=tmp_path / "run.npy")
