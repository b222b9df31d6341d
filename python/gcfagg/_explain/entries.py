"""Represents both dense and sparse rows as a list of their non-zero cells (COO format)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.matrices import View, cells_per_row, row_blocks

_STRIP_CELLS = 1 << 17

Codes = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (values, their columns) -> which are missing codes


@dataclass(frozen=True)
class Cells:
    """A block's non-zero cells, in row order. NaN and missing-value codes are listed apart, as "holes"."""

    shape: tuple[int, int]
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray
    hole_row: np.ndarray
    hole_column: np.ndarray

    @classmethod
    def of(cls, block: View, codes: Codes | None = None, first_column: int = 0) -> "Cells":
        if sparse.issparse(block):
            block = block.tocsr(copy=not block.has_canonical_format)
            block.sum_duplicates()
            row, column = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr)), block.indices
            value = block.data.astype(np.float64)
        else:
            flat = np.asarray(block).ravel()
            places = np.flatnonzero(flat != 0)
            row = places // block.shape[1]
            column, value = places - row * block.shape[1], flat[places].astype(np.float64)
        holes = np.isnan(value)
        if codes is not None:
            holes |= codes(value, first_column + column)
        dropped = holes | (value == 0)
        kept = ~dropped if dropped.any() else slice(None)
        return cls(block.shape, row[kept], column[kept], value[kept], row[holes], column[holes])

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, values, self.shape[0])

    def by_column(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.column, values, self.shape[1])

    def by_group(self, groups: np.ndarray, n_groups: int, values: np.ndarray | None) -> np.ndarray:
        """Sums `values`, one per cell, by the row's group and the column: n_groups x d. None counts cells."""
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


def blocks_of_cells(
    view: View, present: np.ndarray, codes: Codes | None = None
) -> Iterator[tuple[np.ndarray, Cells]]:
    """Yields the row numbers and the cells of the `present` rows, a block at a time."""
    for block in row_blocks(view):
        rows = block.start + np.flatnonzero(present[block])
        if len(rows):
            yield rows, Cells.of(view[rows], codes)


def strips_of_cells(view: View, rows: np.ndarray, codes: Codes | None) -> Iterator[Cells]:
    """Yields the cells of `rows`, a few columns at a time."""
    step = max(1, int(_STRIP_CELLS * view.shape[1] / max(1, len(rows) * cells_per_row(view))))
    chosen, rows_of_chosen = (view[rows].tocsc(), slice(None)) if sparse.issparse(view) else (view, rows)
    for start in range(0, view.shape[1], step):
        yield Cells.of(chosen[rows_of_chosen, start : start + step], codes, start)
