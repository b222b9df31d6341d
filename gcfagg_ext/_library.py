"""Registers the kernels as torch operators, so that torch.compile and torch.func can see through them.

The operators are private, trust their arguments, and leave derivatives to the autograd Functions.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _arguments, _cpu
from ._backend import DEVICES
from ._structure_gradients import empty_gradients, structure_gradients

_library = torch.library.Library("gcfagg", "DEF")


def _define(
    name: str, schema: str, shapes: Callable[..., Any], run: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    """Registers the operator `name`. `run` defaults to the function of that name in the device's module."""

    def on_its_device(first: Tensor, *others: Any) -> Any:
        return getattr(DEVICES[first.device.type], name)(first, *others)

    _library.define(name + schema)
    for device_type in DEVICES:
        _library.impl(name, run or on_its_device, device_type.upper())
    torch.library.register_fake(f"gcfagg::{name}", shapes, lib=_library)
    return getattr(torch.ops.gcfagg, name).default


def _structure_shapes(
    q: Tensor, k: Tensor, seed: Tensor | None, scale: float, dropout_p: float, first_row: int
) -> tuple[Tensor, Tensor]:
    shape = (q.shape[0], k.shape[0])
    if q.is_cpu:
        width = 0 if seed is None else _cpu.dropped_width(shape[1], dropout_p)
        return q.new_empty(shape), q.new_empty((shape[0], width), dtype=torch.int32)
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
    "(Tensor grad, Tensor q, Tensor k, Tensor S, Tensor dropped, float scale, bool[] needs)"
    " -> (Tensor, Tensor)",
    lambda grad, q, k, S, dropped, scale, needs: empty_gradients(q, k, needs),
    structure_gradients,
)
loss_forward = _define(
    "loss_forward",
    "(Tensor views, Tensor consensus, Tensor? pairs, str kind, float temperature, SymInt first_row,"
    " SymInt rows, bool mean=False, float? floor=None) -> (Tensor, Tensor)",
    _loss_shapes,
)
# A scalar `grad` is the gradient of the mean loss.
loss_backward = _define(
    "loss_backward",
    "(Tensor grad, Tensor views, Tensor consensus, Tensor? pairs, Tensor statistics, str kind,"
    " float temperature, SymInt first_row, bool[] needs, float? floor=None) -> (Tensor, Tensor, Tensor)",
    lambda grad, views, consensus, pairs, statistics, kind, temperature, first_row, needs, floor=None: (
        _arguments.empty_loss_gradients(views, consensus, pairs, needs)
    ),
)
