"""What each variable is, by its name and its values, unless its table's schema has said so.

A role is `view`, `labels`, `batch`, `mask` or `ids`; `classes`, which are the labels if nothing else is; or
empty, which leaves a variable to be chosen as a view.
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
    """The first that fits."""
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
    """Named like a mask, and made of 0 and 1 or of lists of row numbers."""
    items = [item.value for item in variable.items()]
    if not items or not names.is_mask(variable.short_name):
        return False
    if isinstance(variable.value, list) and all(is_whole(item) and not is_matrix(item) for item in items):
        return True
    return all(is_binary(item) and min(item.shape, default=1) <= _MOST_VIEWS for item in items)


def _are_folds(items: object) -> bool:
    """A cell of n x V masks, whatever its name: alike in shape, and with every sample in some view."""
    return (
        isinstance(items, list)
        and len(items) > 1
        and all(is_matrix(item) and item.ndim == 2 and item.shape == items[0].shape for item in items)
        and items[0].shape[1] <= min(_MOST_VIEWS, len(items), items[0].shape[0] / 10)
        and all(is_binary(item) and dense(item).any(axis=1).all() for item in items)
    )
