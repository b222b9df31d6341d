"""Reverse-mode automatic differentiation that emits a `Program`.

Each layer adds its forward operation when it is called, and its backward operations in `Tape.backward`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _arguments, _cpu
from ._program import Program, row_cost

_SAMPLES_PER_LOSS_WORKER = 64
_MOST_LOSS_WORKERS = 4


class Value:
    """A matrix that each step computes anew, or a parameter, or a constant."""

    def __init__(self, tape: Tape, data: Tensor, *, learns: bool = False) -> None:
        self.tape, self.data, self.learns = tape, data, learns
        self.gradient: Tensor | None = None  # the contributions summed so far
        self.home: Tensor | None = None  # a parameter's slice of the flat gradient tensor
        self.gate: Tensor | None = None  # a ReLU's output, which masks every contribution to the gradient
        self.transpose: Value | None = None

    @property
    def T(self) -> Value:
        """The transpose, which may be used only as an operand of a matrix product."""
        value = Value(self.tape, self.data.T, learns=self.learns)
        value.transpose = self
        return value

    def detach(self) -> Value:
        return Value(self.tape, self.data)

    def __matmul__(self, other: Value) -> Value:
        return self.tape.product(self, other)

    def __add__(self, other: Value) -> Value:
        return self.tape.multiply_add(self, None, other)

    def __mul__(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return self.tape.multiply_add(self, other, None)
        return self.map("identity", scale=other)

    def map(self, function: str, *, scale: float = 1.0, shift: float = 0.0) -> Value:
        """function(scale * self + shift), for one of `FUNCTIONS`."""
        return self.tape.map(self, function, scale, shift)

    def sum(self, dim: int) -> Value:
        size = self.data.shape[dim]
        return self @ self.tape.full(size, 1, 1.0) if dim else self.tape.full(1, size, 1.0) @ self


class Affinity(NamedTuple):
    """The S of `gcfagg_ext.affinity`, for factors that need no gradient."""

    factors: Value
    floor: float


class Tape:
    def __init__(self, trained: Sequence[tuple[Tensor, Tensor]]) -> None:
        """`trained` pairs each flat tensor of parameters with that of their gradients."""
        self.program, self._trained = Program(), trained
        self._parameters: dict[tuple[int, torch.Size], Value] = {}
        self._derivatives: list[tuple[Value, Callable[[Tensor], None]]] = []

    def constant(self, data: Tensor) -> Value:
        return Value(self, data)

    def full(self, rows: int, columns: int, number: float) -> Value:
        return Value(self, torch.full((rows, columns), number, dtype=torch.float32, device="cpu"))

    def parameter(self, tensor: Tensor) -> Value:
        """Wraps a parameter, a vector as one row. It gets a gradient if it is part of a `trained` tensor."""
        key = (tensor.data_ptr(), tensor.shape)
        if key not in self._parameters:
            value = self._parameters[key] = Value(self, tensor.detach().view(-1, tensor.shape[-1]))
            for values, gradients in self._trained:
                first = (tensor.data_ptr() - values.data_ptr()) // values.element_size()
                if 0 <= first < len(values):
                    value.learns, value.home = (
                        True,
                        gradients[first : first + tensor.numel()].view_as(value.data),
                    )
        return self._parameters[key]

    def backward(self, terms: Sequence[Value]) -> None:
        """Emits the backward pass of the terms' sum. Parameters that it does not reach get zero gradients."""
        for _, gradients in self._trained:
            gradients.zero_()
        for term in terms:
            self._add(term, self.full(1, 1, 1.0).data)
        for place, (result, derivative) in reversed(list(enumerate(self._derivatives))):
            self.program.place = place
            if result.gradient is not None:
                derivative(result.gradient)

    def product(self, a: Value, b: Value, bias: Value | None = None, *, relu: bool = False) -> Value:
        result = self.program.matrix(a.data.shape[0], b.data.shape[1])
        self.program.product(result, a.data, b.data, addend=_data(bias), relu=relu)

        def derivative(gradient: Tensor) -> None:
            self._add_product(a, gradient, b.data.T)
            self._add_product(b, a.data.T, gradient)
            self._add(bias, gradient)

        value = self._record(result, [a, b, bias], derivative)
        value.gate = result if relu else None
        return value

    def multiply_add(self, x: Value, factor: Value | None, addend: Value | None) -> Value:
        """x * factor + addend, where `factor` and `addend` are broadcast to the shape of `x`."""
        result = self._like(x.data)
        self.program.map(result, x.data, factor=_data(factor), addend=_data(addend))

        def derivative(gradient: Tensor) -> None:
            self._add(x, gradient, _data(factor))
            self._add(factor, gradient, x.data)
            self._add(addend, gradient)

        return self._record(result, [x, factor, addend], derivative)

    def map(self, x: Value, function: str, scale: float, shift: float) -> Value:
        program = self.program
        y = program.map(self._like(x.data), x.data, function, scale=scale, shift=shift)

        def derivative(gradient: Tensor) -> None:
            slope = self._like(y)
            if function in ("identity", "relu"):
                return self._add(
                    x, program.map(slope, gradient, scale=scale, gate=y if function == "relu" else None)
                )
            if function == "exp":
                program.map(slope, y, scale=scale)
            elif function == "log":
                program.map(slope, x.data, "reciprocal", shift=shift / scale)
            elif function == "sqrt":
                program.map(slope, y, "reciprocal", scale=2 / scale)
            else:
                program.map(slope, y, scale=-scale, factor=y)
            return self._add(x, gradient, slope)

        return self._record(y, [x], derivative)

    def normalise(
        self, x: Value, *, centre: bool = False, weight: float = 1.0, epsilon: float = 0.0, least: float = 0.0
    ) -> Value:
        """Divides each row, centred if asked, by sqrt(max(weight * its squared norm + epsilon, least))."""
        y, statistics = self._like(x.data), self.program.matrix(x.data.shape[0], 2)
        numbers, cost = [centre, weight, epsilon, least], 2 * row_cost(y)
        self.program.add("normalise", [y, statistics, x.data], numbers, cost=cost, written=(0, 1))

        def derivative(gradient: Tensor) -> None:
            result = self._like(y)
            self.program.add("normalise_backward", [result, gradient, y, statistics], numbers, cost=cost)
            self._add(x, result)

        return self._record(y, [x], derivative)

    def softmax(self, logits: Value, scale: float = 1.0) -> Value:
        """Overwrites the logits, which must be a product that nothing else reads."""
        y = logits.data
        self.program.add("softmax", [y], [scale], cost=2 * row_cost(y))

        def derivative(gradient: Tensor) -> None:
            result = self._like(y)
            self.program.add("softmax_backward", [result, gradient, y], [scale], cost=row_cost(y))
            self._add(logits, result)

        return self._record(y, [logits], derivative)

    def join(self, parts: Sequence[Value], dim: int) -> Value:
        """Concatenates the parts into a contiguous matrix, as the loss kernels need."""
        sizes, shape = [part.data.shape[dim] for part in parts], list(parts[0].data.shape)
        shape[dim] = sum(sizes)
        result = parts[0].data.new_empty(shape)
        for part, room in zip(parts, result.split(sizes, dim), strict=True):
            self.program.map(room, part.data)

        def derivative(gradient: Tensor) -> None:
            for part, its_gradient in zip(parts, gradient.split(sizes, dim), strict=True):
                self._add(part, its_gradient)

        return self._record(result, parts, derivative)

    def losses(
        self,
        views: Sequence[Value],
        consensus: Value,
        S: Value | Affinity | None,
        kind: str,
        temperature: float = 1.0,
    ) -> Value:
        """One row, with each sample's loss as `_formulas.losses` defines it."""
        pairs, floor = (self.join([S.factors], 0), S.floor) if isinstance(S, Affinity) else (S, None)
        inputs = (self.join(views, 0), self.join([consensus], 0), pairs)
        h, c, weights = inputs[0].data, inputs[1].data, _data(pairs)
        affinity_map = () if floor is None else _arguments.affinity_map(floor)
        samples, kernels = consensus.data.shape[0], self.program.kernels
        # The sums' order depends on this count, so it must not follow the number of threads.
        workers = min(math.ceil(samples / _SAMPLES_PER_LOSS_WORKER), _MOST_LOSS_WORKERS)
        stacked = h.view(len(views), samples, -1)
        result, statistics = c.new_empty(1, samples), c.new_empty(2 * len(views), samples)
        kept_rows = _cpu.kept_height(stacked, kind, samples)
        kept = c.new_empty(kept_rows, samples) if kept_rows else None
        problem = _arguments.loss(stacked, c, weights, statistics, kind, temperature, 0, floor)
        floats = max(
            kernels.forward_workspace(problem, workers), kernels.backward_workspace(problem, 0, workers)
        )
        operands = [c.new_empty(1, floats), statistics, kept, h, c, weights]
        tiles_cost = len(views) * samples**2 * (c.shape[1] + 32) * (2 if kind == "symmetric" else 1)

        def add_phases(
            name: str, costs: list[int], more: list[Tensor | None], written: tuple[int, ...]
        ) -> None:
            for phase, cost in enumerate(costs):
                numbers = [_arguments.LOSS_KINDS.index(kind), temperature, phase, *affinity_map]
                self.program.add(name, operands + more, numbers, cost=cost, written=written, units=workers)

        def derivative(gradient: Tensor) -> None:
            results = [c.new_empty(x.data.shape) if x and x.learns else None for x in inputs]
            costs = [4 * row_cost(h), 2 * tiles_cost, 4 * row_cost(h)]
            add_phases("loss_backward", costs, [gradient, *results], (0, 7, 8, 9))
            for x, its_gradient in zip(inputs, results, strict=True):
                if its_gradient is not None:
                    self._add(x, its_gradient)

        add_phases("loss", [tiles_cost, 4 * row_cost(h)], [result], (0, 1, 2, 6))
        return self._record(result, inputs, derivative)

    def _record(
        self, result: Tensor, inputs: Sequence[Value | None], derivative: Callable[[Tensor], None]
    ) -> Value:
        value = Value(self, result, learns=any(x and x.learns for x in inputs))
        self._derivatives.append((value, derivative))
        self.program.place += 1
        return value

    def _like(self, x: Tensor) -> Tensor:
        return self.program.matrix(*x.shape)

    def _room(self, x: Value) -> Tensor:
        """The buffer for the next partial sum of x's gradient.

        Only a parameter's gradient is updated in place, since other values may share one gradient buffer.
        """
        return self._like(x.data) if x.home is None else x.home

    def _add_product(self, x: Value, a: Tensor, b: Tensor) -> None:
        if x.transpose is not None:
            self._add_product(x.transpose, b.T, a.T)
        elif x.learns:
            x.gradient = self.program.product(self._room(x), a, b, addend=x.gradient, gate=x.gate)

    def _add(self, x: Value | None, gradient: Tensor, factor: Tensor | None = None) -> None:
        """Adds gradient * factor to the gradient of `x`, summed over what `x` was broadcast along."""
        if x is None or not x.learns:
            return
        assert x.transpose is None
        if gradient.shape != x.data.shape:
            if factor is not None:
                gradient = self.program.map(self._like(gradient), gradient, factor=factor)
            if gradient.shape[0] == x.data.shape[0]:
                self._add_product(x, gradient, self.full(gradient.shape[1], 1, 1.0).data)
            else:
                self._add_product(x, self.full(1, gradient.shape[0], 1.0).data, gradient)
        elif factor is None and x.gradient is None and x.home is None and x.gate is None:
            x.gradient = gradient
        else:
            x.gradient = self.program.map(
                self._room(x), gradient, factor=factor, addend=x.gradient, gate=x.gate
            )


def _data(x: Value | None) -> Tensor | None:
    return None if x is None else x.data
