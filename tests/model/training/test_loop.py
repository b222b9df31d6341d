from types import SimpleNamespace

import pytest
import torch

from gcfagg._training.adam import Adam
from gcfagg._training.loop import Phase, train
from gcfagg._training.run import Run


def trainer_of(*phases, optimizers=()):
    return SimpleNamespace(
        state=None, optimizers=optimizers, phases=phases, explain_non_finite=lambda terms, step: "Because."
    )


def test_history_averages_each_stretch_of_each_phase():
    first = Phase("first", 12, lambda i: {"loss": torch.tensor(float(i))})
    second = Phase("second", 3, lambda i: {"loss": torch.tensor(1.0), "extra": torch.tensor(float(i))})
    history = train(trainer_of(first, Phase("empty", 0, None), second), Run(seed=0)).columns()
    assert history.pop("extra") == pytest.approx([float("nan"), float("nan"), 1], nan_ok=True)
    assert history == {"step": [10, 12, 15], "phase": ["first", "first", "second"], "loss": [4.5, 10.5, 1]}


def test_the_first_bad_step_is_reported():
    phase = Phase("train", 50, lambda i: {"loss": 1 / torch.tensor(13.0 - i)})
    with pytest.raises(FloatingPointError, match=r"step 14 \(loss = inf\). Because."):
        train(trainer_of(phase), Run(seed=0))


def test_a_dead_units_moments_never_become_denormal():
    weight = torch.zeros(1, requires_grad=True)
    optimizer, moments = Adam([weight], 1e-3), []

    def step(index):
        weight.grad = torch.tensor([float(index == 0)])
        optimizer.step()
        moments.append(optimizer.state_dict()["0.exp_avg"].item())
        return {"loss": torch.zeros(())}

    train(trainer_of(Phase("train", 900, step), optimizers=[optimizer]), Run(seed=0))
    assert moments[-1] == 0
    assert min(filter(None, moments)) > torch.finfo(torch.float32).tiny
