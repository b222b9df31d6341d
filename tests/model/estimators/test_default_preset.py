import numpy as np
import pytest
from scipy import sparse

from gcfagg import GCFAgg, load
from gcfagg._engine.presets import preset, training_steps
from gcfagg.metrics import accuracy


def test_weights_decide_between_views_that_disagree(small, views, classes):
    order = np.random.default_rng(0).permutation(90)
    rivals = [views[0], views[1][order]]
    assert accuracy(classes, small(view_weights=[1, 0.02]).fit_predict(rivals)) == 1
    model = small(view_weights=np.array([1, 50])).fit(rivals)
    assert accuracy(classes[order], model.labels_) == 1
    assert model.view_weights_ == [0.02, 1]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_view_of_weight_zero_has_no_effect(small, views, preset):
    model = small(preset=preset, view_weights=[1, 0])
    expected = model.fit_transform(views)
    np.testing.assert_array_equal(model.fit_transform([views[0], views[1][::-1] ** 2]), expected)


def test_a_noise_view_is_muted_and_stays_so_when_loaded(small, views, classes, tmp_path):
    noisy = [*views, np.random.default_rng(0).normal(size=(90, 30))]
    model = small().fit(noisy)
    assert accuracy(classes, model.labels_) == 1
    np.testing.assert_allclose(model.view_weights_, [1, 1, 0], atol=0.1)
    model.save(tmp_path / "model")
    assert GCFAgg.load(tmp_path / "model").view_weights_ == model.view_weights_
    assert small(view_weights="equal").fit(noisy).view_weights_ == [1, 1, 1]


def test_each_view_gets_its_own_scaling(small, views, classes):
    views = [np.column_stack([view, np.random.default_rng(0).normal(0, 1e4, 90)]) for view in views]
    model = small(scaling=["auto", "standard"]).fit(views)
    assert model.settings_["scaling"] == ["mixed", "standard"]
    assert accuracy(classes, model.labels_) == 1
    assert accuracy(classes, small(scaling="view").fit_predict(views)) < 0.6


def test_wide_counts_give_one_model_whether_dense_sparse_or_mapped(classes, tmp_path):
    rates = 0.01 + 0.15 * (np.arange(300) % 3 == classes[:, None])
    counts = np.random.default_rng(0).poisson(rates, (2, 90, 300))
    np.save(tmp_path / "view.npy", counts[1])
    quick = GCFAgg(3, settings={"steps": 60}, random_state=0)
    expected = quick.fit_transform(list(counts))
    model = quick.fit([sparse.csr_matrix(counts[0]), np.load(tmp_path / "view.npy", mmap_mode="r")])
    assert model.embedding_.shape == (90, 32 + 2 * 40)
    assert accuracy(classes, model.labels_) > 0.95
    np.testing.assert_array_equal(model.embedding_, expected)


def test_two_samples_are_enough(small):
    assert set(small(2).fit_predict([np.eye(2), np.eye(2, 100)])) == {0, 1}


def test_the_number_of_steps_follows_the_number_of_samples_within_limits():
    sizes = (128, 256, 2560, 10**6, 10**7)
    tiny, small, medium, large, huge = (
        training_steps(preset("GCFAgg", "default", n), n, n // 128) for n in sizes
    )
    assert 0 < tiny == small < medium < large == huge


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "each of the 2 views"),
        ([0, 0], "above 0"),
        ([1, -1], "Each of view_weights"),
        ([1, np.nan], "Each of view_weights"),
        (2, "a number for each view"),
        ("auto", "'agreement', 'equal'"),
    ],
)
def test_bad_weights_are_named(small, views, weights, message):
    with pytest.raises(ValueError, match=message):
        small(view_weights=weights).fit(views)


def test_it_clusters_real_documents(data_folder):
    data = load(data_folder / "NGs.mat")
    assert accuracy(data.labels, GCFAgg(5, random_state=0).fit_predict(data)) >= 0.978
