"""A list of operations on fixed float32 matrices, which the CPU kernels run for several steps in one call.

The operations are those of csrc/cpu/program.h. Any two that do not touch the same memory may run at once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _cpu

# In the order of the enumerations in csrc/cpu/program.h and csrc/cpu/step/rowwise.h.
_KINDS = (
    *("draw", "product", "map", "normalise", "normalise_backward", "softmax", "softmax_backward"),
    *("loss", "loss_backward", "adam", "record"),
)
FUNCTIONS = ("identity", "relu", "exp", "log", "sqrt", "reciprocal")

_LINE_FLOATS = 16
_COST_WORTH_A_WORKER = 60_000  # costs are run times, measured in a matrix product's multiplications
# Work is split at multiples of this many units, so that pieces share no cache line of a column and align with
# the matrix product's row blocks.
_CUT_AT = 8

Operands = Sequence[Tensor | None]


class _Region(NamedTuple):
    """The address range of a strided matrix: from `start` to `end`, `width` bytes out of every `pitch`."""

    start: int
    end: int
    pitch: int
    width: int

    @classmethod
    def of(cls, x: Tensor) -> "_Region":
        start, size = x.data_ptr(), x.element_size()
        (inner, columns), (outer, rows) = sorted(zip(x.stride(), x.shape, strict=True))
        width = ((columns - 1) * inner + 1) * size
        return cls(start, start + (rows - 1) * outer * size + width, outer * size, width)

    def meets(self, other: "_Region") -> bool:
        if self.end <= other.start or other.end <= self.start:
            return False
        if self.pitch != other.pitch or not self.pitch:
            return True
        return not self.width <= (other.start - self.start) % self.pitch <= self.pitch - other.width


class _Operation(NamedTuple):
    kind: str
    operands: Operands
    numbers: Sequence[float]
    units: int
    cost: int
    stage: int
    place: int


class Program:
    def __init__(self) -> None:
        self.kernels = _cpu.kernels
        self.operations: list[_Operation] = []
        # Within a stage, operations with nearby `place` values go to the same worker, for cache locality.
        self.place = 0
        self._uses: dict[int, list[tuple[_Region, bool, int]]] = defaultdict(list)  # by storage

    @staticmethod
    def matrix(rows: int, columns: int) -> Tensor:
        """Allocates a matrix. Wide rows take an odd number of cache lines, to avoid conflict misses."""
        pitch = columns if columns < _LINE_FLOATS else (-(-columns // _LINE_FLOATS) | 1) * _LINE_FLOATS
        return torch.empty_strided((rows, columns), (pitch, 1), dtype=torch.float32, device="cpu")

    def add(
        self,
        kind: str,
        operands: Operands,
        numbers: Sequence[float] = (),
        *,
        cost: int,
        written: Sequence[int] = (0,),
        units: int | None = None,
    ) -> None:
        """Schedules an operation in the first stage after all those that it conflicts with in memory.

        `written` holds the indices of the operands that it modifies. `units`, the number of work items,
        defaults to the first operand's rows.
        """
        uses = [
            (self._uses[x.untyped_storage().data_ptr()], _Region.of(x), number in written)
            for number, x in enumerate(operands)
            if x is not None
        ]
        stage = 0
        for earlier, region, writes in uses:
            for other, wrote, its_stage in earlier:
                if its_stage >= stage and (writes or wrote) and region.meets(other):
                    stage = its_stage + 1
        for earlier, region, writes in uses:
            earlier.append((region, writes, stage))
        assert operands[0] is not None
        units = units or operands[0].shape[0]
        self.operations.append(_Operation(kind, operands, numbers, units, cost, stage, self.place))

    def product(
        self,
        result: Tensor,
        a: Tensor,
        b: Tensor,
        *,
        addend: Tensor | None = None,
        gate: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        """a @ b + addend, with an optional ReLU. It is zeroed where `gate`, a ReLU's output, is zero."""
        (rows, depth), columns = a.shape, b.shape[1]
        assert (*result.shape, b.shape[0]) == (rows, columns, depth)
        others = _expanded(result, addend, gate, strides=(1,))
        cost = (rows + 8) * (depth + 4) * -(-columns // 32) * 32
        self.add("product", [result, a, b, *others], [relu], cost=cost)
        return result

    def map(
        self,
        result: Tensor,
        x: Tensor,
        function: str = "identity",
        *,
        scale: float = 1.0,
        shift: float = 0.0,
        factor: Tensor | None = None,
        addend: Tensor | None = None,
        gate: Tensor | None = None,
    ) -> Tensor:
        """function(scale * x + shift) * factor + addend, with broadcasting, zeroed where `gate` is zero."""
        inputs = _expanded(result, x, factor, addend, gate, strides=(0, 1))
        self.add("map", [result, *inputs], [FUNCTIONS.index(function), scale, shift], cost=row_cost(result))
        return result

    def compiled(self, workers: int) -> Callable[[int, int], None]:
        """Returns `run(first_step, n_steps)`. Its results are bit-identical for any number of `workers`."""
        operations = [
            (_KINDS.index(each.kind), each.units, list(map(_described, each.operands)), list(each.numbers))
            for each in self.operations
        ]
        program = self.kernels.program(operations, self._stages(workers))
        return lambda first, steps: self.kernels.take_steps(program, first, steps)

    def _stages(self, workers: int) -> list[list[list[tuple[int, int, int]]]]:
        """The schedule: for each stage and worker, a list of (operation number, first unit, end unit)."""
        by_stage = defaultdict(list)
        for number, operation in enumerate(self.operations):
            by_stage[operation.stage if workers > 1 else number].append((operation.place, number))
        stages: list[list[list[tuple[int, int, int]]]] = []
        for _, members in sorted(by_stage.items()):
            shares = self._shared_out([number for _, number in sorted(members)], workers)
            if stages and len(shares) == len(stages[-1]) == 1:
                stages[-1][0] += shares[0]
            else:
                stages.append(shares)
        return stages

    def _shared_out(self, numbers: list[int], workers: int) -> list[list[tuple[int, int, int]]]:
        """Splits the operations' units, in order, into consecutive shares of about equal cost."""
        total, before = sum(self.operations[number].cost for number in numbers), 0
        count = max(1, min(workers, total // _COST_WORTH_A_WORKER))
        shares: list[list[tuple[int, int, int]]] = [[] for _ in range(count)]
        for number in numbers:
            units, cost = self.operations[number].units, self.operations[number].cost
            grain = _CUT_AT if units > _CUT_AT else 1
            cuts = [
                round((total * i / count - before) / cost * units / grain) * grain for i in range(1, count)
            ]
            cuts = [0, *(min(max(cut, 0), units) for cut in cuts), units]
            for share, first, last in zip(shares, cuts, cuts[1:], strict=False):
                share += [(number, first, last)] if first < last else []
            before += cost
        return [share for share in shares if share]


def row_cost(x: Tensor) -> int:
    """The cost of one pass over the rows of `x`."""
    return 8 * x.shape[0] * (x.shape[1] + _LINE_FLOATS)


def _expanded(result: Tensor, *inputs: Tensor | None, strides: tuple[int, ...]) -> list[Tensor | None]:
    expanded = [x if x is None or x.shape == result.shape else x.expand_as(result) for x in inputs]
    assert result.shape[1] == 1 or all(x is None or x.stride(1) in strides for x in (result, *expanded))
    return expanded


def _described(x: Tensor | None) -> tuple[int, ...]:
    return (0, 0, 0, 0, 0) if x is None else (x.data_ptr(), *x.shape, *x.stride())
