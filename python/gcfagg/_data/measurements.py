"""Setting aside the views and columns that `bookkeeping` names."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from .bookkeeping import kind_of_column, kind_of_view
from .errors import DataError, listing, option
from .schema import Column, Schema, view_columns
from .spool import selected_columns
from .views import Views

# Attached after the bookkeeping is set aside.
_OF_THE_SAMPLES = ("labels", "batch", "outcomes", "_batch_column")


def measurements(data: Views, keep: Collection[str]) -> Views:
    """The data without its bookkeeping views and columns, except those named in `keep`.

    A second call with a longer `keep` restores them, for a model that was fitted with them.
    """
    keep = set(keep)
    if data._with_bookkeeping is not None:
        if keep.isdisjoint(data._set_aside):
            return data
        data = data._with_bookkeeping._with(**{name: getattr(data, name) for name in _OF_THE_SAMPLES})
    kinds = [_kinds(data, v, keep) for v in range(data.n_views)]
    if not any(kinds):
        return data
    names: dict[str, list[str]] = {}  # by kind
    kept, set_aside = [], set[str]()
    for v, (view, columns, own) in enumerate(zip(data.view_names, data.column_names, kinds, strict=True)):
        held = [columns[j] for j in own] if columns else []
        set_aside.update(held)
        if len(own) == data.widths[v]:
            set_aside.update(held := [view])
        else:
            kept.append(v)
        for kind, name in zip(own.values(), held, strict=False):
            names.setdefault(kind, []).append(name)
    found = "; ".join(f"{listing(own)} ({kind})" for kind, own in names.items())
    note = f"Not used, as bookkeeping: {found}. To use any, name it in {option('keep_columns')}."
    if not kept:
        raise DataError(f"The data holds no measurements. {note}")
    views, column_names, encoded = map(list, zip(*(_without(data, v, kinds[v]) for v in kept), strict=True))
    part = data._with(
        views=views,
        present=data.present[:, kept],
        view_names=[data.view_names[v] for v in kept],
        column_names=column_names,
        notes=[*data.notes, note],
        _encoded=encoded,
        _nan_cells=[0] * len(kept),
        _unused=[*data._unused, note],
        _with_bookkeeping=data,
        _set_aside=set_aside,
    )
    part.schema = _schema_without(data, kinds, part)
    return part


def _schema_without(data: Views, kinds: list[dict[int, str]], part: Views) -> Schema:
    in_tables, ignored = view_columns(data.schema), {}
    for view, features, own in zip(data.view_names, data.column_names, kinds, strict=True):
        kind_of = {features[j]: kind for j, kind in own.items()} if features else {}
        for column in in_tables.get(view, []):
            if kind := kind_of.get(column.name) or (view not in part.view_names and own[min(own)]):
                ignored[id(column)] = Column(column.name, "ignored", reason=f"bookkeeping: {kind}")
    tables = [
        replace(t, columns=[ignored.get(id(own), own) for own in t.columns]) for t in data.schema.tables
    ]
    return replace(data.schema, tables=tables, widths=dict(zip(part.view_names, part.widths, strict=True)))


def _kinds(data: Views, view: int, keep: set[str]) -> dict[int, str]:
    """Map the index of each bookkeeping column in the view to its kind."""
    name, encoded = data.view_names[view], data._encoding(view)
    of_view = kind_of_view(name, is_modality=name in data._modalities)
    if (columns := data.column_names[view]) is None:
        return dict.fromkeys(range(data.widths[view]), of_view) if of_view and name not in keep else {}
    numbers = {own.name for own in encoded.columns if own.type == "number"} if encoded else set(columns)
    kinds = {j: of_view or kind_of_column(column) for j, column in enumerate(columns) if column in numbers}
    found = {j: kind for j, kind in kinds.items() if kind}
    if name in keep and len(found) == len(numbers):
        return {}
    return {j: kind for j, kind in found.items() if columns[j] not in keep}


def _without(data: Views, view: int, dropped: Collection[int]) -> tuple[Any, ...]:
    """The view's matrix, column names and encoding, without the features at the indices `dropped`."""
    matrix, columns, encoded = data.views[view], data.column_names[view], data._encoding(view)
    if not (dropped and columns):
        return matrix, columns, encoded
    kept = [j for j in range(len(columns)) if j not in dropped]
    return (
        selected_columns(matrix, kept),
        [columns[j] for j in kept],
        encoded and encoded.without({columns[j] for j in dropped}),
    )
