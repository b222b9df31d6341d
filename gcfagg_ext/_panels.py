"""Autograd Functions for a streamed S: each use recomputes it one block of rows (a panel) at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._cpu_memory import private_results
from ._passes import AffinityPass, Gradients, LossPass, StructurePass, is_differentiated, without_autocast
from ._tracing import opaque
from .formulas import _widened

# Larger panels would use more memory, and smaller ones would add too much per-panel overhead.
_CPU_PANEL_ENTRIES = 2**22
_GPU_PANEL_ENTRIES = 2**25
_FEWEST_PANEL_ROWS = 128
_FEWEST_PANELS = 4
_FORMULA_SHRINK = 4  # the formulas hold several temporaries for each view

Plan = StructurePass | AffinityPass


def _panel_entries(q: Tensor) -> int:
    return _CPU_PANEL_ENTRIES if q.device.type == "cpu" else _GPU_PANEL_ENTRIES


def fits_a_formulas_panel(q: Tensor, k: Tensor) -> bool:
    return q.shape[0] * k.shape[0] <= _panel_entries(q) // _FORMULA_SHRINK


def panels(q: Tensor, k: Tensor, plan: Plan) -> list[tuple[slice, Plan]]:
    """Each panel's rows of q, and the pass that computes it."""
    rows, columns = q.shape[0], k.shape[0]
    step = max(_panel_entries(q) // columns // _FEWEST_PANEL_ROWS, 1) * _FEWEST_PANEL_ROWS
    step = min(step if plan.native else step // _FORMULA_SHRINK, -(-max(rows, columns) // _FEWEST_PANELS))
    return [
        (slice(start, min(start + step, rows)), plan._replace(first_row=plan.first_row + start))
        for start in range(0, rows, step)
    ]


class _AggregateUse:
    """S @ values, on one panel."""

    def forward(self, rows: slice, S: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        return S @ values, S.new_empty((0, S.shape[0]))

    def backward(
        self, rows: slice, grad: Tensor, S: Tensor, saved: Tensor, needs: Sequence[bool], values: Tensor
    ) -> Gradients:
        return S.T @ grad if needs[0] else None, grad @ values.T if needs[1] else None


class _LossUse:
    """A loss, on one panel's samples."""

    def __init__(self, plan: LossPass) -> None:
        self.plan = plan

    def _on(self, rows: slice) -> LossPass:
        first_row = self.plan.first_row + rows.start
        return self.plan._replace(first_row=first_row, rows=rows.stop - rows.start, mean=False)

    def forward(self, rows: slice, S: Tensor, views: Tensor, consensus: Tensor) -> tuple[Tensor, Tensor]:
        return self._on(rows).forward(views, consensus, S)

    def backward(
        self,
        rows: slice,
        grad: Tensor,
        S: Tensor,
        saved: Tensor,
        needs: Sequence[bool],
        views: Tensor,
        consensus: Tensor,
    ) -> Gradients:
        return self._on(rows).backward(grad, views, consensus, S, saved, needs)


def _added(total: Tensor | None, part: Tensor | None) -> Tensor | None:
    if part is None or total is None:
        return part if part is None else _widened(part).clone()  # copies it out of the buffer pool
    return total + part if torch.is_grad_enabled() else total.add_(part)


def _placed(whole: Any, part: Any, rows: slice, count: int) -> Any:
    """Writes a panel's rows into `whole`, which is allocated on first use.

    Collecting the parts in a list would fragment malloc's heap between the freed panels, and memory would
    still grow as n².
    """
    if part is not None:
        whole = part.new_empty((count, *part.shape[1:])) if whole is None else whole
        whole[rows] = part
    return whole


def _gradients(
    use: Any,
    plan: Plan,
    seed: Tensor | None,
    inputs: Sequence[Any],
    needs: Sequence[bool],
    grad: Tensor,
    saved_of: Callable[[slice, Tensor], Tensor],
) -> Gradients:
    """The gradients of q, k and the two operands, accumulated over the panels.

    `saved_of(rows, S)` returns what the forward pass of `use` saved for a panel.
    """
    q, k, *operands = (x for x in inputs if x is not None)
    needs_of_use = (*needs[2 : 2 + len(operands)], needs[0] or needs[1])

    def of_panel(rows: slice, panel: Plan) -> Gradients:
        S, dropped = panel.forward(q[rows], k, seed)
        *of_operands, of_S = use.backward(rows, grad[rows], S, saved_of(rows, S), needs_of_use, *operands)
        if of_S is None:
            return None, None, *of_operands
        return *panel.backward(of_S, q[rows], k, seed, S, dropped, needs[:2]), *of_operands

    of_q = None
    totals: list[Tensor | None] = [None, None, None]  # of k and the operands
    with without_autocast(grad), private_results():
        for rows, panel in panels(q, k, plan):
            of_rows, *parts = of_panel(rows, panel)
            of_q = _placed(of_q, of_rows, rows, q.shape[0])
            for index, part in enumerate(parts):
                totals[index] = _added(totals[index], part)
    return of_q, *totals  # autograd narrows each float32 total to its input's dtype


class _StreamedUse(torch.autograd.Function):
    """Applies `use`, whose result has a row for each row of S, to one panel after another.

    `use.forward` gives those rows, and a tensor to save with a column for each. `use.backward` gives the
    gradients of the operands, then S's.
    """

    @staticmethod
    def forward(
        use: Any,
        plan: Plan,
        seed: Tensor | None,
        q: Tensor,
        k: Tensor,
        first: Tensor,
        second: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        operands = (first,) if second is None else (first, second)
        result: Any = None
        saved: Any = None
        for rows, panel in panels(q, k, plan):
            with private_results():
                part, columns = use.forward(rows, panel.forward(q[rows], k, seed)[0], *operands)
            result, saved = (
                _placed(result, part, rows, q.shape[0]),
                _placed(saved, columns.T, rows, q.shape[0]),
            )
        return result, saved

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.use, ctx.plan, *tensors = inputs
        ctx.save_for_backward(output[1], *tensors)
        ctx.mark_non_differentiable(output[1])

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        saved, seed, *inputs = ctx.saved_tensors
        plan = ctx.plan._replace(native=False) if is_differentiated(grad) else ctx.plan
        needs = ctx.needs_input_grad[3:]
        return (
            None,
            None,
            None,
            *_gradients(ctx.use, plan, seed, inputs, needs, grad, lambda rows, S: saved[rows].T),
        )


class _StreamedMean(torch.autograd.Function):
    """A mean loss that computes its gradients in the forward pass, so that S is computed once, not twice.

    The incoming gradient is a scalar, so the backward pass only has to scale them.
    """

    @staticmethod
    def forward(
        use: _LossUse,
        plan: Plan,
        seed: Tensor | None,
        q: Tensor,
        k: Tensor,
        views: Tensor,
        consensus: Tensor,
        needs: tuple[bool, ...],
    ) -> tuple[Tensor | None, ...]:
        losses = _widened(consensus.new_empty(q.shape[0]))

        def statistics(rows: slice, S: Tensor) -> Tensor:
            losses[rows], columns = use.forward(rows, S, views, consensus)
            return columns

        grad = torch.full_like(losses, 1 / len(losses))
        gradients = _gradients(use, plan, seed, (q, k, views, consensus), needs, grad, statistics)
        return losses.mean(), *gradients

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor | None, ...]) -> None:
        ctx.use, ctx.plan, *tensors, _ = inputs
        ctx.save_for_backward(*tensors, *output[1:])
        ctx.mark_non_differentiable(*(x for x in output[1:] if x is not None))
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 8
        seed, *saved = ctx.saved_tensors
        inputs, gradients = saved[:4], saved[4:]
        if is_differentiated(grad):  # higher derivatives use the formulas, which need no statistics
            plan, rows = ctx.plan._replace(native=False), inputs[0].shape[0]
            each, needs = (grad / rows).expand(rows), ctx.needs_input_grad[3:7]
            return (
                None,
                None,
                None,
                *_gradients(ctx.use, plan, seed, inputs, needs, each, lambda _, S: S[:0]),
                None,
            )
        return None, None, None, *(None if x is None else x * grad for x in gradients), None


@opaque
def use_in_panels(
    is_affinity: bool,
    structure: tuple[Any, ...],
    loss: tuple[Any, ...] | None,
    seed: Tensor | None,
    *inputs: Any,
) -> Tensor:
    plan = (AffinityPass if is_affinity else StructurePass)(*structure)
    if loss is None:
        return _StreamedUse.apply(_AggregateUse(), plan, seed, *inputs)[0]
    use, needs = _LossUse(LossPass(*loss)), tuple(x.requires_grad for x in inputs)
    # `_StreamedMean` runs before a loss scaler's factor arrives, so float16 gradients would underflow.
    has_float16 = any(x.dtype == torch.float16 for x in inputs)
    if use.plan.mean and any(needs) and torch.is_grad_enabled() and not has_float16:
        return _StreamedMean.apply(use, plan, seed, *inputs, needs)[0]
    losses = _StreamedUse.apply(use, plan, seed, *inputs)[0]
    return losses.mean() if use.plan.mean else losses
