"""Calls the CUDA kernels, on the tensors' device and torch's current stream. All memory comes from torch."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _arguments, _compiled, _cuda_self_check

module, _load_failure = _compiled.load("_cuda_kernels")
_verdicts: dict[torch.device, str | None] = {}


def obstacle(device: torch.device) -> str | None:
    """Why `device` has no usable kernel, with the cure, or None."""
    if module is None:
        return _load_failure
    if device not in _verdicts:
        reason = _why_unloadable(device)
        if reason is None and _is_capturing(device):
            return None  # the self-check synchronises, so it waits for a call outside the capture
        _verdicts[device] = reason or _cuda_self_check.failure(sys.modules[__name__], device)
    return _verdicts[device]


def _is_capturing(device: torch.device) -> bool:
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()


def _why_unloadable(device: torch.device) -> str | None:
    if torch.version.hip or not torch.cuda.is_available():
        return "torch sees no NVIDIA card"
    capability = torch.cuda.get_device_capability(device)
    version = "{}.{}".format(*capability)
    if capability < (8, 0):
        return f"they need compute capability 8.0 (Ampere) or later, and {device} has {version}"
    with torch.cuda.device(device):
        error = module.load_error()
    if not error:
        return None
    if error == "cudaErrorNoKernelImageForDevice":
        return f"they were not built for {device}. Reinstall gcfagg with TORCH_CUDA_ARCH_LIST={version}"
    return (
        f"the driver cannot load them ({error}), most likely because it is older than the nvcc that built "
        f"them. Update the driver, or reinstall gcfagg with CUDA_HOME at a CUDA {torch.version.cuda} toolkit "
        f"and TORCH_CUDA_ARCH_LIST={version}"
    )


def allows_tf32() -> bool:
    matmul = torch.backends.cuda.matmul
    # From torch 2.9, reading the old setting raises once the new one has been used.
    return matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32


def _launch(launcher: Callable[..., None], like: Tensor, *arguments: Any) -> None:
    # Safe to drop before the kernels have run: torch reuses them only for later work on this stream.
    workspaces: list[Tensor] = []

    def lend(floats: int) -> int:
        workspaces.append(like.new_empty(floats, dtype=torch.float32))
        return workspaces[-1].data_ptr()

    with torch.cuda.device(like.device):
        stream = torch.cuda.current_stream(like.device).cuda_stream
        launcher((stream, allows_tf32(), lend), *arguments)


def structure_forward(
    q: Tensor, k: Tensor, seed: Tensor | None, scale: float, dropout_p: float, first_row: int
) -> tuple[Tensor, Tensor]:
    q, k = (x if x.stride(1) == 1 else x.contiguous() for x in (q, k))
    S = q.new_empty((q.shape[0], k.shape[0]))
    probabilities = q.new_empty(0 if seed is None else S.shape)
    problem = _arguments.structure(S.shape, scale, seed, dropout_p, first_row)
    _launch(
        module.structure_forward, q, problem, q.shape[1], *map(_arguments.matrix, (q, k, S, probabilities))
    )
    return S, probabilities


def structure_backward(grad: Tensor, S: Tensor, probabilities: Tensor, scale: float) -> Tensor:
    result = S.new_empty(S.shape)
    matrices = map(_arguments.matrix, (grad, S, probabilities, result))
    _launch(module.structure_backward, S, *S.shape, scale, *matrices)
    return result


def loss_forward(
    views: Tensor,
    consensus: Tensor,
    S: Tensor | None,
    kind: str,
    temperature: float,
    first_row: int,
    rows: int,
    mean: bool = False,
) -> tuple[Tensor, Tensor]:
    views, consensus = views.contiguous(), consensus.contiguous()
    losses, statistics = _arguments.empty_loss_results(views, rows)
    problem = _arguments.loss(views, consensus, S, statistics, kind, temperature, first_row)
    _launch(module.loss_forward, views, problem, losses.data_ptr())
    return losses.mean() if mean else losses, statistics


def loss_backward(
    grad: Tensor,
    views: Tensor,
    consensus: Tensor,
    S: Tensor | None,
    statistics: Tensor,
    kind: str,
    temperature: float,
    first_row: int,
    needs: list[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    if grad.ndim == 0:  # of the mean
        grad = grad.expand(statistics.shape[1]) / statistics.shape[1]
    grad, views, consensus, statistics = (
        x.contiguous() for x in (grad.float(), views, consensus, statistics)
    )
    results = _arguments.empty_loss_gradients(views, consensus, S, needs)
    problem = _arguments.loss(views, consensus, S, statistics, kind, temperature, first_row)
    _launch(module.loss_backward, views, problem, _arguments.loss_gradients(grad, results))
    return results
