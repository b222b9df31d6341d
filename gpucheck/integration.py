"""Checks the kernels with streams, graph capture, autocast and torch.compile, and checks `neighbours`."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from unittest.mock import Mock

import torch
from cases import assert_all_close, loss_inputs, results
from torch import Tensor

from gcfagg._engine.captured import CapturedSteps
from gcfagg_ext import backend, neighbours, sgcl_loss, structure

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
    """The capture also checks that the step neither synchronises the device nor allocates outside torch."""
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


def _exact_neighbours(device: torch.device, precision: str) -> None:
    """Checks kNN in several blocks, on groups too tight for TF32 and on duplicates at every alignment."""
    count, k = 20_000 if device.type == "cuda" else 2500, 15
    points = torch.randn(count, 131)
    points[: count // 2] += 100 * torch.randn(50, 131).repeat(count // 100, 1)
    points[-400:] = points[-500:-400].repeat(4, 1)
    points, checked = points.to(device), torch.arange(0, count, count // 500)
    torch.set_float32_matmul_precision(precision)
    try:
        with backend("torch"), torch.autocast(device.type, torch.bfloat16):  # the GPU's path, also on a CPU
            distances, indices = (found.cpu()[checked] for found in neighbours(points, points, k))
    finally:
        torch.set_float32_matmul_precision("highest")
    exact = points.cpu().double()
    every = torch.cdist(exact[checked], exact, compute_mode="donot_use_mm_for_euclid_dist")
    expected_distances, expected_indices = every.sort(dim=1, stable=True)
    assert torch.equal(indices, expected_indices[:, :k])
    torch.testing.assert_close(distances, expected_distances[:, :k].float(), rtol=2e-7, atol=0)


def _counting_steps(device: torch.device, factor: Callable[[Tensor], Tensor]) -> CapturedSteps:
    """Steps whose loss is the step's number times `factor(counter)`."""
    counter = torch.zeros((), device=device)
    return CapturedSteps(
        Mock(side_effect=lambda: {"loss": counter.add_(1) * factor(counter)}, counter=counter)
    )


def _losses(take: CapturedSteps, steps: int) -> list[float]:
    return [take(1)[0]["loss"].item() for _ in range(steps)]


def _a_graph_outlives_another(device: torch.device) -> None:
    ones = torch.ones(16, 2**16, device=device)  # cuBLAS splits so long a sum, using its workspace
    with _graphs(device), warnings.catch_warnings():
        warnings.filterwarnings("error", "The training step could not be captured")
        lasting, brief = (_counting_steps(device, lambda _: (ones @ ones.T).mean() / 2**16) for _ in range(2))
        assert _losses(lasting, 3) == _losses(brief, 3) == [1, 2, 3]
        del brief
        torch.cuda.empty_cache()
        assert _losses(lasting, 2) == [4, 5]


def _a_failed_capture_is_survived(device: torch.device) -> None:
    size = 2**28 if device.type == "cuda" else 2**10  # on a GPU, far above cuBLAS's workspaces

    def waits_for_the_device(counter: Tensor) -> Tensor:
        return torch.ones(size // 4, device=device)[0] * (counter.item() > 0)

    with _graphs(device), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.empty_cache()
        before = torch.cuda.memory_reserved(device)
        assert _losses(_counting_steps(device, waits_for_the_device), 4) == [1, 2, 3, 4]
        torch.cuda.empty_cache()
        kept = torch.cuda.memory_reserved(device) - before
        assert kept < size, f"empty_cache leaves {kept:,} bytes"
        assert _losses(_counting_steps(device, torch.ones_like), 4) == [1, 2, 3, 4]  # a later capture works
    assert sum("could not be captured" in str(warning.message) for warning in caught) == 1
    assert torch.rand(2, device=device).isfinite().all()  # the generator has recovered


def _checks(device: torch.device) -> Iterator[Check]:
    yield "a side stream", partial(_work_follows_the_current_stream, device)
    for dtype in (torch.bfloat16, torch.float16):
        yield f"autocast to {dtype}", partial(_autocast, device, dtype)
    yield "a captured step", partial(_a_replay_reads_new_inputs_and_draws_a_new_mask, device)
    yield "two captured steps", partial(_a_graph_outlives_another, device)
    for precision in ("highest", "high"):
        yield f"neighbours, {precision} precision", partial(_exact_neighbours, device, precision)
    for mode in ("default", "reduce-overhead"):
        yield f"torch.compile, {mode}", partial(_compilation, device, mode)
    # Last, since a failed capture may corrupt CUDA's state.
    yield "a failed capture", partial(_a_failed_capture_is_survived, device)


if __name__ == "__main__":
    run_checks(_checks(torch.device(sys.argv[1])), torch.device(sys.argv[1]))
