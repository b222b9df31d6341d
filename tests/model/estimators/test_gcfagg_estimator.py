import pickle
import random

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch.overrides import TorchFunctionMode

import gcfagg_ext
from gcfagg import GCFAgg
from gcfagg._engine.settings import LOSSES
from gcfagg._estimators import fitting
from gcfagg.metrics import accuracy


def test_the_default_clusters_fewer_samples_than_a_batch(views, classes):
    model = GCFAgg(3, settings={"steps": 40}, random_state=0).fit(views)
    assert accuracy(classes, model.labels_) == 1
    assert model.history_["loss"][-1] < model.history_["loss"][0]


def test_the_papers_preset_has_its_recipe(views):
    model = GCFAgg(3, preset="paper", settings={"pretrain_epochs": 1, "epochs": 2}, random_state=0)
    model.fit(views)
    assert (model.history_["phase"], model.history_["step"]) == (["pretrain", "train"], [1, 3])
    assert model.embedding_.shape == (90, 128)
    layers = model._model.network.encoders[0][::2]
    assert [layer.out_features for layer in layers] == [500, 500, 2000, 512]
    recipe = {"temperature": 0.5, "learning_rate": 3e-4, "batch_size": 256, "scaling": ["none", "none"]}
    assert {name: model.settings_[name] for name in recipe} == recipe


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_clusters(small, views, classes, loss):
    assert accuracy(classes, small(loss=loss, settings={"steps": 30}).fit_predict(views)) > 0.95


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_sample_does_not_depend_on_its_companions(small, views, preset):
    model = small(preset=preset, settings={"anchors": 20}).fit(views)
    assert 1 < len(model._model.anchors.keys) <= 20
    for rows in (np.arange(90), np.random.default_rng(0).integers(90, size=300), [17]):
        chosen = [view[rows] for view in views]
        np.testing.assert_allclose(model.transform(chosen), model.embedding_[rows], rtol=0, atol=1e-6)
        np.testing.assert_array_equal(model.predict(chosen), model.labels_[rows])


def test_the_seed_alone_decides_the_result(small, views, classes):
    expected = small().fit_transform(views)
    torch.manual_seed(5)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad(), torch.autocast("cpu"):
            np.testing.assert_array_equal(small().fit_transform(views, classes), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert not np.allclose(small(random_state=1).fit_transform(views), expected)
    unseeded = small(random_state=None).fit(views)
    np.testing.assert_array_equal(
        small(random_state=unseeded.seed_).fit_transform(views), unseeded.embedding_
    )


def test_the_callers_default_device_changes_nothing(small, views, tmp_path):
    encoders = [torch.nn.Linear(6, 4), None]
    expected = small(encoders=encoders).fit(views).predict_proba(views)
    with torch.device("meta"):
        small(encoders=encoders).fit(views).save(tmp_path / "model")
        loaded = GCFAgg.load(tmp_path / "model", device="cpu", encoders=encoders)
        np.testing.assert_array_equal(loaded.predict_proba(views), expected)


@pytest.mark.parametrize("random_state", [None, 0])
def test_global_random_state_is_left_alone(small, views, tmp_path, random_state):
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002

    before = states()
    small(range(2, 4), random_state=random_state).fit(views).save(tmp_path / "model")
    GCFAgg.load(tmp_path / "model").predict(views)
    assert states() == before


def test_it_is_a_scikit_learn_estimator(small, views):
    model = small(range(3, 5))
    options = model.get_params()
    pipeline = make_pipeline(FunctionTransformer(lambda xs: [2 * x for x in xs]), model)
    labels = pipeline.fit_predict(views)
    np.testing.assert_array_equal(pipeline.predict(views), labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict([2 * x for x in views]), labels)
    assert clone(model).get_params() == model.get_params() == options
    with pytest.raises(NotFittedError):
        clone(model).predict(views)


def test_a_range_picks_the_best_score(small, views):
    model = small(range(2, 6)).fit(views)
    assert list(model.cluster_scores_) == [2, 3, 4, 5]
    assert model.n_clusters_ == max(model.cluster_scores_, key=model.cluster_scores_.get) == 3
    np.testing.assert_array_equal(model.labels_, small(3).fit_predict(views))


def test_a_sample_between_clusters_has_low_confidence(small, views):
    model = small().fit(views)
    probabilities = model.predict_proba(views)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.labels_)
    np.testing.assert_allclose(probabilities.max(axis=1), model.confidence_)
    shares = np.linspace(0, 1, 101)[:, None]
    path = model.predict_proba([(1 - shares) * view[0] + shares * view[-1] for view in views]).max(axis=1)
    assert path.min() < 0.7 < min(path[0], path[-1])


