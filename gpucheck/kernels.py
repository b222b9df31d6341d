"""Checks the kernels against float64 references, up to the sizes that are benchmarked."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import torch
from cases import (
    CROSS_ENTROPIES,
    LOSSES,
    assert_all_close,
    assert_as_accurate_as_torch,
    loss_inputs,
    paired_inputs,
    results,
)
from torch import Tensor
from torch.nn.functional import normalize

import gcfagg_ext
from gcfagg_ext import (
    _backend,
    _cuda,
    affinity,
    aggregate,
    formulas,
    info_nce_loss,
    same_label,
    sgcl_loss,
    structure,
)

from .checks import Check, run_checks

# Samples, width and views: the default's batch, the paper's, ragged edges, and a large batch.
_SHAPES = [(128, 32, 2), (256, 128, 3), (1001, 131, 2), (4096, 128, 3)]
_SMALL_SHAPES = [(40, 32, 2), (67, 5, 3)]
_QUEUE, _SMALL_QUEUE = (256, 65536), (12, 300)  # queries and keys
_RANK, _FLOOR = 30, 0.3  # of the default recipe's S
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def _self_check(device: torch.device) -> None:
    print(gcfagg_ext.info())
    reason = _backend.obstacle(device, torch.float32)
    _cuda._verdicts[device] = None  # so that the checks that follow show which kernels are wrong
    assert reason is None, reason


def _accurate_and_repeatable(
    function: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    needs: list[bool] | None = None,
) -> None:
    assert_as_accurate_as_torch(function, inputs, needs)
    first = results(function, inputs, needs)
    for _ in range(5):
        assert all(map(torch.equal, results(function, inputs, needs), first)), (
            "the same inputs gave other bits"
        )


def _loss(kind: str, shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
    _accurate_and_repeatable(partial(LOSSES[kind], reduction="none"), loss_inputs(*shape, device, dtype))


def _computed_S(
    kind: str, source: str, shape: tuple[int, ...], device: torch.device, dtype: torch.dtype
) -> None:
    labels = torch.randint(10, shape[:1])
    factors = normalize(torch.randn(10, _RANK)[labels] + torch.randn(len(labels), _RANK)).to(device, dtype)
    labels = labels.to(device)

    def loss(views: Tensor, consensus: Tensor) -> Tensor:
        dtype = consensus.dtype  # float64, for the exact values
        S = (
            same_label(labels, dtype=dtype)
            if source == "labels"
            else affinity(factors.to(dtype), floor=_FLOOR)
        )
        return LOSSES[kind](views, consensus, S, reduction="none")

    _accurate_and_repeatable(loss, loss_inputs(*shape, device, dtype)[:2])


def _cross_entropy(name: str, shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
    """Passes unit rows with `normalize=False`, since normalising would promote half precision to float32."""
    inputs = [normalize(x).to(dtype) for x in paired_inputs(*shape[:2], device)]
    _accurate_and_repeatable(partial(CROSS_ENTROPIES[name], normalize=False, reduction="none"), inputs)


def _queue(queries: int, keys: int, device: torch.device, dtype: torch.dtype) -> None:
    a, b = paired_inputs(keys, 128, device, dtype)
    _accurate_and_repeatable(partial(info_nce_loss, reduction="none"), [a[:queries], b], [True, False])


def _structure(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
    inputs = list(torch.randn(2, shape[0], shape[1] * shape[2]).to(device, dtype))
    for dropout_p in (0.0, 0.1):
        _accurate_and_repeatable(partial(structure, dropout_p=dropout_p), inputs)


def chain(views: Tensor, consensus: Tensor, *, stream: bool = False, dropout_p: float = 0.0) -> Tensor:
    """`structure`, `aggregate` and `sgcl_loss` in sequence."""
    S = structure(views[0], consensus, scale=4.0, dropout_p=dropout_p, stream=stream)
    return sgcl_loss(views, consensus + aggregate(S, consensus), S, reduction="none")


def _streamed(shape: tuple[int, ...], device: torch.device) -> None:
    inputs = loss_inputs(*shape, device)[:2]
    streamed, dense = (
        results(partial(chain, stream=stream, dropout_p=0.1), inputs) for stream in (True, False)
    )
    assert_all_close(streamed, dense, 1e-4)


def _learned_temperature(form: str, shape: tuple[int, ...], device: torch.device) -> None:
    def loss(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        return function(*inputs[:3], temperature=inputs[3], form=form).mean()

    inputs = [*loss_inputs(*shape, device), torch.tensor(0.8, device=device)]
    expected = results(partial(loss, formulas.sgcl_losses), [x.double() for x in inputs])
    assert_all_close([x.double() for x in results(partial(loss, sgcl_loss), inputs)], expected, 1e-4)


def _tf32(shape: tuple[int, ...], device: torch.device) -> None:
    inputs = loss_inputs(*shape, device)[:2]
    expected = results(chain, inputs)
    torch.set_float32_matmul_precision("high")
    try:
        assert_all_close(results(chain, inputs), expected, 1e-2)
    finally:
        torch.set_float32_matmul_precision("highest")


def _checks(device: torch.device) -> Iterator[Check]:
    yield "the self-check", partial(_self_check, device)
    for shape in _SHAPES if device.type == "cuda" else _SMALL_SHAPES:
        where = "n = {}, width {}, {} views".format(*shape)
        for dtype, kind in product(_DTYPES, LOSSES):
            yield f"the {kind} loss, {dtype}, {where}", partial(_loss, kind, shape, device, dtype)
        for dtype, kind, source in product(_DTYPES, LOSSES, ("factors", "labels")):
            yield (
                f"the {kind} loss with S from {source}, {dtype}, {where}",
                partial(_computed_S, kind, source, shape, device, dtype),
            )
        for dtype, name in product(_DTYPES, CROSS_ENTROPIES):
            yield f"{name}, {dtype}, {where}", partial(_cross_entropy, name, shape, device, dtype)
        for dtype in _DTYPES:
            yield f"S, {dtype}, {where}", partial(_structure, shape, device, dtype)
        yield f"streamed against dense, {where}", partial(_streamed, shape, device)
        for form in ("symmetric", "printed"):
            yield (
                f"a learned temperature, {form}, {where}",
                partial(_learned_temperature, form, shape, device),
            )
        yield f"TF32, {where}", partial(_tf32, shape, device)
    queue = _QUEUE if device.type == "cuda" else _SMALL_QUEUE
    for dtype in _DTYPES:
        yield f"{queue[0]} queries against {queue[1]} keys, {dtype}", partial(_queue, *queue, device, dtype)


if __name__ == "__main__":
    chosen = torch.empty(0, device=sys.argv[1]).device  # with its index, as tensors give it
    run_checks(_checks(chosen), chosen)
