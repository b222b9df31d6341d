from types import SimpleNamespace

import pytest
import torch

from gcfagg._engine import loop
from gcfagg._engine.adam import Adam
from gcfagg._engine.loop import Chore, Phase
from gcfagg._engine.run import Run


@pytest.fixture(autouse=True, params=["one step to a call", "as many as it may"])
def stepper(request, monkeypatch):
    def take(step, most):
        count, first = 1 if request.param.startswith("one") else most, int(step.counter)
        step.counter += count
        return [step.terms(index) for index in range(first, first + count)]

    monkeypatch.setattr(loop, "stepper", lambda step: lambda most: take(step, most))


def phase(name, steps, terms, chores=(), optimizers=()):
    return Phase(
        name,
        SimpleNamespace(steps=steps, terms=terms, counter=torch.tensor(0), optimizers=optimizers),
        chores,
    )


def train(*phases):
    return loop.train(phases, Run(seed=0), lambda terms, step: "Because.")


def test_history_averages_each_stretch_of_each_phase():
    first = phase("first", 12, lambda i: {"loss": torch.tensor(float(i))})
    second = phase("second", 3, lambda i: {"loss": torch.tensor(1.0), "extra": float(i)})
    history = train(first, phase("empty", 0, None), second).columns()
    assert history.pop("extra") == pytest.approx([float("nan"), float("nan"), 1], nan_ok=True)
    assert history == {"step": [10, 12, 15], "phase": ["first", "first", "second"], "loss": [4.5, 10.5, 1]}


def test_a_chore_comes_before_the_steps_that_it_is_due_for():
    events = []
    chore = Chore(7, lambda i: events.append(f"before {i}"))
    train(phase("train", 15, lambda i: events.append(i) or {"loss": 0.0}, [chore]))
    assert events == ["before 0", *range(7), "before 7", *range(7, 14), "before 14", 14]


def test_the_first_bad_step_is_reported():
    with pytest.raises(FloatingPointError, match=r"step 14 \(loss = inf\). Because."):
        train(phase("train", 50, lambda i: {"loss": 1 / torch.tensor(13.0 - i)}))


def test_a_dead_units_moments_never_become_denormal():
    optimizer, moments = Adam({"weight": torch.zeros(1, requires_grad=True)}), []

    def step(index):
        optimizer.gradient.fill_(index == 0)
        optimizer.update(torch.tensor(1e-3))
        moments.append(optimizer.first_moment.item())
        return {"loss": 0.0}

    train(phase("train", 900, step, optimizers=[optimizer]))
    assert moments[-1] == 0
    assert min(filter(None, moments)) > torch.finfo(torch.float32).tiny
