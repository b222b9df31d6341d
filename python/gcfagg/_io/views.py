"""Deciding which of a file's variables are the views."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from .._data import names
from .._data.errors import DataError, option
from .._data.matrices import is_binary, is_matrix, is_numeric, is_vector
from .labels import as_labels, has_classes
from .orientation import is_near, sample_counts
from .variable import Variable, having, require, several

_MOST_STACKED = 12
_LARGEST_IMAGE_SIDE = 64  # a few larger square matrices are taken for graphs, one per view, not images


def named_views(variables: list[Variable], wanted: list[str]) -> list[Variable]:
    views = [
        item for name in wanted for variable in require(variables, name, "views") for item in variable.items()
    ]
    for view in views:
        if not is_numeric(view.value):
            raise DataError(f"{view} cannot be a view: it is not a matrix of numbers.")
    for name, count in Counter(view.name for view in views).items():
        if count > 1:
            raise DataError(f"{option('views')} names {name} twice.")
    return views


def find_views(variables: list[Variable], known_counts: set[int], widths: list[int] | None) -> list[Variable]:
    """Find the views: a cell array's items, or else separate matrices.

    `known_counts` are the lengths of the variables that are known to be labels.
    """
    # One sample's counts look like classes; only the expected widths tell them apart.
    items = [item for v in having(variables, "", "view", "classes") for item in v.items()]
    vectors = [] if any(is_matrix(v.value) for v in items) else [v for v in items if is_vector(v.value)]
    if widths and sorted(max(v.value.shape) for v in vectors) == sorted(widths):
        return vectors
    pool = having(variables, "", "view")
    cells = [v for v in pool if len(v.items()) > 1 and all(map(is_numeric, v.value))]
    if full := [cell for cell in cells if any(map(is_matrix, cell.value))]:
        return _one_cell(full, known_counts)
    numeric = [v for v in pool if is_numeric(v.value)]
    loose = [v for v in numeric if is_matrix(v.value) or v.is_file or names.is_numbered_view(v.short_name)]
    if not loose:  # a single sample
        return _one_cell(cells, known_counts) if cells else [v for v in numeric if is_vector(v.value)]
    if stacks := [v for v in loose if _is_stack_for(v.value.shape, known_counts)]:
        if len(stacks) > 1:
            raise several(stacks, "arrays", "views")
        return stacks
    if all(v.is_file for v in loose):
        return loose
    return _numbered(loose) or _alike_in_length(loose, known_counts)


def _is_stack_for(shape: tuple[int, ...], known_counts: set[int]) -> bool:
    return len(shape) == 3 and shape[1] in known_counts and not {shape[0], shape[2]} & known_counts


def unstack(views: list[Variable]) -> list[Variable]:
    """Split a lone V x n x d or n x d x V array into its V views."""
    if len(views) != 1 or views[0].value.ndim != 3:
        return views
    stack = views[0].value
    axes = [axis for axis in (0, 2) if 2 <= stack.shape[axis] <= min(_MOST_STACKED, stack.shape[1] - 1)]
    if not axes or stack.shape[1] == stack.shape[2] <= _LARGEST_IMAGE_SIDE:
        return views
    return replace(views[0], value=list(stack if axes[0] == 0 else stack.transpose(2, 0, 1))).items()


def _one_cell(cells: list[Variable], known_counts: set[int]) -> list[Variable]:
    def shared_counts(cell: Variable) -> set[int]:
        return set.intersection(*(sample_counts(item) for item in cell.value))

    cells = [cell for cell in cells if shared_counts(cell) & known_counts] or cells
    cells = [cell for cell in cells if names.is_views(cell.short_name)] or cells
    cells = [cell for cell in cells if shared_counts(cell)] or cells
    if len(cells) > 1:
        raise several(cells, "cells", "views")
    return cells[0].items()


def check_no_labels_among(views: list[Variable]) -> None:
    """Refuse a cell array's item that looks like labels, since some files store them after the views."""
    if not any(is_matrix(view.value) for view in views):
        return
    for view in views:
        labels = as_labels(view.value) if view.cell and is_vector(view.value) else None
        if labels is not None and has_classes(labels):
            raise DataError(
                f"{view} could be labels or a view. Name it in {option('labels')}, or name the views in "
                f"{option('views')}."
            )


def _numbered(loose: list[Variable]) -> list[Variable]:
    """The one family of numbered variables, such as X1, X2, ... or view_0, view_1, ..., in order."""
    families: dict[str, list[Variable]] = {}
    for variable in loose:
        if names.is_numbered_view(variable.short_name):
            families.setdefault(re.sub(r"\d+", "", variable.name.casefold()), []).append(variable)
    found = [family for family in families.values() if len(family) > 1]
    if len(found) > 1:
        raise several((v.name for family in found for v in family), "sets of variables", "views")
    return sorted(found[0], key=lambda v: names.natural_order(v.name)) if found else []


def _alike_in_length(loose: list[Variable], known_counts: set[int]) -> list[Variable]:
    """The largest set of matrices that could have the same number of samples."""
    counts = sorted({n for v in loose for n in sample_counts(v.value)})
    groups = {n: [v for v in loose if n in sample_counts(v.value)] for n in counts}
    groups = {n: group for n, group in groups.items() if n in known_counts} or groups
    n, views = max(groups.items(), key=lambda item: (len(item[1]), item[0]))
    others = [v for v in loose if v not in views]
    near = [v for v in others if any(is_near(m, n) for m in sample_counts(v.value))]
    if len(views) < 2 or near:  # let the unequal lengths be reported
        return [v for v in loose if len(views) < 2 or v in views + near]
    if any(len(group) == len(views) and group != views for group in groups.values()):
        raise several(loose, "sets of variables", "views")
    # A binary matrix with a column for each of the other matrices is more likely a mask than a view.
    masks = [v for v in views if sorted(v.value.shape) == sorted((n, len(views) - 1)) and is_binary(v.value)]
    return [v for v in views if v not in masks] if len(masks) == 1 and len(views) > 2 and n > 10 else views
