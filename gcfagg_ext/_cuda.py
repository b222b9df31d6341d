"""Calls the CUDA kernels, on the tensors' device and torch's current stream. All memory comes from torch."""

import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _arguments, _compiled, _cuda_self_check
from ._cuda_self_check import DeadContextError

module, _load_failure = _compiled.load("_cuda_kernels")
_verdicts: dict[torch.device, str | DeadContextError | None] = {}


def obstacle(device: torch.device) -> str | None:
    """Why the kernels cannot run on `device` and how to fix that, or None if they can."""
    if module is None:
        return _load_failure
    if device not in _verdicts:
        reason = _why_unsuited(device)
        if reason is None and _is_capturing(device):
            return _why_unloadable(device)  # the self-check synchronises, so it waits for a later call
        _verdicts[device] = reason or _trial(device)
    verdict = _verdicts[device]
    if isinstance(verdict, DeadContextError):
        raise verdict
    return verdict


def _trial(device: torch.device) -> str | DeadContextError | None:
    # So that an earlier error is not blamed on the kernels.
    torch.get_device_module(device).synchronize(device)
    try:
        return _why_unloadable(device) or _cuda_self_check.failure(sys.modules[__name__], device)
    except DeadContextError as error:
        return error


def _is_capturing(device: torch.device) -> bool:
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()


def _why_unsuited(device: torch.device) -> str | None:
    if os.environ.get("GCFAGG_NO_CUDA", "").lower() in {"1", "true", "yes", "on"}:
        return "GCFAGG_NO_CUDA is set"
    if torch.version.hip or not torch.cuda.is_available():
        return "torch sees no NVIDIA card"
    major, minor = torch.cuda.get_device_capability(device)
    if major < 8:
        return f"they need compute capability 8.0 (Ampere) or later, and {device} has {major}.{minor}"
    return None


def _why_unloadable(device: torch.device) -> str | None:
    version = "{}.{}".format(*torch.cuda.get_device_capability(device))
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
    # Safe to free before the kernels have run: torch reuses the memory only for later work on this stream.
    workspaces: list[Tensor] = []

    def lend(floats: int) -> int:
        workspaces.append(like.new_empty(floats, dtype=torch.float32))
        return workspaces[-1].data_ptr()

    with torch.cuda.device(like.device):
        stream = torch.cuda.current_stream(like.device).cuda_stream
        launcher((stream, allows_tf32(), lend), *arguments)


def _float32_products(q: Tensor, k: Tensor) -> Tensor:
    """q @ k.T, by cuBLAS. Rounded to half precision, a logit of 10 would put S off by up to 3%."""
    if q.is_cuda and q.dtype != torch.float32 and _widens_products():
        return torch.mm(q, k.T, out_dtype=torch.float32)
    # With `out`, autocast leaves the product alone.
    return torch.mm(q.float(), k.float().T, out=q.new_empty((len(q), len(k)), dtype=torch.float32))


def _widens_products() -> bool:
    """Whether torch can give half-precision products in float32: from 2.8, unless told to sum in float16."""
    return hasattr(torch.ops.aten.mm, "dtype") and not torch.backends.cuda.matmul.allow_fp16_accumulation


def structure_forward(
    q: Tensor, k: Tensor, seed: Tensor | None, scale: float, dropout_p: float, first_row: int
) -> tuple[Tensor, Tensor]:
    products = _float32_products(q, k)
    S = products if q.dtype == torch.float32 else q.new_empty(products.shape)
    probabilities = q.new_empty(0 if seed is None else S.shape)
    problem = _arguments.structure(S.shape, scale, seed, dropout_p, first_row)
    _launch(module.structure_forward, q, problem, *map(_arguments.matrix, (products, S, probabilities)))
    return S, probabilities


def structure_backward(grad: Tensor, S: Tensor, probabilities: Tensor, scale: float) -> Tensor:
    result = S.new_empty(S.shape, dtype=_arguments.logit_gradient_dtype(S))
    matrices = map(_arguments.matrix, (grad, S, probabilities, result))
    _launch(module.structure_backward, S, *S.shape, scale, *matrices)
    return result


def loss_forward(
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    kind: str,
    temperature: float,
    first_row: int,
    rows: int,
    mean: bool = False,
    floor: float | None = None,
) -> tuple[Tensor, Tensor]:
    views, consensus, pairs = views.contiguous(), consensus.contiguous(), _arguments.readable(pairs, floor)
    losses, statistics = _arguments.empty_loss_results(views, kind, rows)
    problem = _arguments.loss(views, consensus, pairs, statistics, kind, temperature, first_row, floor)
    _launch(module.loss_forward, views, problem, losses.data_ptr())
    return losses.mean() if mean else losses, statistics


def loss_backward(
    grad: Tensor,
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    statistics: Tensor,
    kind: str,
    temperature: float,
    first_row: int,
    needs: list[bool],
    floor: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    grad, views, consensus, statistics = (
        x.contiguous() for x in (grad.float(), views, consensus, statistics)
    )
    pairs = _arguments.readable(pairs, floor)
    results = _arguments.empty_loss_gradients(views, consensus, pairs, needs)
    problem = _arguments.loss(views, consensus, pairs, statistics, kind, temperature, first_row, floor)
    _launch(module.loss_backward, views, problem, _arguments.loss_gradients(grad, results), grad.ndim == 0)
    return results
