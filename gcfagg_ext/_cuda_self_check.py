"""Compares the CUDA kernels with the formulas on small problems, before a device's first use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from types import ModuleType

import torch
from torch import Tensor

from . import _formulas

_SAMPLES, _WIDTH = 72, 40  # of S
# Cases that cover the kernels' code paths: (kind, source of the pair weights, views, samples, width, rows).
_LOSS_CASES = (
    ("symmetric", "S", 2, 196, 8, range(196)),  # two row blocks; full, partial and mirrored tiles
    ("symmetric", "S", 1, 19, 168, range(19)),  # two slabs of features, and rows of S that are not aligned
    ("printed", "S", 1, 2120, 8, range(150, 170)),  # several tiles per thread block; a range of rows
    ("spectral", "S", 3, 72, 40, range(72)),
    ("symmetric", "factors", 1, 72, 8, range(72)),
    ("spectral", "labels", 1, 72, 8, range(20, 50)),
    ("within", "labels", 0, 136, 8, range(136)),
    ("both_ways", "labels", 1, 72, 40, range(20, 50)),
    ("one_way", "groups", 1, 2120, 8, range(12)),  # more column splits than a warp has lanes
)
_RANK, _FLOOR, _LABELS = 40, 0.25, 5
_SCALE, _DROPOUT, _TEMPERATURE = 2.0, 0.25, 0.5
# Relative to a result's largest entry: several rounding errors, but far less than a misplaced value causes.
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}

Comparison = tuple[str, Sequence[Tensor], Sequence[Tensor]]


class DeadContextError(RuntimeError):
    """A kernel has crashed the CUDA context, so even the torch fallback cannot use the device."""


def failure(kernels: ModuleType, device: torch.device) -> str | None:
    """Runs the self-check. Returns what failed and what to do about it, or None if it passed.

    Raises `DeadContextError` if the check crashed the CUDA context.
    """
    # A new thread is outside the caller's tracing, transforms, autocast and gradient mode.
    with ThreadPoolExecutor(1) as thread:
        try:
            mismatch = thread.submit(_first_mismatch, kernels, device).result()
        except torch.OutOfMemoryError:
            raise  # says nothing about the kernels, so the next call tries again
        except RuntimeError as error:
            mismatch = str(error).partition("\n")[0]  # the rest is torch's advice on debugging
    if mismatch and not _is_alive(device):
        raise DeadContextError(
            f"gcfagg's CUDA kernels crashed in their self-check on {device} ({mismatch}). After such a fault "
            "CUDA refuses all work from this process, torch's included. Start the program again with "
            "GCFAGG_NO_CUDA=1 in its environment, to run on the GPU with the pure-torch fallback. "
            "Please report this, with the output of `gcfagg info`"
        )
    return mismatch and (
        f"they failed their self-check on {device} ({mismatch}). Please report this, with the output of "
        "`gcfagg info`; backend('torch') avoids the kernels"
    )


def _is_alive(device: torch.device) -> bool:
    try:
        torch.get_device_module(device).synchronize(device)
    except RuntimeError:
        return False
    return True


def _first_mismatch(kernels: ModuleType, device: torch.device) -> str | None:
    for dtype, tolerance in _TOLERANCES.items():
        for name, results, references in _comparisons(kernels, device, dtype):
            allowed = max(tolerance, _TOLERANCES[torch.float16]) if kernels.allows_tf32() else tolerance
            for result, reference in zip(results, references, strict=True):
                error = (result.cpu() - reference).abs().max() / reference.abs().max()
                if not error <= allowed:
                    return f"{name} in {dtype} is off by {error:.1e} of its largest entry"
    return None


def _reference(
    formula: Callable[..., Tensor], grad: Tensor, inputs: Sequence[Tensor], needs: Sequence[bool]
) -> list[Tensor]:
    """The value and the needed gradients, in float64 on the CPU."""
    copies = [x.cpu().double() if x.is_floating_point() else x.cpu() for x in inputs]
    leaves = [x.requires_grad_() for x in compress(copies, needs)]
    value = formula(*copies)
    return [value.detach(), *torch.autograd.grad(value, leaves, grad.cpu().double())]


def _comparisons(kernels: ModuleType, device: torch.device, dtype: torch.dtype) -> Iterator[Comparison]:
    generator = torch.Generator().manual_seed(0)

    def unit_rows(*shape: int) -> Tensor:
        values = torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu")
        return (values / values.norm(dim=-1, keepdim=True)).to(device, dtype)

    q, k, grad = unit_rows(_SAMPLES, _WIDTH), unit_rows(_SAMPLES, _WIDTH), unit_rows(_SAMPLES, _SAMPLES)
    seed, numbers = torch.tensor([2**40 + 1], device="cpu"), torch.arange(_SAMPLES, device="cpu")
    S, probabilities = kernels.structure_forward(q, k, seed.to(device), _SCALE, _DROPOUT, 0)
    of_logits = kernels.structure_backward(grad, S, probabilities, _SCALE).cpu().double()
    formula = partial(_formulas.structure, seed=seed, scale=_SCALE, dropout_p=_DROPOUT, rows=numbers)
    yield "S", [S, of_logits @ k.cpu().double()], _reference(formula, grad, (q, k), (True, False))

    def pairs_of(source: str, rows: int, samples: int, tagged: int) -> Tensor:
        if source == "S":  # entries far larger than a softmax's, so that reading the wrong one shows
            return samples**0.5 / 2 * unit_rows(rows, samples)
        if source == "factors":  # long enough for many products to pass the floor
            return 1.5 * unit_rows(samples, _RANK)
        shape = (2 if source == "groups" else 1, tagged)
        return torch.randint(_LABELS, shape, generator=generator, dtype=torch.int32, device="cpu").to(device)

    for kind, source, view_count, samples, width, own in _LOSS_CASES:
        rows, is_one_way = len(own), kind == "one_way"
        views = unit_rows(view_count, samples, width)
        consensus, grad = unit_rows(rows if is_one_way else samples, width), unit_rows(rows)
        inputs = (
            views,
            consensus,
            pairs_of(source, rows, samples, samples + rows if is_one_way else samples),
        )
        settings, floor = (kind, _TEMPERATURE, own.start), _FLOOR if source == "factors" else None
        needs = [view_count > 0, True, source == "S"]
        losses, statistics = kernels.loss_forward(*inputs, *settings, rows, False, floor)
        gradients = kernels.loss_backward(grad, *inputs, statistics, *settings, needs, floor)
        formula = partial(
            _formulas.losses, kind=kind, temperature=_TEMPERATURE, first_row=own.start, rows=rows, floor=floor
        )
        name, results = f"the {kind} loss with {source}", [losses, *compress(gradients, needs)]
        yield name, results, _reference(formula, grad, inputs, needs)
