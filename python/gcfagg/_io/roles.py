"""Inferring each variable's role from its name and values, unless its table's schema has set it.

A role is `view`, `labels`, `batch`, `describe`, `mask` or `ids`; `classes`, for a variable that becomes the
labels if nothing else does; or empty, for one that may still be chosen as a view.
"""

from __future__ import annotations

import re

from .._data import names
from .._data.matrices import dense, is_binary, is_matrix, is_whole
from .labels import as_labels, has_classes
from .variable import Variable

_MOST_VIEWS = 32
_MOST_CLASSES = 100  # in a one-hot matrix whose name says nothing


def find_role(variable: Variable) -> str:
    name, value, is_view = variable.short_name, variable.value, variable.role == "view"
    if variable.role not in ("", "view", "classes"):
        return variable.role
    if names.is_label_variable(name) and not is_view:
        # X and Y are also the classic names of two views.
        return "labels" if names.is_label_column(name) or not is_matrix(value) or is_whole(value) else ""
    if _is_named_mask(variable) or (_are_folds(value) and not names.is_views(name)):
        return "mask"
    if is_view or names.is_numbered_view(name) or (is_matrix(value) and min(value.shape) > _MOST_CLASSES):
        return variable.role
    if (labels := as_labels(value)) is None:
        return variable.role
    if has_classes(labels):
        return "classes"
    is_named_ids = names.is_id_column(re.sub("[sS]$", "", name))  # an array may be named in the plural
    return "ids" if is_named_ids and variable.ids is None and not is_matrix(value) else variable.role


def _is_named_mask(variable: Variable) -> bool:
    """Whether the variable is named like a mask, and holds 0/1 values or lists of row numbers."""
    items = [item.value for item in variable.items()]
    if not items or not names.is_mask(variable.short_name):
        return False
    if isinstance(variable.value, list) and all(is_whole(item) and not is_matrix(item) for item in items):
        return True
    return all(is_binary(item) and min(item.shape, default=1) <= _MOST_VIEWS for item in items)


def _are_folds(items: object) -> bool:
    """Whether this is a cell array of n x V masks of one shape, in which every sample has some view."""
    return (
        isinstance(items, list)
        and len(items) > 1
        and all(is_matrix(item) and item.ndim == 2 and item.shape == items[0].shape for item in items)
        and items[0].shape[1] <= min(_MOST_VIEWS, len(items), items[0].shape[0] / 10)
        and all(is_binary(item) and dense(item).any(axis=1).all() for item in items)
    )
