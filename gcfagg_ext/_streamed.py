"""An S that is never held whole: each use recomputes it a panel of rows at a time, in both passes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from ._cpu_memory import private_results
from ._dense import dense_losses
from ._passes import AffinityPass, Gradients, LossPass, StructurePass, is_differentiated, without_autocast
from ._tracing import opaque
from .formulas import _widened

# Larger panels would use more memory; smaller ones would spend too much on what each panel repeats.
_CPU_PANEL_ENTRIES = 2**22
_GPU_PANEL_ENTRIES = 2**25
_FEWEST_PANEL_ROWS = 128
_FEWEST_PANELS = 4
_FORMULA_SHRINK = 4  # the formulas hold several temporaries for each view

Plan = StructurePass | AffinityPass


def _panels(q: Tensor, k: Tensor, plan: Plan) -> list[tuple[slice, Plan]]:
    """Each panel's rows of q, and the pass that computes it."""
    rows, columns = q.shape[0], k.shape[0]
    entries = _CPU_PANEL_ENTRIES if q.device.type == "cpu" else _GPU_PANEL_ENTRIES
    step = max(entries // columns // _FEWEST_PANEL_ROWS, 1) * _FEWEST_PANEL_ROWS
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
        return part if part is None else _widened(part).clone()  # out of recycled memory
    return total + part if torch.is_grad_enabled() else total.add_(part)


def _placed(whole: Any, part: Any, rows: slice, count: int) -> Any:
    """Writes a panel's rows into the whole. Parts kept in a list would pin the freed panels between them
    in malloc's heap, and memory would grow with the square of n after all."""
    if part is not None:
        whole = part.new_empty((count, *part.shape[1:])) if whole is None else whole
        whole[rows] = part
    return whole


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
        for rows, panel in _panels(q, k, plan):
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
        saved, seed, q, k, first, second = ctx.saved_tensors
        operands = (first,) if second is None else (first, second)
        needs_qk = ctx.needs_input_grad[3:5]
        needs = (*ctx.needs_input_grad[5 : 5 + len(operands)], needs_qk[0] or needs_qk[1])
        plan = ctx.plan._replace(native=False) if is_differentiated(grad) else ctx.plan

        def panel_gradients(rows: slice, panel: Plan) -> Gradients:
            S, probabilities = panel.forward(q[rows], k, seed)
            *of_operands, of_S = ctx.use.backward(rows, grad[rows], S, saved[rows].T, needs, *operands)
            if of_S is None:
                return None, None, *of_operands
            return *panel.backward(of_S, q[rows], k, seed, S, probabilities, needs_qk), *of_operands

        of_q = None
        totals: list[Tensor | None] = [None, None, None]  # of k and the operands
        with without_autocast(grad), private_results():
            for rows, panel in _panels(q, k, plan):
                of_rows, *parts = panel_gradients(rows, panel)
                of_q = _placed(of_q, of_rows, rows, q.shape[0])
                for index, part in enumerate(parts):
                    totals[index] = _added(totals[index], part)
        # Autograd narrows each float32 total to its input's dtype.
        return None, None, None, of_q, *totals


@opaque
def _streamed(
    is_affinity: bool, structure: tuple[Any, ...], loss: tuple[Any, ...] | None, *tensors: Tensor | None
) -> Tensor:
    use = _AggregateUse() if loss is None else _LossUse(LossPass(*loss))
    return _StreamedUse.apply(use, (AffinityPass if is_affinity else StructurePass)(*structure), *tensors)[0]


class StreamedStructure:
    """An S that is not stored, from `structure(..., stream=True)`, `affinity` or `same_label`.

    `aggregate`, `sgcl_loss` and `spectral_sgcl_loss` accept it in place of a tensor.
    """

    def __init__(self, q: Tensor, k: Tensor, seed: Tensor | None, plan: Plan) -> None:
        self._q, self._k, self._seed, self._plan = q, k, seed, plan

    @property
    def shape(self) -> torch.Size:
        return self._q.shape[:1] + self._k.shape[:1]  # torch 2.6 cannot trace torch.Size(...)

    @property
    def dtype(self) -> torch.dtype:
        return self._plan.dtype if isinstance(self._plan, AffinityPass) else self._q.dtype

    @property
    def device(self) -> torch.device:
        return self._q.device

    def __repr__(self) -> str:
        return f"StreamedStructure(shape={tuple(self.shape)}, dtype={self.dtype}, device={self.device})"

    def detach(self) -> "StreamedStructure":
        """The same S, with no gradient to q and k."""
        return StreamedStructure(self._q.detach(), self._k.detach(), self._seed, self._plan)

    def rows(self, index: int | slice | Sequence[int] | Tensor) -> Tensor:
        """`S[index]`, with gradients."""
        chosen = torch.arange(self.shape[0], device=self.device)[
            list(index) if isinstance(index, tuple) else index
        ]
        flat = chosen.reshape(-1)
        with without_autocast(self._q):
            S = self._plan.formula(self._q[flat], self._k, self._seed, flat)
        return S.reshape(*chosen.shape, self.shape[1])

    def topk(self, k: int) -> torch.return_types.topk:
        """`S.topk(k)`, without gradients: each row's largest entries and their columns, its own included."""
        if not (isinstance(k, Integral) and 1 <= k <= self.shape[1]):
            raise ValueError(f"k must be from 1 to {self.shape[1]}, a whole number of columns, not {k!r}")
        values = self._q.new_empty((self.shape[0], k), dtype=self.dtype)
        indices = torch.empty_like(values, dtype=torch.long)
        with torch.no_grad(), without_autocast(self._q), private_results():
            for rows, panel in _panels(self._q, self._k, self._plan):
                values[rows], indices[rows] = panel.forward(self._q[rows], self._k, self._seed)[0].topk(k)
        return torch.return_types.topk((values, indices))

    def _use(self, native: bool, loss: tuple[Any, ...] | None, *operands: Tensor | None) -> Tensor:
        plan = (native and self._plan.native, *tuple(self._plan)[1:])  # torch 2.6 needs tuple()
        is_affinity = isinstance(self._plan, AffinityPass)
        return _streamed(is_affinity, plan, loss, self._seed, self._q, self._k, *operands)

    def _aggregate(self, values: Tensor) -> Tensor:
        return self._use(True, None, values, None)

    def _losses(self, views: Tensor, consensus: Tensor, loss: LossPass) -> Tensor:
        plan, k = self._plan, self._k
        if (
            isinstance(plan, AffinityPass)
            and loss.native
            and plan.first_row == loss.first_row
            and not (k.requires_grad and torch.is_grad_enabled())
        ):  # the kernels compute S inside each tile
            pairs = k[None] if plan.floor is None else k
            return dense_losses(views, consensus, pairs, (*tuple(loss)[:-1], plan.floor))
        losses = self._use(loss.native, tuple(loss), views, consensus)
        return losses.mean() if loss.mean else losses
