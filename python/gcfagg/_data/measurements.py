"""Setting aside the views and columns that `bookkeeping` names."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from .bookkeeping import kind_of_column, kind_of_view
from .errors import DataError, listing, option
from .schema import Column, Schema, view_columns
from .views import Views

if TYPE_CHECKING:
    from .encoding import Encoded

_OF_THE_SAMPLES = ("labels", "batch", "_batch_column")  # which are added later


def measurements(data: Views, keep: Collection[str]) -> Views:
    """The data without its bookkeeping, but for the views and columns named in `keep`.

    What was set aside can be had back by a second call, as a model that was fitted with it needs.
    """
    keep = set(keep)
    if data._with_bookkeeping is not None:
        if keep.isdisjoint(data._set_aside):
            return data
        data = data._with_bookkeeping._with(**{name: getattr(data, name) for name in _OF_THE_SAMPLES})
    kinds = [_kinds(data, v, keep) for v in range(data.n_views)]
    if not any(kinds):
        return data
    names: dict[str, list[str]] = {}
    set_aside = set()
    for view, columns, width, own in zip(data.view_names, data.column_names, data.widths, kinds, strict=True):
        held = [columns[j] for j in own] if columns else []
        set_aside.update([view, *held] if len(own) == width else held)
        for kind, name in zip(own.values(), [view] if len(own) == width else held, strict=False):
            names.setdefault(kind, []).append(name)
    found = "; ".join(f"{listing(own)} ({kind})" for kind, own in names.items())
    note = f"Not used, as bookkeeping: {found}. To use any, name it in {option('keep_columns')}."
    kept = [v for v, width in enumerate(data.widths) if len(kinds[v]) < width]
    if not kept:
        raise DataError(f"The data holds no measurements. {note}")
    part = data._with(
        views=[data.views[v] for v in kept],
        present=data.present[:, kept],
        view_names=[data.view_names[v] for v in kept],
        column_names=[data.column_names[v] for v in kept],
        notes=[*data.notes, note],
        _encoded=[data._encoding(v) for v in kept],
        _nan_cells=[0] * len(kept),
        _unused=[*data._unused, note],
        _with_bookkeeping=data,
        _set_aside=set_aside,
    )
    for place, v in enumerate(kept):
        if kinds[v]:
            _drop_columns(part, place, kinds[v])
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
    """The kind of each column that is bookkeeping."""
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


def _drop_columns(data: Views, view: int, dropped: Collection[int]) -> None:
    columns, encoded = data.column_names[view] or [], data._encoding(view)
    kept = [j for j in range(len(columns)) if j not in dropped]
    data.views[view], data.column_names[view] = data.views[view][:, kept], [columns[j] for j in kept]
    if encoded:
        rest = _without(encoded, {columns[j] for j in dropped})
        data._encoded = [rest if v == view else own for v, own in enumerate(data._encoded)]


def _without(encoded: Encoded, columns: set[str]) -> Encoded:
    kept = [j for j, own in enumerate(encoded.columns) if own.name not in columns]
    texts = {place: encoded.texts[j] for place, j in enumerate(kept) if j in encoded.texts}
    return type(encoded)([encoded.columns[j] for j in kept], texts)