def test_what_the_report_draws(small, views):
    model = small(settings={"steps": 30}).fit(views)
    S = model.structure(views, rows=[4, 80, 9])
    np.testing.assert_allclose(S.sum(axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(model.structure(views, rows=[9, 80, 4]), S[::-1, ::-1], rtol=1e-5)
    assert [h.shape for h in model.view_features(views)] == [model.consensus(views).shape] * 2
    assert (model.view_labels(views) == model.labels_[:, None]).mean() > 0.95


def test_steps_do_not_wait_for_the_device(small, views, monkeypatch):
    """On a GPU, each of these calls waits for all queued work."""

    class Waits(TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            waiting = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
            self.count += function.__name__ in waiting
            return function(*args, **(kwargs or {}))

    def watched(*arguments):
        with mode:
            return train(*arguments)

    mode, train = Waits(), fitting.train
    monkeypatch.setattr(fitting, "train", watched)
    with gcfagg_ext.backend("torch"):  # the CPU's native steps have nothing to wait for
        small(settings={"steps": 30}).fit(views)
    assert mode.count == 3  # the losses, once in 10 steps


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_the_gpu_predicts_on_the_cpu(small, views, classes, tmp_path):
    before = torch.cuda.get_rng_state()
    model = small(device="cuda", settings={"steps": 30}).fit(views, checkpoint=tmp_path / "checkpoint")
    assert torch.equal(torch.cuda.get_rng_state(), before)
    assert accuracy(classes, model.labels_) > 0.95
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(GCFAgg.load(tmp_path / "model", device="cpu").predict(views), model.labels_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 91}, "more clusters than samples"),
        ({"n_clusters": range(2, 10**12)}, "more clusters than samples"),
        ({"n_clusters": 2.5}, "n_clusters must be a whole number"),
        ({"n_clusters": range(5, 2)}, "holds no number"),
        ({"n_clusters": [1, 2]}, "at least 2"),
        ({"preset": "Paper"}, "preset must be one of 'default', 'paper'"),
        ({"loss": "infonce"}, "loss must be one of"),
        ({"form": "other"}, "form must be one of"),
        ({"batch_size": 1}, "batch_size must be a whole number of at least 2"),
        ({"scaling": ["none"]}, "each of the 2 views"),
        ({"settings": {"step": 3}}, "not 'step'"),
        ({"settings": {"temperature": 0}}, "temperature must be a finite number above 0"),
        ({"settings": {"dropout": 1}}, "dropout .* below 1"),
        ({"memory_budget": "1G"}, "memory_budget"),
        ({"random_state": -1}, "random_state"),
        ({"device": "gpu"}, "device must be"),
        ({"device": "cuda:99"}, "CUDA devices"),
    ],
)
def test_a_bad_option_is_named(small, views, options, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(views)


def test_the_printed_form_says_why_it_gives_nan(small, views):
    assert np.isfinite(small(form="printed", settings={"temperature": 1}).fit_transform(views)).all()
    with pytest.raises(FloatingPointError, match=r"e\^\(1/temperature\).* batch of 4 .*form='symmetric'"):
        small(form="printed", batch_size=4, settings={"temperature": 0.1}).fit(views)


def test_a_failed_fit_names_its_cause_and_keeps_the_earlier_model(small, views):
    model = small(preset="paper").fit(views)
    with pytest.raises(FloatingPointError, match="too large for float32"):
        model.fit([views[0][:, :3] * 1e30, views[1]])
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    with pytest.raises(FloatingPointError, match="output for row 0 is not finite"):
        model.predict([views[0] * 1e300, views[1]])
    with pytest.raises(FloatingPointError, match="Lower the learning rate"):
        small(settings={"learning_rate": 1e20}).fit(views)
