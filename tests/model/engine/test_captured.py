"""The step as a CUDA graph, on a stand-in that records operations and replays them."""

import gc
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from gcfagg import DSIMVC, DSIMVCPlusPlus, GCFAgg, datasets
from gcfagg._engine import captured, loop, objective
from gpucheck.stand_in import graphs_on_the_cpu
from gpucheck.stand_in_card import CleanUp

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
        (DSIMVC, CHORES | {"weight_source": "learned", "weight_every": 5}, {}, 1),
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


def counting_steps(during_capture=lambda counter: None):
    """After its eager steps, the second of which is followed by the capture."""

    def count():
        loss = step.counter.add_(1) + torch.zeros(100).sum()
        if step.call_count == captured._EAGER_STEPS + 1:
            during_capture(step.counter)
        return {"loss": loss}

    step = Mock(side_effect=count, counter=torch.zeros(()))
    take = captured.CapturedSteps(step)
    for _ in range(captured._EAGER_STEPS):
        take(1)
    return take


def run_out_of_memory(counter):
    raise torch.OutOfMemoryError("out of memory")


@pytest.mark.parametrize("clean_up", CleanUp, ids=lambda member: member.name)
@pytest.mark.parametrize("fault", [torch.Tensor.item, run_out_of_memory], ids=["spoilt", "merely stopped"])
def test_a_failed_capture_releases_its_pool_once(clean_up, fault):
    with graphs_on_the_cpu(clean_up) as made:
        with pytest.warns(RuntimeWarning, match="could not be captured"):
            take = counting_steps(fault)
        assert torch.cuda.memory_reserved() > 0
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == 0
        del take, made[:]
        gc.collect()
        torch.cuda.empty_cache()  # which raises after a second release


def test_a_torch_without_the_private_names_costs_only_memory(graphs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(torch._C, "_cuda_releasePool")
        with pytest.warns(RuntimeWarning, match="not permitted"):
            take = counting_steps(torch.Tensor.item)
    assert take(1)[0]["loss"] == 3


def test_a_graph_outlives_those_of_other_fits(graphs):
    lasting = counting_steps()
    for _ in range(40):  # torch's streams come round again after 32
        torch.cuda.Stream()
        counting_steps()
    assert lasting(1)[0]["loss"] == 3
    assert graphs[0].replays == 1


def test_no_garbage_is_collected_during_a_capture(graphs):
    collecting = []
    counting_steps(lambda counter: collecting.append(gc.isenabled()))
    assert (collecting, gc.isenabled()) == ([False], True)


def test_fits_in_turn_use_one_stream_and_leave_no_memory(graphs):
    fit(settings={"pretrain_epochs": 2, "reconstruction": True})
    fit()
    assert (len(graphs), len({graph.stream for graph in graphs})) == (3, 1)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == 0


def test_a_fit_that_finds_no_free_stream_takes_eager_steps(graphs):
    holders = [counting_steps() for _ in range(32)]
    with pytest.warns(RuntimeWarning, match="all of torch's streams"):
        late = counting_steps()
    assert len({graph.stream for graph in graphs}) == len(graphs) == 32
    assert [take(1)[0]["loss"] for take in (*holders, late)] == [3] * 33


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
    graph = torch.cuda.CUDAGraph()
    with pytest.raises(RuntimeError, match="previous error") as raised, torch.cuda.graph(graph):
        wait(torch.ones(2))
    assert "not permitted" in str(raised.value.__context__)
