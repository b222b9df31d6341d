"""The Python side of a fit on a device other than the host."""

import numpy as np
import pytest
import torch
from simulated_device import DEVICE, is_on_device, simulated_device

import gcfagg_ext
from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg, datasets
from gcfagg._engine.step import Step

SMALL = {"hidden_widths": [16], "latent_width": 8, "feature_width": 8, "feedforward_width": 8, "steps": 3}
SCOUTING = {"scout_pretrain_epochs": 1, "scout_epochs": 1}


@pytest.fixture
def simulation():
    with gcfagg_ext.backend("torch"), simulated_device() as simulation:
        yield simulation


def test_the_simulation_has_a_devices_rules(simulation):
    there, here = torch.as_tensor(np.ones(3), device=DEVICE), torch.ones(3)
    assert ((2 * there).device, there.cpu().device) == (DEVICE, here.device)
    assert torch.zeros(2, device=there.device).device == there.new_zeros(2).device == DEVICE
    with pytest.raises(RuntimeError, match="same device"):
        there + here
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(there[1:])
    for wait in (
        there.tolist,
        there.sum().item,
        there.nonzero,
        lambda: there[there > 0],
        lambda: there[[0, 1]],
    ):
        simulation.waits.clear()
        wait()
        assert simulation.waits


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus, DSIMVC])
def test_a_whole_fit_stays_on_the_device_and_no_step_waits(
    simulation, kind, preset, views, tmp_path, monkeypatch
):
    def watched(step):
        before = len(simulation.waits)
        terms = take(step)
        assert is_on_device(step.optimizers[0].values)
        waits.append(simulation.waits[before:])
        return terms

    take, waits = Step.__call__, []
    monkeypatch.setattr(Step, "__call__", watched)
    if kind is not GCFAgg:
        views = datasets.apply_mask(views, datasets.make_mask(90, 2, 0.3, random_state=0))
    settings = SMALL | {"kmeans_starts": 1}
    if preset == "paper":
        settings |= {"pretrain_epochs": 1} | ({} if kind is GCFAgg else SCOUTING)
    model = kind(3, preset=preset, settings=settings, random_state=0, device="cuda")
    model.fit(views, checkpoint=tmp_path / "checkpoint")
    assert len(waits) >= 3
    assert not any(waits)

    model.fit(views, checkpoint=tmp_path / "checkpoint", resume=True).save(tmp_path / "model")
    for device in ("cuda", "cpu"):
        loaded = kind.load(tmp_path / "model", device=device)
        np.testing.assert_array_equal(loaded.predict(views), model.labels_)
    for method in ("view_labels", "consensus", "structure", "impute"):
        if hasattr(model, method):
            np.testing.assert_equal(getattr(model, method)(views), getattr(loaded, method)(views))


@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus])
def test_of_the_pass_over_all_rows_only_labels_and_confidences_reach_the_host(simulation, kind):
    views = datasets.make_views(1100, random_state=0)[0]
    if kind is not GCFAgg:
        views = datasets.apply_mask(views, datasets.make_mask(1100, len(views), 0.3, random_state=0))
    model = kind(3, settings=SMALL | {"sample_size": 80}, random_state=0, device="cuda").fit(views)
    model = model.split(0).merge([1, 2])
    simulation.fetched.clear()
    simulation.products.clear()
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    assert sum(simulation.fetched) == 2 * 1100
    assert set(simulation.products) == {DEVICE}


def test_own_modules_move_to_the_device(simulation, small, views):
    class Scaled(torch.nn.Linear):
        def forward(self, output):
            return super().forward(output.consensus).square().mean()

    options = {"encoders": [torch.nn.Linear(6, 5), None], "extra_losses": {"scaled": Scaled(8, 1)}}
    model = small(device="cuda", settings={"steps": 2}, **options).fit(views)
    assert model.encoders_[0].weight.device == model.losses_["scaled"].weight.device == DEVICE
