"""Validation of the views' values, the mask, and per-sample values such as labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .alignment import are_rows_in_another_order, look_up
from .blank_rows import unpadded
from .errors import DataError, option, shape_text
from .matrices import Scan, dense, from_tensor, is_instance, scan_cells
from .views import Views

_sharing: ContextVar[tuple[int, int, Callable[[Any], list[Any]]]] = ContextVar("sharing")


def per_sample(values: Any, data: Views, name: str, *, several: bool = False) -> np.ndarray:
    """Align `values` with the data's samples. With `several`, each sample may have a row of values."""
    column = unpadded(_in_sample_order(np.asarray(from_tensor(values)), values, data, name), data)
    if several and column.ndim == 2 and len(column) == len(data) and column.shape[1] > 1:
        return column
    if column.shape not in ((len(data),), (len(data), 1)):
        raise DataError(
            f"{name} needs one value for each of the {len(data)} samples, not {shape_text(column.shape)}."
        )
    return column.ravel()


def _in_sample_order(values: np.ndarray, source: Any, data: Views, name: str) -> np.ndarray:
    """Order the values like the data's samples: by id if both have ids, and otherwise by position."""
    if not is_instance(source, "pandas", "DataFrame", "Series"):
        return values
    ids = source.index.tolist()
    if data._has_sample_ids:
        wanted = data.sample_ids.tolist()
        is_by_id = ids != wanted and (ids != list(range(len(ids))) or set(ids) == set(wanted))
    else:
        is_by_id = are_rows_in_another_order(ids, data)
    return look_up(values, ids, data, name) if is_by_id else values


def find_missing(data: Views, *, allow_nan: bool | None) -> Views:
    """Mark rows of NaN as missing, and refuse what is not finite in the rows that remain."""
    present, nan_cells = data.present.copy(), []
    has_whole_sample = data.is_complete or present.all(axis=1).any()
    if not has_whole_sample and len(hidden := np.flatnonzero(~present.any(axis=1))):
        raise DataError(
            f"The mask leaves {len(hidden):,} samples with no view, the first in {_row(data, hidden[0])}, "
            "and none with every view, so it seems inverted. It needs True or 1 where a sample has a view."
        )
    for v, scans in enumerate(_scans(data)):
        for scan in scans:
            present[scan.blank_rows, v] = False
            if (row := scan.first_with_infinity) is not None:
                cell = _cell(data, v, row, np.isinf)
                raise DataError(f"{cell} is infinite. Views must hold finite numbers.")
        nan_cells.append(sum(scan.nan_cells for scan in scans))
        if nan_cells[v] and not (data._has_tables if allow_nan is None else allow_nan):
            row = next(scan.first_with_nan for scan in scans if scan.first_with_nan is not None)
            raise DataError(
                f"{_cell(data, v, row, np.isnan)} is NaN or empty, but the row is only partly NaN, so it is "
                f"not a missing view. The view has {nan_cells[v]} such cells. Fill them, or have them filled "
                f"with the estimator's {option('fill_nan')}."
            )
    return data._with(notes=list(data.notes), present=present, _nan_cells=nan_cells)


@contextmanager
def scanning_in_shares(rank: int, ranks: int, from_every_rank: Callable[[Any], list[Any]]) -> Iterator[None]:
    """Within this, `find_missing` reads only this rank's share of the rows, and the ranks pool the results.

    So every rank must check the same data in the same order. `from_every_rank` is an all-gather.
    """
    token = _sharing.set((rank, ranks, from_every_rank))
    try:
        yield
    finally:
        _sharing.reset(token)


def _scans(data: Views) -> list[tuple[Scan, ...]]:
    """Scan this rank's share of the rows, and return for each view the scans of all ranks, in row order."""
    rank, ranks, from_every_rank = _sharing.get((0, 1, lambda own: [own]))
    share, shape = slice(len(data) * rank // ranks, len(data) * (rank + 1) // ranks), (len(data), data.widths)
    own = [scan_cells(view, has, share) for view, has in zip(data.views, data.present.T, strict=True)]
    shapes, scans = zip(*from_every_rank((shape, own)), strict=True)
    if any(other != shape for other in shapes):
        raise DataError("All ranks need the same data, but the shapes of their views are not the same.")
    return list(zip(*scans, strict=True))


def as_mask(present: Any, data: Views) -> np.ndarray:
    present = from_tensor(present)
    mask = dense(present)
    if is_instance(present, "pandas", "DataFrame") and set(present.columns) == set(data.view_names):
        mask = present[data.view_names].to_numpy()
    mask = _in_sample_order(mask, present, data, "present")
    n = data.views[0].shape[0]
    if mask.shape != (n, data.n_views):
        raise DataError(
            f"present must be samples x views, {n} x {data.n_views}, but it is {shape_text(mask.shape)}."
        )
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise DataError("present must hold only True and False, or 1 and 0.")
    return mask.astype(bool)


def _row(data: Views, row: int) -> str:
    return (
        f"row {row} (id '{data.sample_ids[row]}')" if data._has_sample_ids else f"row {row} (counting from 0)"
    )


def _cell(data: Views, v: int, row: int, test: np.ufunc) -> str:
    j, columns = int(test(dense(data.views[v][row : row + 1])).argmax()), data.column_names[v]
    return f"In view '{data.view_names[v]}', {_row(data, row)}, column {repr(columns[j]) if columns else j}"
