"""Dense and sparse blocks of rows as float64 tensors, behind one interface for the formulas."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._blocks import dense_blocks
from .blocks import Block

HOST = torch.device("cpu")


@dataclass
class DenseRows:
    values: Tensor  # [rows, columns]

    def by_column(self, values: Tensor) -> Tensor:
        """A value for each column, or one for all, shaped to broadcast against `self.values`."""
        return values

    def by_row(self, values: Tensor) -> Tensor:
        return values[:, None]

    def row_sums(self, values: Tensor) -> Tensor:
        """Sums `values`, which are shaped like `self.values`, within each row."""
        return values.sum(dim=1)

    def is_within(self, low: Tensor, high: Tensor) -> bool:
        """Whether every cell lies between its column's bounds. NaN does not."""
        least, most = self.values.aminmax()
        if (least >= low.max()) & (most <= high.min()):  # quicker, and enough for columns of one unit
            return True
        return bool(((self.values.amin(dim=0) >= low) & (self.values.amax(dim=0) <= high)).all())

    def locate(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """The row and column of each index into the flattened values."""
        return places // self.values.shape[1], places % self.values.shape[1]

    def dense_parts(self) -> Iterator[DenseRows]:
        yield self

    def block(self) -> Block:
        return self.values.numpy()


@dataclass
class SparseRows:
    """A block in CSR layout. Torch's own sparse tensors lack most of these operations."""

    values: Tensor
    columns: Tensor
    starts: Tensor
    shape: tuple[int, int]

    def by_column(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.columns) if values.ndim else values

    def by_row(self, values: Tensor) -> Tensor:
        return values.repeat_interleave(self.starts.diff(), output_size=len(self.values))

    def row_sums(self, values: Tensor) -> Tensor:
        return torch.segment_reduce(values.double(), "sum", offsets=self.starts, unsafe=True)

    def is_within(self, low: Tensor, high: Tensor) -> bool:
        return bool(((self.values >= self.by_column(low)) & (self.values <= self.by_column(high))).all())

    def locate(self, places: Tensor) -> tuple[Tensor, Tensor]:
        return torch.searchsorted(self.starts, places, right=True) - 1, self.columns[places]

    def times(self, values: Tensor, matrix: Tensor) -> Tensor:
        """Returns A @ `matrix`, where A has this block's sparsity pattern and holds `values`."""
        return torch.nn.functional.embedding_bag(
            self.columns, matrix, self.starts[:-1], mode="sum", per_sample_weights=values
        )

    def dense_parts(self) -> Iterator[DenseRows]:
        """Yields the block in dense form, a few rows at a time to bound the memory."""
        for rows in dense_blocks(*self.shape):
            starts = self.starts[rows.start : rows.stop + 1]
            own = slice(int(starts[0]), int(starts[-1]))
            part = replace(self, values=self.values[own], starts=starts)
            numbers = torch.arange(len(starts) - 1, device=starts.device)
            dense = self.values.new_zeros(len(numbers), self.shape[1])
            yield DenseRows(dense.index_put_((part.by_row(numbers), self.columns[own]), part.values))

    def block(self) -> Block:
        return sparse.csr_array((self.values.numpy(), self.columns.numpy(), self.starts.numpy()), self.shape)


Rows = DenseRows | SparseRows


def as_rows(block: Block, device: torch.device = HOST) -> Rows:
    """Wraps a block as tensors. On the CPU they share its memory, so a change in place shows in both."""
    if not sparse.issparse(block):
        return DenseRows(torch.from_numpy(block).to(device))
    values, columns, starts = (
        torch.from_numpy(a).to(device) for a in (block.data, block.indices, block.indptr)
    )
    return SparseRows(values, columns, starts, block.shape)


def as_tensor(values: np.ndarray, device: torch.device = HOST) -> Tensor:
    """A float64 copy."""
    return torch.from_numpy(np.array(values, np.float64, order="C")).to(device)


def signed_log(values: Tensor) -> Tensor:
    """log(1 + |x|), with the sign of x."""
    return values.abs().log1p_().copysign_(values)
