"""Finding and reading the masks that say which samples have which views."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data import Views, names
from .._data.alignment import look_up
from .._data.errors import DataError, option
from .._data.matrices import dense, is_binary, is_matrix, is_numeric, is_whole, row_blocks, scan_cells
from .variable import Variable, having, several


def apply_mask(
    data: Views, asked: list[Variable], others: list[Variable], every_view: list[str], fold: int | None
) -> list[Variable]:
    """Find the mask and apply it to `data.present`. Returns a list of its variable, or an empty one.

    `every_view` names the views that the mask's columns stand for.
    """
    if fold is not None and not (asked := asked or having(others, "mask")):
        raise DataError(f"{option('fold')} chooses among masks, but there are none. Give {option('mask')}.")
    held = {v: masks for v in asked or others if (masks := _masks_for(v, data, every_view))}
    if asked and not held:
        raise DataError(
            f"{asked[0]} is not a mask for this data, which needs {data.n_samples} x {data.n_views} values, "
            "each of them 1 for present or 0 for missing."
        )
    found = {v: _fold(v, masks, fold) for v, masks in held.items() if asked or _is_meant(v, masks, data)}
    if not found:
        return []
    variable, mask = next(iter(found.items()))
    if any(not np.array_equal(other, mask) for other in found.values()):
        raise several((v.name for v in found), "things", "mask")
    data.present &= mask
    if not asked:
        data.notes.append(f"{variable.name} is applied as the mask of missing views.")
    return [variable]


def _fold(variable: Variable, masks: list[np.ndarray], fold: int | None) -> np.ndarray:
    if (fold is None and len(masks) > 1) or (fold is not None and not 1 <= fold <= len(masks)):
        raise DataError(
            f"{variable.name} holds {len(masks)} mask(s). "
            f"Choose one, from 1 to {len(masks)}, with {option('fold')}."
        )
    return masks[(fold or 1) - 1]


def _is_meant(variable: Variable, masks: list[np.ndarray], data: Views) -> bool:
    """Whether to apply a mask that no option names. A doubtful one gets a note instead."""
    if all(mask.all() for mask in masks):
        return False
    if any(len(scan_cells(view, np.ones(len(data), bool)).blank_rows) for view in data.views):
        data.notes.append(f"{variable.name} could be a mask, but the rows of NaN take precedence.")
        return False
    has_view = masks[0].any(axis=1)
    is_named = variable.role == "mask" and not isinstance(variable.value, list)
    if len(masks) == 1 and is_named and not has_view.all():
        raise DataError(
            f"{variable.name} looks like a mask, but it leaves row {has_view.argmin()} (counting from 0) "
            f"with no view. A mask has 1 for present. To ignore it, give 'none' for {option('mask')}."
        )
    if len(masks) == 1 and has_view.all() and (is_named or _hides_only_zeros(masks[0], data)):
        return True
    data.notes.append(f"{variable.name} could be a mask. It is not applied without {option('mask')}.")
    return False


def _masks_for(variable: Variable, data: Views, every_view: list[str]) -> list[np.ndarray]:
    """Every n x V mask that the variable holds, cut down to the chosen views, and True for present."""
    value = variable.value
    if variable.ids is not None and data._has_sample_ids:
        value = look_up(value, variable.ids, data, str(variable.path))
    for order in (variable.columns or [], every_view, data.view_names):
        if set(data.view_names) <= set(order) and (masks := _masks(value, len(data), len(order))):
            if names.is_inverted_mask(variable.short_name):
                # Some files say "missing" and still mean 1 = present. A row of ones gives them away.
                masks = [mask if mask.all(axis=1).any() else ~mask for mask in masks]
            return [mask[:, [order.index(name) for name in data.view_names]] for mask in masks]
    return []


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
    """Build a mask from one vector per view, of either 0/1 flags or MATLAB's 1-based row numbers."""
    if all(len(vector) == n and is_binary(vector) for vector in vectors):
        return [np.column_stack(vectors).astype(bool)]
    rows = np.arange(1, n + 1)
    if all(np.isin(vector, rows).all() and len(np.unique(vector)) == len(vector) for vector in vectors):
        return [np.column_stack([np.isin(rows, vector) for vector in vectors])]
    return []


def _hides_only_zeros(mask: np.ndarray, data: Views) -> bool:
    return not any(
        abs(view[rows][~mask[rows, v]]).sum()
        for v, view in enumerate(data.views)
        for rows in row_blocks(view)
    )
