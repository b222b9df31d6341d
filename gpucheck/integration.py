"""The kernels with the rest of torch: streams, graph capture, autocast and compilation."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from unittest.mock import Mock

import torch
from cases import assert_all_close, loss_inputs, results
from torch import Tensor

from gcfagg._engine.captured import CapturedSteps
from gcfagg_ext import sgcl_loss, structure

from .checks import Check, run_checks
from .kernels import chain
from .stand_in import graphs_on_the_cpu


def _inputs(device: torch.device) -> list[Tensor]:
    return loss_inputs(256 if device.type == "cuda" else 24, 128, 3, device)[:2]


def _graphs(device: torch.device) -> AbstractContextManager[object]:
    return graphs_on_the_cpu() if device.type == "cpu" else nullcontext()


def _step(views: Tensor, consensus: Tensor, dropout_p: float = 0.0) -> list[Tensor]:
    """The loss, S and the gradients of both inputs."""
    views, consensus = (x.detach().requires_grad_() for x in (views, consensus))
    S = structure(views[0], consensus, dropout_p=dropout_p)
    loss = sgcl_loss(views, consensus, S)
    return [loss.detach(), S.detach(), *torch.autograd.grad(loss, (views, consensus))]


def _work_follows_the_current_stream(device: torch.device) -> None:
    views, consensus = _inputs(device)
    expected, late = _step(views, consensus), torch.zeros_like(views)
    busy = torch.eye(8192 if device.type == "cuda" else 2, device=device)
    streams = torch.get_device_module(device)
    streams.synchronize()
    with streams.stream(streams.Stream()):
        for _ in range(4):  # meanwhile, a kernel on any other stream would read the zeros
            busy @ busy
        actual = _step(late.copy_(views), consensus)
    streams.synchronize()
    assert_all_close(actual, expected)


def _a_replay_reads_new_inputs_and_draws_a_new_mask(device: torch.device) -> None:
    """A capture also fails at any wait for the device, or any allocation outside torch."""
    views, consensus = _inputs(device)
    _step(views, consensus, 0.5)
    with _graphs(device):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loss, S, *_ = _step(views, consensus, 0.5)
            captured = _step(views, consensus)
    graph.replay()
    first_mask = S == 0
    views.copy_(views.flip(1))
    graph.replay()
    assert not torch.equal(S == 0, first_mask), "the mask repeats"
    assert_all_close([loss, *captured], [sgcl_loss(views, consensus, S), *_step(views, consensus)])


def _autocast(device: torch.device, dtype: torch.dtype) -> None:
    def loss(views: Tensor, consensus: Tensor) -> Tensor:
        with torch.autocast(device.type, dtype):
            return chain(views @ torch.eye(views.shape[2], device=device), consensus)

    inputs = _inputs(device)
    assert_all_close(results(loss, inputs), results(chain, inputs), 8 * torch.finfo(dtype).eps)


def _compilation(device: torch.device, mode: str) -> None:
    options = {"mode": mode} if device.type == "cuda" else {"backend": "aot_eager"}
    torch.compiler.reset()
    compiled, inputs = torch.compile(chain, fullgraph=True, **options), _inputs(device)  # type: ignore[call-overload]
    for _ in range(3):  # Inductor's CUDA graphs warm up, record, and then replay
        torch.compiler.cudagraph_mark_step_begin()
        assert_all_close(results(compiled, inputs), results(chain, inputs), 1e-4)


def _a_failed_capture_is_survived(device: torch.device) -> None:
    def waits_for_the_device() -> dict[str, Tensor]:
        return {"loss": step.counter.add_(1) * (step.counter.item() > 0)}

    step = Mock(side_effect=waits_for_the_device, counter=torch.zeros((), device=device))
    with _graphs(device), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        take = CapturedSteps(step)
        assert [take(1)[0]["loss"].item() for _ in range(4)] == [1, 2, 3, 4]
    assert any("could not be captured" in str(warning.message) for warning in caught)
    assert torch.rand(2, device=device).isfinite().all()  # the generator has recovered


def _checks(device: torch.device) -> Iterator[Check]:
    yield "a side stream", partial(_work_follows_the_current_stream, device)
    for dtype in (torch.bfloat16, torch.float16):
        yield f"autocast to {dtype}", partial(_autocast, device, dtype)
    yield "a captured step", partial(_a_replay_reads_new_inputs_and_draws_a_new_mask, device)
    for mode in ("default", "reduce-overhead"):
        yield f"torch.compile, {mode}", partial(_compilation, device, mode)
    yield "a failed capture", partial(_a_failed_capture_is_survived, device)  # last: it may leave a mess


if __name__ == "__main__":
    run_checks(_checks(torch.device(sys.argv[1])), torch.device(sys.argv[1]))
