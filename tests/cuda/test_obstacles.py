"""A device with no usable kernel gets one warning with the cure, and the fallback."""

import warnings

import pytest
import torch
from cases import loss_inputs
from torch._subclasses import FakeTensorMode

from gcfagg_ext import _backend, _cuda, backend, info, sgcl_loss

CPU = torch.device("cpu")


@pytest.fixture
def unchecked(card, monkeypatch):
    """The emulated card before its first use."""
    _cuda._verdicts.clear()
    monkeypatch.setattr(_backend, "_warned", set())
    return card


def assert_falls_back(reason):
    inputs = loss_inputs(9, 4)
    with pytest.raises(RuntimeError, match=reason):
        sgcl_loss(*inputs)
    with backend("torch"):
        expected = sgcl_loss(*inputs)
    with backend("auto"):
        with pytest.warns(RuntimeWarning, match=reason):
            assert torch.equal(sgcl_loss(*inputs), expected)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            sgcl_loss(*inputs)


@pytest.mark.parametrize(("error", "cure"), [(35, "Update the driver"), (209, r"TORCH_CUDA_ARCH_LIST=9\.0")])
def test_kernels_that_cannot_load(unchecked, error, cure):
    unchecked.load_error = error
    assert_falls_back(cure)


def test_an_old_card(unchecked):
    _cuda.torch.cuda.get_device_capability = lambda device: (7, 5)
    assert_falls_back(r"need compute capability 8\.0 .* has 7\.5")


def test_a_launch_that_fails_in_the_self_check(unchecked):
    unchecked.shared_bytes_limit = 0
    assert_falls_back("failed their self-check .* could not start")


def kill_the_context(monkeypatch):
    def refuse(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nFor debugging consider...")

    monkeypatch.setattr(torch.cpu, "synchronize", refuse)
    return refuse


def test_a_fault_that_kills_the_context_says_how_to_start_again(unchecked, monkeypatch):
    inputs = loss_inputs(9, 4)
    with monkeypatch.context() as process:
        process.setattr(_cuda, "loss_backward", lambda *_: kill_the_context(process)())
        for _ in range(2):
            with backend("auto"), pytest.raises(RuntimeError, match=r"crashed.*illegal.*GCFAGG_NO_CUDA=1"):
                sgcl_loss(*inputs)
        assert "crashed" in info()["CPU backend"]
    _cuda._verdicts.clear()
    monkeypatch.setenv("GCFAGG_NO_CUDA", "1")
    launches = unchecked.launches
    assert_falls_back("GCFAGG_NO_CUDA is set")
    assert unchecked.launches == launches


def test_an_earlier_fault_is_not_blamed_on_the_kernels(unchecked, monkeypatch):
    kill_the_context(monkeypatch)
    with pytest.raises(RuntimeError, match=r"^CUDA error"):
        _cuda.obstacle(CPU)
    assert _cuda._verdicts == {}


@pytest.mark.parametrize(
    ("operation", "index"), [("structure_forward", 0), ("loss_forward", 0), ("loss_backward", 2)]
)
@pytest.mark.parametrize("damage", [lambda x: x.roll(1, -1), lambda x: x * torch.nan], ids=["moved", "nan"])
def test_a_wrong_result_fails_the_self_check(unchecked, monkeypatch, operation, index, damage):
    right = getattr(_cuda, operation)

    def wrong(*arguments):
        return [damage(x) if position == index else x for position, x in enumerate(right(*arguments))]

    monkeypatch.setattr(_cuda, operation, wrong)
    assert_falls_back("failed their self-check .* is off by")


@pytest.mark.parametrize(
    ("name", "is_damaged"),
    [
        ("symmetric loss with factors", lambda pairs, kind: pairs.shape == (72, 40)),
        ("spectral loss with labels", lambda pairs, kind: not pairs.is_floating_point()),
        ("within loss with labels", lambda pairs, kind: kind == "within"),
        ("both_ways loss with labels", lambda pairs, kind: kind == "both_ways"),
        ("one_way loss with groups", lambda pairs, kind: kind == "one_way"),
    ],
    ids=["factors", "labels", "within", "both_ways", "groups"],
)
def test_a_rule_that_reads_the_wrong_sample_fails_the_self_check(unchecked, monkeypatch, name, is_damaged):
    right = _cuda.loss_backward

    def wrong(grad, views, consensus, pairs, statistics, kind, *others):
        if is_damaged(pairs, kind):
            pairs = pairs.clone()
            misread = pairs if pairs.is_floating_point() else pairs[-1]
            misread.copy_(misread.roll(1, 0))
        return right(grad, views, consensus, pairs, statistics, kind, *others)

    monkeypatch.setattr(_cuda, "loss_backward", wrong)
    assert f"the {name} in torch.float32 is off by" in _cuda.obstacle(CPU)


@pytest.mark.parametrize("precision", ["highest", "high"])
def test_the_self_check_runs_once_and_ignores_its_surroundings(unchecked, precision):
    state = torch.get_rng_state()
    torch.set_float32_matmul_precision(precision)
    try:
        with torch.inference_mode(), torch.autocast("cpu"), FakeTensorMode():
            assert _cuda.obstacle(CPU) is None
    finally:
        torch.set_float32_matmul_precision("highest")
    launches = unchecked.launches
    assert launches > 0
    assert _cuda.obstacle(CPU) is None
    assert unchecked.launches == launches
    assert torch.equal(torch.get_rng_state(), state)


def test_the_self_check_can_come_during_compilation(unchecked):
    inputs = loss_inputs(9, 4)
    compiled = torch.compile(sgcl_loss, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*inputs), sgcl_loss(*inputs))
    assert _cuda._verdicts == {CPU: None}


def test_the_self_check_waits_for_the_end_of_a_capture(unchecked):
    _cuda.torch.cuda.is_current_stream_capturing = lambda: True
    assert _cuda.obstacle(CPU) is None
    assert (unchecked.launches, _cuda._verdicts) == (0, {})
