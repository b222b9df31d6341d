"""The handle for a streamed S, which is recomputed on each use and never stored."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from ._cpu_memory import private_results
from ._dense import dense_losses
from ._panels import Plan, fits_a_formulas_panel, panels, use_in_panels
from ._passes import AffinityPass, LossPass, without_autocast


class StreamedStructure:
    """A handle for an [m, n] matrix S that is recomputed where it is needed, and never stored.

    `structure(..., stream=True)`, `affinity` and `same_label` return one. `aggregate`, `sgcl_loss` and
    `spectral_sgcl_loss` accept it in place of a tensor. Like a tensor, it has `shape`, `dtype` and `device`.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import structure
        >>> S = structure(torch.randn(100, 16), torch.randn(100, 16), stream=True)
        >>> S.shape, S.rows([0, 1]).shape, S.topk(5).indices.shape
        (torch.Size([100, 100]), torch.Size([2, 100]), torch.Size([100, 5]))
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
        """Compute `S[index]`, with gradients. For r row numbers the result is [r, n]."""
        chosen = torch.arange(self.shape[0], device=self.device)[
            list(index) if isinstance(index, tuple) else index
        ]
        flat = chosen.reshape(-1)
        with without_autocast(self._q):
            S = self._plan.formula(self._q[flat], self._k, self._seed, flat)
        return S.reshape(*chosen.shape, self.shape[1])

    def topk(self, k: int) -> torch.return_types.topk:
        """Each row's `k` largest entries and their columns, both [m, k], with no gradient."""
        if not (isinstance(k, Integral) and 1 <= k <= self.shape[1]):
            raise ValueError(f"k must be from 1 to {self.shape[1]}, a whole number of columns, not {k!r}")
        values = self._q.new_empty((self.shape[0], k), dtype=self.dtype)
        indices = torch.empty_like(values, dtype=torch.long)
        with torch.no_grad(), without_autocast(self._q), private_results():
            for rows, panel in panels(self._q, self._k, self._plan):
                values[rows], indices[rows] = panel.forward(self._q[rows], self._k, self._seed)[0].topk(k)
        return torch.return_types.topk((values, indices))

    def _use(self, native: bool, loss: tuple[Any, ...] | None, *operands: Tensor | None) -> Tensor:
        plan = (native and self._plan.native, *tuple(self._plan)[1:])  # torch 2.6 needs tuple()
        is_affinity = isinstance(self._plan, AffinityPass)
        return use_in_panels(is_affinity, plan, loss, self._seed, self._q, self._k, *operands)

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
        if isinstance(plan, AffinityPass) and not loss.native and fits_a_formulas_panel(self._q, k):
            return loss.formula(views, consensus, self.rows(slice(None)))  # panels would only add calls
        return self._use(loss.native, tuple(loss), views, consensus)
