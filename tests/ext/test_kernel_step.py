"""The native training step against the torch step, on every instruction set."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gcfagg._engine import native
from gcfagg._engine.inputs import Inputs, Source
from gcfagg._engine.network import Network
from gcfagg._engine.own import OwnLosses
from gcfagg._engine.presets import preset
from gcfagg._engine.run import Run
from gcfagg._engine.settings import DSIMVC, DSIMVC_PLUS_PLUS, GCFAGG
from gcfagg._engine.training import Training
from gcfagg_ext import backend

ODD = {
    "hidden_widths": [37],
    "latent_width": 7,
    "feature_width": 5,
    "feedforward_width": 19,
    "batch_size": 21,
}
CASES = {
    "odd": (GCFAGG, ODD),
    "wide and deep": (GCFAGG, {"hidden_widths": [131, 32], "latent_width": 17, "batch_size": 70}),
    "smallest": (GCFAGG, {"hidden_widths": [], "latent_width": 1, "feature_width": 2, "batch_size": 2}),
    "undisturbed": (GCFAGG, ODD | {"input_noise": 0.0, "neighbour_share": 0.0}),
    "pretrained": (GCFAGG, ODD | {"reconstruction": True, "pretrain_epochs": 1}),
    "printed": (GCFAGG, ODD | {"form": "printed", "temperature": 1.0}),
    "attention as S": (GCFAGG, ODD | {"affinity_floor": None}),
    "standard with attention": (GCFAGG, ODD | {"loss": "standard_with_s", "affinity_floor": None}),
    "without S": (GCFAGG, ODD | {"loss": "sgcl_without_s"}),
    "standard": (GCFAGG, ODD | {"loss": "standard"}),
    "standard with S": (GCFAGG, ODD | {"loss": "standard_with_s"}),
    "narrow block": (GCFAGG, ODD | {"block_views": 2}),
    "DSIMVC++": (DSIMVC_PLUS_PLUS, ODD),
    "DSIMVC++, narrow block": (DSIMVC_PLUS_PLUS, ODD | {"block_views": 1}),
    "DSIMVC++, learned g": (DSIMVC_PLUS_PLUS, ODD | {"weight_source": "learned"}),
    "DSIMVC++, features at their limit": (
        DSIMVC_PLUS_PLUS,
        ODD | {"longest_feature": 0.5, "weight_every": None},
    ),
    "DSIMVC": (DSIMVC, ODD),
}


@pytest.fixture
def cpu(device):
    if device.type != "cpu":
        pytest.skip("only the CPU has a native step")


def phases_of(method, changes):
    widths, samples, host = [9, 33, 1], 150, torch.device("cpu")
    settings = replace(preset(method, "default", samples), scaling=["view"] * 3, steps=30, **changes)
    rng, present = np.random.default_rng(0), np.ones((samples, 3), bool)
    if settings.imputes:
        present[np.arange(60), np.arange(60) % 3] = False
    views = [rng.standard_normal((samples, width), np.float32) for width in widths]
    sources = [Source(view.__getitem__, view.shape, host, is_compact=True) for view in views]
    inputs = Inputs(sources, sources, present)
    inputs.hold()
    torch.manual_seed(0)
    network = Network(widths, settings, 3 if settings.imputes else None, decodes=settings.reconstruction)
    for parameter in network.parameters():  # some start at 0 or 1, which would hide them
        parameter.data += 0.1 * torch.randn_like(parameter)
    training = Training(lambda: network, inputs, present.all(axis=1), OwnLosses(), Run(seed=1))
    return [phase for phase in training.phases if phase.step.steps]


def state_of(step):
    names = ("values", "gradient", "first_moment", "second_moment", "updates")
    return {name: torch.cat([getattr(each, name).view(-1) for each in step.optimizers]) for name in names}


@pytest.mark.parametrize("case", CASES)
def test_a_step_has_the_loss_gradient_and_update_of_the_torch_step(cpu, case):
    with backend("torch"):
        pairs = list(zip(phases_of(*CASES[case]), phases_of(*CASES[case]), strict=True))
    for ours, theirs in pairs:
        for phase in (ours, theirs):
            phase.step.counter += 23 if phase.name == "train" else 2  # in a later epoch, as the rate falls
            for optimizer in phase.step.optimizers:  # from zero moments, rounding noise makes a full step
                optimizer.first_moment += 0.01
                optimizer.second_moment += 1e-4
                optimizer.updates += 5
            for chore in phase.chores:
                with backend("torch"):
                    chore.do(0)
        assert native.covers(ours.step)
        (terms,) = native.NativeSteps(ours.step)(1)
        with backend("torch"):
            expected = theirs.step()
        assert terms == pytest.approx(
            {name: value.item() for name, value in expected.items()}, rel=1e-5, abs=1e-5
        )
        assert ours.step.counter == theirs.step.counter
        found, wanted = state_of(ours.step), state_of(theirs.step)
        assert wanted["gradient"].abs().max() > 1e-3
        for name in wanted:
            largest = 0.01 if name == "values" else wanted[name].abs().max().item()
            torch.testing.assert_close(found[name], wanted[name], rtol=1e-5, atol=2e-5 * largest, msg=name)


@pytest.mark.parametrize("method", [GCFAGG, DSIMVC_PLUS_PLUS])
def test_no_bit_depends_on_the_threads_or_on_how_steps_are_grouped(cpu, method, monkeypatch):
    monkeypatch.setattr("gcfagg_ext._program._COST_WORTH_A_WORKER", 1)

    def after(calls, threads):
        with backend("torch"):
            step, usual = phases_of(method, ODD | {"batch_size": 70})[-1].step, torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            terms = [each for count in calls for each in native.NativeSteps(step)(count)]
        finally:
            torch.set_num_threads(usual)
        return terms, state_of(step)

    torch.testing.assert_close(after([4], 1), after([1, 3], 3), rtol=0, atol=0)
