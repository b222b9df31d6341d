"""The views and columns that a model was fitted on, and how new data is matched to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.encoding import Encoded, Encoding, encode
from .._data.errors import listing
from .._data.matrices import View, count_not_finite, dense
from .._data.spelling import as_text


@dataclass
class Schema:
    view_names: list[str]
    has_view_names: bool
    widths: list[int]
    column_names: list[list[str] | None]
    encodings: list[Any] = field(default_factory=list)  # by view: a list, or None if it held only numbers
    batch_column: str | None = None

    def __post_init__(self) -> None:
        """A file holds each encoding as a dict."""
        self.encodings = [
            view and [Encoding(**own) if isinstance(own, dict) else own for own in view]
            for view in self.encodings or [None] * len(self.widths)
        ]

    @classmethod
    def of(cls, data: Views) -> Schema:
        encodings = [(encoded := data._encoding(v)) and encoded.encodings for v in range(data.n_views)]
        names = list(data.view_names), data._has_view_names
        return cls(
            *names, data.widths, list(map(data._names, range(data.n_views))), encodings, data._batch_column
        )

    def columns(self, view: int) -> list[Encoding]:
        """The view's columns as its table had them, or an empty list if they had no names."""
        return self.encodings[view] or [Encoding(name) for name in self.column_names[view] or []]

    @property
    def known(self) -> dict[str, Encoding]:
        """By name, the columns whose kind new data need not show."""
        known = {own.column: own for view in self.encodings for own in view or []}
        if self.batch_column:
            known[self.batch_column] = Encoding(self.batch_column, "unused")
        return known

    @property
    def names(self) -> list[str]:
        """Of the views and their columns. Numbers that only count the columns are no names."""
        columns = [name for view in self.column_names for name in view or [] if not name.isdigit()]
        return [*self.view_names, *columns]

    @property
    def reading_hints(self) -> dict[str, Any]:
        """What helps to read files of new samples."""
        columns = list(map(self.columns, range(len(self.widths))))
        widths = [len(own) or width for own, width in zip(columns, self.widths, strict=True)]
        return {
            "widths": widths,
            "expected": [[own for own in view if not own.column.isdigit()] for view in columns],
        }

    def match(self, data: Views, *, may_lack_views: bool = False) -> Views:
        """The data with its views and columns in the model's order, and encoded as in fit."""
        order, n = self._view_order(data, may_lack_views), len(data)
        matched = data._with(
            views=[sparse.csr_matrix((n, width)) for width in self.widths],
            present=np.zeros((n, len(order)), bool),
            view_names=list(self.view_names),
            column_names=self.column_names,
            _encoded=[own and Encoded(own, {}) for own in self.encodings],
            _nan_cells=[0] * len(order),
        )
        for own, given in ((own, given) for own, given in enumerate(order) if given is not None):
            matched.view_names[own], matched.present[:, own] = data.view_names[given], data.present[:, given]
            view = matched.views[own] = self._features(own, data, given, matched)
            nans = count_not_finite(view)[0] if view is not data.views[given] else None
            matched._nan_cells[own] = (
                data._nan_cells[given] if nans is None else int(nans[data.present[:, given]].sum())
            )
        return matched

    def _view_order(self, data: Views, may_lack_views: bool) -> list[int | None]:
        """For each of the model's views, the data's."""
        mismatch = (
            f"The model was fitted on the {len(self.widths)} views {listing(map(repr, self.view_names))}, "
            f"but the data has the {data.n_views} views {listing(map(repr, data.view_names))}."
        )
        is_short = data.n_views < len(self.widths)
        if data.n_views > len(self.widths) or (is_short and not may_lack_views):
            raise ValueError(mismatch)
        both_named = self.has_view_names and data._has_view_names
        if both_named and set(data.view_names) <= set(self.view_names):
            return [
                data.view_names.index(name) if name in data.view_names else None for name in self.view_names
            ]
        # New samples often come in files with new names, so a view is also known by its columns.
        own, given = (
            [{e.column for e in side.columns(v)} - {self.batch_column} for v in range(len(side.widths))]
            for side in (self, Schema.of(data))
        )
        if all(columns and given.count(columns) == own.count(columns) == 1 for columns in given):
            return [given.index(columns) if columns in given else None for columns in own]
        if is_short:
            raise ValueError(
                f"{mismatch} To show which are absent, give the views the names or columns of fit."
            )
        if both_named and not self._is_plainly_renamed(data):
            raise ValueError(
                f"{mismatch} Give them the same names, or pass a plain list in the model's order."
            )
        return list(range(data.n_views))

    def _is_plainly_renamed(self, data: Views) -> bool:
        """No name is kept, and the widths allow this order and no other."""
        one_order = data.widths == self.widths and len(set(self.widths)) == len(self.widths)
        return one_order and set(data.view_names).isdisjoint(self.view_names)

    def _features(self, own: int, data: Views, given: int, matched: Views) -> View:
        view, encoded, name = data.views[given], data._encoding(given), f"View '{data.view_names[given]}'"
        expected = self.columns(own)
        if encoded and encoded.encodings == expected:
            return view
        found = encoded.encodings if encoded else [Encoding(column) for column in data._names(given) or []]
        names = [[encoding.column for encoding in side] for side in (expected, found)]
        # Numbers that only count the columns are names if both sides have the same ones.
        is_counted = any(
            side == [str(j + start) for j in range(len(side))] for side in names for start in (0, 1)
        )
        is_by_place = is_counted and set(names[0]) != set(names[1])
        if not encoded and (is_by_place or data._names(given) == self.column_names[own]):
            if view.shape[1] != self.widths[own]:
                raise ValueError(
                    f"{name} has {view.shape[1]} columns, but the model's view '{self.view_names[own]}' "
                    f"has {self.widths[own]}."
                )
            if is_by_place or not any(encoding.kind == "date" for encoding in expected):
                return view
        places = _places(name, expected, names[1], self.batch_column)
        if not encoded and not self.encodings[own] and self.batch_column not in names[1]:
            return view[:, places]
        columns = encoded.columns(view) if encoded else list(dense(view).T)
        if matched.batch is None and self.batch_column in names[1]:
            matched.batch = as_text(columns[names[1].index(self.batch_column)])
        cells = [np.full(len(data), np.nan) if j < 0 else columns[j] for j in places]
        for ours, j, column in zip(expected, places, cells, strict=True):
            is_numbers = column.dtype != object and not np.isnan(column).all()
            if is_numbers and (ours.kind == "date") != (found[j].kind == "date"):
                what = "dates" if ours.kind == "date" else "no dates"
                raise ValueError(
                    f"{name} does not match the model, whose column {ours.column!r} held {what}."
                )
        return encode(expected, cells, lambda j, row: f"{name}, column {names[0][j]!r}, row {row},")[0]


def _places(name: str, expected: list[Encoding], found: list[str], batch_column: str | None) -> list[int]:
    """Where each expected column is; -1 for one that is absent and was not used."""
    wanted = [encoding.column for encoding in expected]
    if wanted == found:
        return list(range(len(found)))
    position, allowed = {column: j for j, column in enumerate(found)}, {*wanted, batch_column}
    absent = [own.column for own in expected if own.column not in position and own.kind != "unused"]
    unknown = [column for column in found if column not in allowed]
    faults = [f"lacks the columns {listing(map(repr, absent))}"] * bool(absent)
    faults += [f"has the unknown columns {listing(map(repr, unknown))}"] * bool(unknown)
    if not faults and (len(position) < len(found) or len(set(wanted)) < len(wanted)):
        faults = ["repeats a column name, so its columns must come in the order used in fit"]
    if faults:
        raise ValueError(f"{name} does not match the model: it {' and '.join(faults)}.")
    return [position.get(column, -1) for column in wanted]
