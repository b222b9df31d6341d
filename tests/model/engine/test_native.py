from unittest import mock

import numpy as np
import pytest

from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg
from gcfagg._engine.step import Step
from gcfagg_ext import backend


def torch_steps_in(model):
    rng = np.random.default_rng(0)
    views = [rng.normal(size=(60, 4)) + 5 * (np.arange(60) % 2)[:, None] for _ in range(2)]
    if not isinstance(model, GCFAgg):
        views[0][:20] = np.nan
    with mock.patch.object(Step, "__call__", autospec=True, side_effect=Step.__call__) as torch_step:
        model.fit(views)
    assert model.history_["step"][-1] == 3
    return torch_step.call_count


@pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus, DSIMVC])
def test_no_default_preset_falls_back_to_the_torch_step(kind):
    assert torch_steps_in(kind(2, device="cpu", settings={"steps": 3})) == 0


def test_the_torch_step_serves_dropout_and_the_torch_backend():
    assert torch_steps_in(GCFAgg(2, device="cpu", settings={"steps": 3, "dropout": 0.1})) == 3
    with backend("torch"):
        assert torch_steps_in(GCFAgg(2, device="cpu", settings={"steps": 3})) == 3
