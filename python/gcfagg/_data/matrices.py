"""Converting values to dense or sparse matrices, and testing their contents."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._blocks import dense_blocks
from .errors import DataError, listing, shape_text

View = Any  # a 2-D numpy array, a memory map or a scipy CSR matrix


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of a library that is slow to import, without importing it."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in classes))


def from_tensor(value: Any) -> Any:
    """Convert a torch tensor to a numpy array or a CSR matrix. Anything else is returned unchanged."""
    if not is_instance(value, "torch", "Tensor"):
        return value
    torch = sys.modules["torch"]
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sparse.csr_matrix((tensor.values().numpy(), tensor.indices().numpy()), shape=tensor.shape)


def as_matrix(value: Any, name: str) -> View:
    """Convert a view to a 2-D matrix with a row per sample, without a copy where possible."""
    value = from_tensor(value)
    if not sparse.issparse(value):
        value = _dense_numbers(value, name)
    if value.dtype.kind not in "biuf":
        raise DataError(f"View '{name}' holds {value.dtype} values, but a view must hold real numbers.")
    if value.ndim < 2:
        raise DataError(
            f"View '{name}' has shape {shape_text(value.shape)}, but a view is samples x features. "
            "Pass a list with one matrix per view; for a single feature, use reshape(-1, 1)."
        )
    if 0 in value.shape:
        raise DataError(f"View '{name}' is empty: its shape is {shape_text(value.shape)}.")
    if sparse.issparse(value):
        return value.tocsr()
    if value.ndim == 2:
        return value
    if isinstance(value, np.memmap) and not value.flags.c_contiguous:
        raise DataError(
            f"View '{name}' is a {shape_text(value.shape)} memory map that cannot be flattened without "
            "copying it whole. Save it in C order, or as samples x features."
        )
    return value.reshape(len(value), math.prod(value.shape[1:]))


def _dense_numbers(value: Any, name: str) -> np.ndarray:
    if isinstance(value, np.memmap):
        return value
    try:
        if isinstance(value, np.ma.MaskedArray):
            return np.ma.filled(value.astype(np.float64), np.nan)
        array = np.asarray(value)
        return array.astype(np.float64) if array.dtype.kind in "OUS" else array
    except (TypeError, ValueError) as error:
        raise DataError(f"View '{name}' is not a matrix of numbers: {error}") from None


def check_row_counts(views: list[View], names: list[str]) -> None:
    if len({view.shape[0] for view in views}) > 1:
        counts = listing(f"'{name}' has {view.shape[0]}" for name, view in zip(names, views, strict=True))
        raise DataError(
            f"The views have unequal row counts: {counts}. Every view needs one row per sample, "
            "unless the rows have ids to match them by."
        )


def row_blocks(view: View) -> Iterator[slice]:
    """Ranges of rows that are small enough to copy."""
    return dense_blocks(view.shape[0], cells_per_row(view))


def cells_per_row(view: View) -> int:
    """The mean number of stored values in a row, and at least 1."""
    return max(1, view.nnz // max(1, view.shape[0]) if sparse.issparse(view) else view.shape[1])


class Scan(NamedTuple):
    """The NaN and infinite values found in a range of a view's rows."""

    blank_rows: np.ndarray  # the indices of the rows that are all NaN
    nan_cells: int  # the number of NaN cells in the other rows
    first_with_nan: int | None
    first_with_infinity: int | None


def scan_cells(view: View, present: np.ndarray, share: slice = slice(None)) -> Scan:
    """Find the NaN and infinite values in the rows `share`, in one pass. Rows not `present` are ignored."""
    blank, nan_cells, with_nan, with_infinity = [np.zeros(0, np.intp)], 0, list[int](), list[int]()
    start, stop, _ = share.indices(view.shape[0] if view.dtype.kind == "f" else 0)
    for block in dense_blocks(stop - start, cells_per_row(view)):
        first, end = start + block.start, start + block.stop
        values = (
            view.data[view.indptr[first] : view.indptr[end]] if sparse.issparse(view) else view[first:end]
        )
        if np.isfinite(values).all():
            continue
        nans, infinities = (
            _row_counts(view, first, end, test(values)) * present[first:end] for test in (np.isnan, np.isinf)
        )
        is_blank = nans == view.shape[1]
        blank.append(first + np.flatnonzero(is_blank))
        nans[is_blank] = 0
        nan_cells += int(nans.sum())
        with_nan += (first + np.flatnonzero(nans)[:1]).tolist()
        with_infinity += (first + np.flatnonzero(infinities)[:1]).tolist()
    return Scan(
        np.concatenate(blank), nan_cells, min(with_nan, default=None), min(with_infinity, default=None)
    )


def _row_counts(view: View, first: int, end: int, found: np.ndarray) -> np.ndarray:
    if not sparse.issparse(view):
        return np.count_nonzero(found, axis=1)
    return np.diff(np.searchsorted(np.flatnonzero(found), view.indptr[first : end + 1] - view.indptr[first]))


def dense(value: Any) -> np.ndarray:
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def is_numeric(value: Any) -> bool:
    return (isinstance(value, np.ndarray) or sparse.issparse(value)) and value.dtype.kind in "biufc"


def is_matrix(value: Any) -> bool:
    return is_numeric(value) and sum(length > 1 for length in value.shape) >= 2 and 0 not in value.shape


def is_vector(value: Any) -> bool:
    return is_numeric(value) and sum(length > 1 for length in value.shape) == 1 and 0 not in value.shape


def is_binary(value: Any) -> bool:
    return is_numeric(value) and _every_cell(value, lambda cells: (cells == 0) | (cells == 1))


def is_whole(value: Any) -> bool:
    """Whether all values are whole numbers or NaN, whatever the dtype."""
    return is_numeric(value) and _every_cell(
        value, lambda cells: (cells == np.round(cells)) | (cells != cells)
    )


def _every_cell(value: Any, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    cells = value.data[:, None] if sparse.issparse(value) else np.atleast_2d(value)
    return not cells.size or all(test(cells[rows]).all() for rows in row_blocks(cells))
