"""Registers the kernels as torch operators, so that torch.compile and torch.func can see through them.

The operators are private, trust their arguments, and leave derivatives to the autograd Functions.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _arguments, _cpu
from ._backend import DEVICES

_library = torch.library.Library("gcfagg", "DEF")


def _define(name: str, schema: str, shapes: Callable[..., Any]) -> Callable[..., Any]:
    def run(first: Tensor, *others: Any) -> Any:
        return getattr(DEVICES[first.device.type], name)(first, *others)

    _library.define(name + schema)
    for device_type in DEVICES:
        _library.impl(name, run, device_type.upper())
    torch.library.register_fake(f"gcfagg::{name}", shapes, lib=_library)
    return getattr(torch.ops.gcfagg, name).default


def _structure_shapes(q: Tensor, k: Tensor, seed: Tensor | None, *_: Any) -> tuple[Tensor, Tensor]:
    shape = (q.shape[0], k.shape[0])
    return q.new_empty(shape), q.new_empty(0 if seed is None else shape)


def _loss_shapes(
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
    losses, statistics = _arguments.empty_loss_results(views, kind, rows)
    if views.device.type == "cpu":
        statistics = statistics.new_empty((_cpu.statistics_height(views, kind, rows), rows))
    return losses.new_empty(()) if mean else losses, statistics


structure_forward = _define(
    "structure_forward",
    "(Tensor q, Tensor k, Tensor? seed, float scale, float dropout_p, SymInt first_row) -> (Tensor, Tensor)",
    _structure_shapes,
)
structure_backward = _define(
    "structure_backward",
    "(Tensor grad, Tensor S, Tensor probabilities, float scale) -> Tensor",
    lambda grad, S, *_: S.new_empty(
        S.shape, dtype=torch.float32 if S.is_cpu else _arguments.logit_gradient_dtype(S)
    ),
)
loss_forward = _define(
    "loss_forward",
    "(Tensor views, Tensor consensus, Tensor? pairs, str kind, float temperature, SymInt first_row,"
    " SymInt rows, bool mean=False, float? floor=None) -> (Tensor, Tensor)",
    _loss_shapes,
)
# A `grad` with no dimensions is that of the mean.
loss_backward = _define(
    "loss_backward",
    "(Tensor grad, Tensor views, Tensor consensus, Tensor? pairs, Tensor statistics, str kind,"
    " float temperature, SymInt first_row, bool[] needs, float? floor=None) -> (Tensor, Tensor, Tensor)",
    lambda grad, views, consensus, pairs, statistics, kind, temperature, first_row, needs, floor=None: (
        _arguments.empty_loss_gradients(views, consensus, pairs, needs)
    ),
)
