"""Reading labels and batches from the many forms in which files store them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.alignment import positions
from .._data.blank_rows import unpadded
from .._data.codes import code
from .._data.errors import DataError, option
from .._data.matrices import View, dense, is_matrix, is_numeric, is_whole
from .._data.spelling import folded
from .orientation import is_near
from .variable import Variable, having, several

_BLOCK_CELLS = 1 << 16


def as_labels(value: Any) -> np.ndarray | None:
    """One label per sample, from a vector, text, a one-hot matrix or a copy per view; else None."""
    if isinstance(value, list):
        return _from_cell(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "US":
        value = np.char.strip(np.char.decode(value) if value.dtype.kind == "S" else value)
        return value.ravel() if value.size == max(value.shape, default=1) else None
    if not is_numeric(value) or 0 in value.shape or sum(length > 1 for length in value.shape) > 2:
        return None
    if not is_matrix(value):
        return dense(value).ravel() if is_whole(value) else None
    matrix = value.tocsr() if sparse.issparse(value) else np.squeeze(value)
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    return _per_row(tall, _repeated) if (labels := _per_row(tall, _one_hot)) is None else labels


def _per_row(matrix: View, read: Callable[[np.ndarray], np.ndarray | None]) -> np.ndarray | None:
    """Apply `read` to blocks of rows, since the matrix may be a large view. None if any block gives None."""
    step, parts = max(1, _BLOCK_CELLS // matrix.shape[1]), []
    for start in range(0, matrix.shape[0], step):
        if (part := read(dense(matrix[start : start + step]))) is None:
            return None
        parts.append(part)
    return np.concatenate(parts)


def _one_hot(rows: np.ndarray) -> np.ndarray | None:
    is_one_hot = ((rows == 1).sum(axis=1) == 1).all() and np.isin(rows, (-1, 0, 1)).all()
    return rows.argmax(axis=1) if is_one_hot else None


def _repeated(rows: np.ndarray) -> np.ndarray | None:
    return rows[:, 0] if (rows == rows[:, :1]).all() and is_whole(rows) else None


def _from_cell(cell: list[Any]) -> np.ndarray | None:
    items = []
    for item in cell:
        if (labels := as_labels(item)) is None:
            return None
        items.append(labels)
    if items and all(len(item) == 1 for item in items):
        return np.concatenate(items)
    return items[0] if items and all(np.array_equal(item, items[0]) for item in items) else None


def has_classes(labels: Sequence[Any] | np.ndarray) -> bool:
    """Whether there are few enough distinct values for classes, rather than ids or measurements."""
    return 2 <= len(set(labels)) <= min(len(labels) / 2, max(20, 4 * math.sqrt(len(labels))))


def label_counts(variables: list[Variable]) -> set[int]:
    """The lengths of the variables that can be read as labels, other than 1."""
    return {len(labels) for v in variables if (labels := as_labels(v.value)) is not None} - {1}


def choose(
    candidates: list[Variable], data: Views, role: str, *, asked: bool
) -> tuple[np.ndarray | None, list[Variable]]:
    """Each sample's label or batch, and the variables that hold them."""
    distinct: list[tuple[list[Any], list[Variable]]] = []
    for variable, values in _fitting(candidates, data, asked=asked).items():
        _merge(distinct, values, variable)
    if not distinct:
        return None, []
    values, held = distinct[0]
    if len(distinct) > 1:
        error = several((held[0].name for _, held in distinct), "things", role)
        hint = f" A column that is a feature goes in {option('keep_columns')}." if held[0].column else ""
        raise DataError(f"{error}{hint}")
    if None in values:
        what = "label" if role == "labels" else role
        gap = f"{held[0].name} has no {what} for sample '{data.sample_ids[values.index(None)]}'."
        if asked:
            raise DataError(gap)
        data.notes.append(f"Not used as labels: {gap}")
        return None, []
    if not asked and held[0].role != "labels":
        data.notes.append(f"{held[0].name} is taken for the labels, by its values.")
    if role == "labels" and isinstance(values[0], str):
        values = [code(str(label)) for label in values]
    if role == "labels" and len(set(values)) > len({folded(str(label)) for label in set(values)}):
        data.notes.append(
            "Some labels differ only in letter case or Unicode form. They count as different classes."
        )
    labels = np.array(values)  # numpy makes floats of integers on both sides of 2**63
    return np.array(values, str) if labels.dtype.kind == "f" else labels, held


def _fitting(candidates: list[Variable], data: Views, *, asked: bool) -> dict[Variable, list[Any]]:
    """The candidates that match the samples, with their values.

    Those that were asked for or are named like labels win over those whose values merely look like classes.
    """
    fitting, problems = {}, {}
    for variable in candidates:
        try:
            fitting[variable] = _per_sample(variable, data)
        except DataError as error:
            problems[variable] = error
    named = candidates if asked else having(candidates, "labels")
    if found := {variable: fitting[variable] for variable in named if variable in fitting}:
        return found
    for variable in named:
        if asked or any(variable.is_file or is_near(n, len(data)) for n in label_counts([variable])):
            raise problems[variable]
        data.notes.append(f"Not used as labels: {problems[variable]}")
    return {variable: values for variable, values in fitting.items() if has_classes(values)}


def _per_sample(variable: Variable, data: Views) -> list[Any]:
    """A label for each sample, with None where there is none."""
    array = as_labels(variable.value)
    if array is None or (array.dtype.kind == "f" and np.isinf(array).any()):
        raise DataError(
            f"{variable} does not hold one class per sample: whole numbers, text or one-hot rows."
        )
    labels = [None if x == "" or x != x else x if isinstance(x, str) else int(x) for x in array.tolist()]
    if variable.ids is not None and data._has_sample_ids:
        rows = positions(variable.ids, str(variable.path))
        return [labels[rows[sample]] if sample in rows else None for sample in data.sample_ids]
    labels = unpadded(np.array(labels, object), data).tolist()
    if len(labels) != data.n_samples:
        hint = f" If its first row was misread, set {option('header')}." if variable.is_table else ""
        raise DataError(f"{variable.name} has {len(labels)} labels for {data.n_samples} samples.{hint}")
    return labels


def _merge(distinct: list[tuple[list[Any], list[Variable]]], labels: list[Any], variable: Variable) -> None:
    """Append the labels to `distinct`, or merge them into an entry that they equal, rename or complete."""
    for known, held in distinct:
        pairs = set(zip(known, labels, strict=True))
        if all(a is None or b is None or a == b for a, b in pairs):
            known[:] = [b if a is None else a for a, b in zip(known, labels, strict=True)]
        elif not len(pairs) == len(set(known)) == len(set(labels)):
            continue
        held.append(variable)
        return
    distinct.append((labels, [variable]))
