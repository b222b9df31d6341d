"""The options `encoders`, `loss` and `extra_losses`."""

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg, datasets
from gcfagg.metrics import accuracy
from gcfagg_ext import sgcl_loss


def convolution(channels=4):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, channels, 2), nn.BatchNorm2d(channels), nn.ReLU(), nn.Dropout(0.1))


@pytest.fixture
def pictured(views):
    return [views[0].reshape(90, 1, 2, 3), views[1]]


@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus, DSIMVC])
def test_an_encoder_of_images_is_trained_saved_and_loaded(kind, pictured, classes, tmp_path):
    if kind is not GCFAgg:
        pictured[0][::7] = pictured[1][1::7] = np.nan
    mine = convolution()
    before = torch.get_rng_state()
    model = kind(3, encoders=[mine, None], settings={"steps": 20}, random_state=0).fit(pictured)
    assert torch.equal(torch.get_rng_state(), before)
    assert accuracy(classes, model.labels_) > 0.95
    torch.testing.assert_close(mine.state_dict(), convolution().state_dict())
    assert not torch.equal(model.encoders_[0][0].weight, mine[0].weight)
    assert model.encoders_[1] is None

    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model", encoders={"view0": convolution()})
    np.testing.assert_array_equal(loaded.transform([view[:5] for view in pictured]), model.embedding_[:5])
    with pytest.raises(ValueError, match="an encoder of your own for view 'view0'"):
        kind.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"not those that .* was fitted with"):
        kind.load(tmp_path / "model", encoders=[convolution(5), None])
    with pytest.raises(ValueError, match=r"shape \[2, 3, 1\], but its encoder was fitted on \[1, 2, 3\]"):
        loaded.predict([pictured[0].reshape(90, 2, 3, 1), pictured[1]])


def test_an_encoder_gets_the_values_as_they_were_given(small, pictured):
    class Spy(nn.Flatten):
        def forward(self, images):
            seen.append(images)
            return super().forward(images)

    seen, pictured[0] = [], 100 + pictured[0]
    small(encoders=[Spy(), None]).fit(pictured).predict(pictured)
    np.testing.assert_array_equal(seen[-1][:90], pictured[0].astype(np.float32))


def test_frozen_parameters_stay_and_the_papers_preset_reconstructs(small, pictured):
    mine = convolution()
    mine[0].requires_grad_(False)
    model = small(preset="paper", settings={"pretrain_epochs": 2}, encoders=[mine, None]).fit(pictured)
    assert torch.equal(model.encoders_[0][0].weight, mine[0].weight)
    assert not torch.equal(model.encoders_[0][1].weight, mine[1].weight)
    assert np.isfinite(model.history_["reconstruction"]).all()


class Tempered(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, out):
        return sgcl_loss(out.features * self.log_scale.exp(), out.consensus, out.S, group=out.group)


def test_a_broken_run_with_own_modules_resumes_bit_for_bit(small, pictured, tmp_path):
    def fragile(out):
        calls.append(None)
        return out.consensus.mean() * (1 / (len(calls) - 6) * 0)

    calls = []
    model = small(encoders=[convolution(), None], loss=Tempered(), extra_losses={"fragile": fragile})
    with pytest.raises(ZeroDivisionError):
        model.fit(pictured, checkpoint=tmp_path / "run", checkpoint_seconds=0)
    model.fit(pictured, checkpoint=tmp_path / "run", resume=True)
    assert len(calls) == 13
    np.testing.assert_array_equal(model.embedding_, clone(model).fit_transform(pictured))
    assert model.losses_["loss"].log_scale != 0 == model.loss.log_scale
    with pytest.raises(ValueError, match="own_losses changed"):
        clone(model).set_params(extra_losses=None).fit(pictured, checkpoint=tmp_path / "run", resume=True)


def test_a_loss_of_ones_own_replaces_or_adds(small, views, tmp_path):
    def same(out):
        return sgcl_loss(out.features, out.consensus, out.S, temperature=0.5)

    usual, replaced = (small(preset="paper", loss=loss).fit(views) for loss in ("sgcl", same))
    np.testing.assert_array_equal(replaced.embedding_, usual.embedding_)
    added = small(preset="paper", extra_losses={"size": lambda out: out.latents[0].square().mean()}).fit(
        views
    )
    terms = [added.history_[name] for name in ("reconstruction", "contrastive", "size")]
    np.testing.assert_allclose(added.history_["loss"], np.sum(terms, axis=0), rtol=1e-6)
    assert not np.allclose(added.embedding_, usual.embedding_)
    for model in (replaced, added):
        model.save(tmp_path / "model")
        loaded = GCFAgg.load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.predict(views), model.labels_)
        with pytest.raises(ValueError, match="pass it again"):
            loaded.fit(views)


def test_with_missing_views_a_loss_gets_both_batches(views):
    def loss(out):
        seen.append((present[out.rows].all(axis=1).mean(), out.weights is not None))
        return out.assignments.square().mean()

    seen, present = [], datasets.make_mask(90, 2, 0.4, random_state=0)
    model = DSIMVCPlusPlus(3, loss=loss, extra_losses={"again": loss}, settings={"steps": 2}, random_state=0)
    history = model.fit(views, present=present).history_
    assert set(seen) == {(1, False), (0, True)}
    np.testing.assert_allclose(history["again"], np.add(history["complete"], history["imputed"]), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoders": [nn.Identity()]}, "for each of the views"),
        ({"encoders": nn.Identity()}, "for each of the views"),
        ({"encoders": {"images": nn.Identity()}}, "names the view 'images'"),
        ({"encoders": [nn.Linear(7, 3), None]}, r"view 'view0' fails on a float32 batch of shape \[2, 6\]"),
        ({"encoders": [nn.LSTM(6, 3), None]}, "gave a tuple"),
        ({"extra_losses": len}, "dict from names to callables"),
        ({"extra_losses": {"loss": len}}, "needs a name other than"),
        ({"extra_losses": {"rows": lambda out: out.consensus.sum(1)}}, r"'rows' must return .* shape \[90\]"),
    ],
)
def test_bad_modules_are_named(small, views, options, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(views)


def test_an_extra_loss_that_is_not_finite_is_blamed(small, views):
    with pytest.raises(FloatingPointError, match="The extra loss 'bad' is the cause"):
        small(extra_losses={"bad": lambda out: out.consensus.sum() / 0}).fit(views)
