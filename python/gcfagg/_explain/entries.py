"""Dense and sparse rows alike, as the list of their cells that are not zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.matrices import View, row_blocks


@dataclass(frozen=True)
class Cells:
    """Cells in row order. Those that are NaN are listed apart, as holes."""

    shape: tuple[int, int]
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray
    hole_row: np.ndarray
    hole_column: np.ndarray

    @classmethod
    def of(cls, block: View) -> "Cells":
        if sparse.issparse(block):
            block = block.tocsr(copy=not block.has_canonical_format)
            block.sum_duplicates()
            counts, column, value = np.diff(block.indptr), block.indices, block.data
        else:
            filled = np.asarray(block) != 0
            counts, value = filled.sum(axis=1), np.asarray(block)[filled]
            column = np.broadcast_to(np.arange(block.shape[1]), block.shape)[filled]
        row, value = np.repeat(np.arange(block.shape[0]), counts), value.astype(np.float64)
        holes = np.isnan(value)
        dropped = holes | (value == 0)
        kept = ~dropped if dropped.any() else slice(None)
        return cls(block.shape, row[kept], column[kept], value[kept], row[holes], column[holes])

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, values, self.shape[0])

    def by_column(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.column, values, self.shape[1])

    def by_group(self, groups: np.ndarray, n_groups: int, values: np.ndarray | None) -> np.ndarray:
        """n_groups x d sums of a value for each cell, given each row's group."""
        return sum_into((n_groups, self.shape[1]), groups[self.row], self.column, values)

    def known_by_group(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """n_groups x d counts of the cells that are not NaN."""
        holes = sum_into((n_groups, self.shape[1]), groups[self.hole_row], self.hole_column, None)
        return np.bincount(groups, minlength=n_groups)[:, None] - holes


def sum_into(
    shape: tuple[int, int], row: np.ndarray, column: np.ndarray, values: np.ndarray | None
) -> np.ndarray:
    places = row.astype(np.int64, copy=False) * shape[1] + column
    return np.bincount(places, values, shape[0] * shape[1]).reshape(shape).astype(np.float64, copy=False)


def blocks_of_cells(view: View, present: np.ndarray) -> Iterator[tuple[np.ndarray, Cells]]:
    """The samples that have the view, a block at a time, each with its row numbers."""
    for block in row_blocks(view):
        rows = block.start + np.flatnonzero(present[block])
        if len(rows):
            yield rows, Cells.of(view[rows])


def affordable_rows(view: View, cells: int, least: int, most: int) -> int:
    """How many rows hold about that many stored cells."""
    per_row = view.nnz / view.shape[0] if sparse.issparse(view) else view.shape[1]
    return int(np.clip(cells / max(per_row, 1), least, most))
