"""The step as a CUDA graph, on a stand-in that records operations and replays them."""

import numpy as np
import pytest
import torch

from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg, datasets
from gcfagg._engine import captured, loop, objective
from gpucheck.stand_in import graphs_on_the_cpu

pytestmark = pytest.mark.filterwarnings("error:The training step could not be captured")

STEPS = 13
SMALL = {"hidden_widths": [8], "latent_width": 4, "feature_width": 4, "feedforward_width": 4}
SMALL |= {"steps": STEPS, "batch_size": 16, "dropout": 0.2, "kmeans_starts": 1}
CHORES = {"refresh_every": 4}


@pytest.fixture
def graphs(monkeypatch):
    monkeypatch.setattr(captured, "DEVICE_TYPES", {"cpu"})
    with graphs_on_the_cpu() as made:
        yield made
    captured._side_stream.cache_clear()


def fit(estimator=GCFAgg, settings=(), **options):
    views, _ = datasets.make_views(60, 3, widths=(5, 4), random_state=0)
    if estimator is not GCFAgg:
        views = datasets.apply_mask(views, datasets.make_mask(60, 2, 0.4, random_state=0))
    return estimator(3, settings=SMALL | dict(settings), random_state=0, device="cpu", **options).fit(views)


def assert_as_with_eager_steps(model, monkeypatch, *arguments, **options):
    monkeypatch.setattr(loop, "stepper", lambda step: lambda most: [step()])
    expected = fit(*arguments, **options)
    np.testing.assert_array_equal(model.history_["loss"], expected.history_["loss"])
    np.testing.assert_array_equal(model.embedding_, expected.embedding_)


@pytest.mark.parametrize(
    ("estimator", "settings", "options", "phases"),
    [
        (GCFAgg, {}, {}, 1),
        (GCFAgg, {"pretrain_epochs": 2, "reconstruction": True}, {}, 2),
        (GCFAgg, {}, {"loss": "standard_with_s"}, 1),
        (DSIMVCPlusPlus, CHORES, {}, 1),
        (DSIMVC, CHORES | {"weight_every": 5}, {}, 1),
    ],
)
def test_replays_give_the_bits_of_eager_steps(graphs, monkeypatch, estimator, settings, options, phases):
    """So each replay has its own batch, noise, dropout and learning rate, and sees what the chores did."""
    model = fit(estimator, settings, **options)
    assert (len(graphs), graphs[-1].replays) == (phases, STEPS - captured._EAGER_STEPS)
    assert_as_with_eager_steps(model, monkeypatch, estimator, settings, **options)


def test_a_failed_capture_warns_and_loses_no_step(graphs, monkeypatch):
    right = objective.Objective.batch_loss

    def waiting(self, output):
        output.features.sum().item()
        return right(self, output)

    monkeypatch.setattr(objective.Objective, "batch_loss", waiting)
    with pytest.warns(RuntimeWarning, match="could not be captured.*not permitted"):
        model = fit()
    assert [graph.replays for graph in graphs] == [0, 0]  # the second mends torch's generator
    assert_as_with_eager_steps(model, monkeypatch)


def test_the_users_code_runs_at_every_step(graphs):
    calls = []
    fit(extra_losses={"own": lambda output: calls.append(1) or output.features.sum() * 0})
    assert (graphs, len(calls)) == ([], STEPS)


def test_the_stand_in_freezes_python_and_draws_fresh_numbers(graphs):
    total, amount, graph = torch.zeros(3), [1.0], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total += amount[0]
        drawn = torch.rand(3)
    assert not total.any()
    assert drawn.isnan().all()
    amount[0] = 100.0
    draws = [graph.replay() or drawn.clone() for _ in range(2)]
    assert total.tolist() == [2, 2, 2]
    assert not torch.equal(*draws)


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.tolist(),
        torch.nonzero,
        lambda x: x[x > 0],
        lambda x: bool(x[0]),
        lambda x: x.new_tensor([1]),
    ],
)
def test_the_stand_in_refuses_the_host(graphs, wait):
    with pytest.raises(RuntimeError, match="not permitted"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        wait(torch.ones(2))
