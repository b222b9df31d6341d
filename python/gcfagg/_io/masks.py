"""Finding and reading the masks that say which samples have which views."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data import Views, names
from .._data.alignment import look_up
from .._data.errors import DataError, listing, option
from .._data.matrices import dense, is_binary, is_matrix, is_numeric, is_whole, row_blocks
from .variable import Variable

_MOST_VIEWS = 32


def could_be_mask(variable: Variable) -> bool:
    """Named like a mask, and made of 0 and 1 or of lists of row numbers."""
    items = [item.value for item in variable.items()]
    if not items or not names.is_mask(variable.short_name):
        return False
    if isinstance(variable.value, list) and all(is_whole(item) and not is_matrix(item) for item in items):
        return True
    return all(is_binary(item) and min(item.shape, default=1) <= _MOST_VIEWS for item in items)


def is_folds(variable: Variable) -> bool:
    """A cell of n x V masks, whatever its name: alike in shape, and with every sample in some view."""
    items = variable.value
    return (
        isinstance(items, list)
        and len(items) > 1
        and all(is_matrix(item) and item.ndim == 2 and item.shape == items[0].shape for item in items)
        and items[0].shape[1] <= min(_MOST_VIEWS, len(items), items[0].shape[0] / 10)
        and all(is_binary(item) and dense(item).any(axis=1).all() for item in items)
    )


def _as_masks(variable: Variable, n: int, n_views: int) -> list[np.ndarray]:
    """Every n x V mask that the variable holds, True for present."""
    masks = _masks(variable.value, n, n_views)
    if names.is_inverted_mask(variable.short_name):
        # Some files say "missing" and still mean 1 = present. A row of ones gives them away.
        return [mask if mask.all(axis=1).any() else ~mask for mask in masks]
    return masks


def _masks(value: Any, n: int, n_views: int) -> list[np.ndarray]:
    if isinstance(value, list):
        if len(value) == n_views and all(is_whole(item) and not is_matrix(item) for item in value):
            return _from_vectors([dense(item).ravel() for item in value], n)
        return [mask for item in value for mask in _masks(item, n, n_views)]
    if not is_numeric(value) or not {n, n_views} <= set(value.shape) or not is_binary(value):
        return []
    array = dense(value).astype(bool)
    stacks = [array[None], array.T[None]] if array.ndim == 2 else [array, np.moveaxis(array, -1, 0)]
    return next((list(stack) for stack in stacks if stack.shape[1:] == (n, n_views)), [])


def _from_vectors(vectors: list[np.ndarray], n: int) -> list[np.ndarray]:
    """One vector per view: of 0 and 1, or of MATLAB's row numbers."""
    if all(len(vector) == n and is_binary(vector) for vector in vectors):
        return [np.column_stack(vectors).astype(bool)]
    rows = np.arange(1, n + 1)
    if all(np.isin(vector, rows).all() and len(np.unique(vector)) == len(vector) for vector in vectors):
        return [np.column_stack([np.isin(rows, vector) for vector in vectors])]
    return []


def _masks_for(variable: Variable, data: Views, every_view: list[str]) -> list[np.ndarray]:
    """The masks, cut down to the chosen views where the variable covers all of the file's."""
    if variable.ids is not None and data._has_sample_ids:
        value = look_up(variable.value, variable.ids, data.sample_ids.tolist(), str(variable.path))
        variable = Variable(variable.short_name, value, variable.path, is_file=True, columns=variable.columns)
    for order in (variable.columns or [], every_view, data.view_names):
        if set(data.view_names) <= set(order) and (masks := _as_masks(variable, data.n_samples, len(order))):
            return [mask[:, [order.index(name) for name in data.view_names]] for mask in masks]
    return []


def asked_mask(variable: Variable, data: Views, every_view: list[str], fold: int | None) -> np.ndarray:
    masks = _masks_for(variable, data, every_view)
    if not masks:
        raise DataError(
            f"{variable} is not a mask for this data, which needs {data.n_samples} x {data.n_views} values, "
            "each of them 1 for present or 0 for missing."
        )
    if (fold is None and len(masks) > 1) or (fold is not None and not 1 <= fold <= len(masks)):
        raise DataError(
            f"{variable.name} holds {len(masks)} mask(s). "
            f"Choose one, from 1 to {len(masks)}, with {option('fold')}."
        )
    return masks[(fold or 1) - 1]


def unasked_mask(
    candidates: list[Variable], data: Views, every_view: list[str], *, has_nan_rows: bool
) -> tuple[np.ndarray, Variable] | None:
    """The mask that the file clearly means, if there is one."""
    found = []
    for variable in candidates:
        masks = _masks_for(variable, data, every_view)
        if not masks or all(mask.all() for mask in masks):
            continue
        plain = could_be_mask(variable) and not isinstance(variable.value, list)
        if has_nan_rows:
            data.notes.append(f"{variable.name} could be a mask, but the rows of NaN take precedence.")
        elif len(masks) == 1 and (plain or _hides_only_zeros(masks[0], data)) and masks[0].any(axis=1).all():
            found.append((masks[0], variable))
        elif len(masks) == 1 and plain:
            raise DataError(
                f"{variable.name} looks like a mask, but it leaves row {masks[0].any(axis=1).argmin()} "
                f"(counting from 0) with no view. A mask has 1 for present. To ignore it, give 'none' for "
                f"{option('mask')}."
            )
        else:
            data.notes.append(f"{variable.name} could be a mask. It is not applied without {option('mask')}.")
    if any(not np.array_equal(mask, found[0][0]) for mask, _ in found):
        raise DataError(
            f"Several things could be the mask: {listing(variable.name for _, variable in found)}. "
            f"Choose one with {option('mask')}, or give 'none'."
        )
    return found[0] if found else None


def _hides_only_zeros(mask: np.ndarray, data: Views) -> bool:
    return not any(
        abs(view[rows][~mask[rows, v]]).sum()
        for v, view in enumerate(data.views)
        for rows in row_blocks(view)
    )
