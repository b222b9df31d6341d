"""The views and columns that a model was fitted on, and how new data is matched to them."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.encoding import Encoded, decimal_mark, encode
from .._data.errors import column_faults, listing
from .._data.matrices import View, dense, scan_cells
from .._data.names import as_list, only_count
from .._data.schema import ALL_RARE, Column, Schema, is_wide, view_columns
from .._data.spelling import as_text


@dataclass
class Layout:
    view_names: list[str]
    has_view_names: bool
    widths: list[int]
    column_names: list[list[str] | None]
    batch_column: str | list[str] | None
    schema: Schema

    @classmethod
    def of(cls, data: Views) -> Layout:
        names = list(map(data._names, range(data.n_views)))
        schema = copy.deepcopy(data.schema)
        layout = cls(
            list(data.view_names), data._has_view_names, data.widths, names, data._batch_column, schema
        )
        for name, width, columns in zip(data.view_names, data.widths, layout.columns, strict=True):
            if columns and sum(len(column.features) for column in columns) != width:
                raise ValueError(
                    f"The view '{name}' no longer fits the data's schema. To apply a changed schema, load "
                    "the files again with schema=."
                )
            if rare := [repr(own.name) for own in columns if own.reason == ALL_RARE and own.levels]:
                raise ValueError(
                    f"The view '{name}' has only {listing(rare)}, in which {ALL_RARE}, so it can group no "
                    "samples. Leave it out."
                )
        return layout

    @cached_property
    def columns(self) -> list[list[Column]]:
        """Each view's columns as its table had them, or an empty list if they had no names."""
        return _columns(self.schema, self.column_names)

    @property
    def batch_columns(self) -> list[str]:
        return as_list(self.batch_column)

    @property
    def names(self) -> list[str]:
        """The names of all views and columns, without column names that are only digits."""
        columns = [name for view in self.column_names for name in view or [] if not name.isdigit()]
        return [*self.view_names, *columns]

    def match(self, data: Views) -> Views:
        """The data with its views and columns in the model's order, and encoded as in fit."""
        found = _columns(data.schema, list(map(data._names, range(data.n_views))))
        order, n = self._view_order(data, found), len(data)
        matched = data._with(
            views=[sparse.csr_matrix((n, width)) for width in self.widths],
            present=np.zeros((n, len(order)), bool),
            view_names=list(self.view_names),
            column_names=self.column_names,
            _encoded=[None if _are_numbers(own) else Encoded(own, {}) for own in self.columns],
            schema=self.schema,
            _nan_cells=[0] * len(order),
            _absent=dict(data._absent),
        )
        for own, given in ((own, given) for own, given in enumerate(order) if given is not None):
            matched.view_names[own], matched.present[:, own] = data.view_names[given], data.present[:, given]
            view = matched.views[own] = self._features(own, data, given, found[given], matched)
            matched._nan_cells[own] = data._nan_cells[given]
            if view is not data.views[given]:
                scan = scan_cells(view, data.present[:, given])
                matched._nan_cells[own] = scan.nan_cells + len(scan.blank_rows) * view.shape[1]
        return matched

    def _view_order(self, data: Views, found: list[list[Column]]) -> list[int | None]:
        """For each of the model's views, the index of its match in `data`, or None if it is absent."""
        mismatch = (
            f"The model was fitted on the {len(self.widths)} views {listing(map(repr, self.view_names))}, "
            f"but the data has the {data.n_views} views {listing(map(repr, data.view_names))}."
        )
        is_short = data.n_views < len(self.widths)
        if data.n_views > len(self.widths):
            raise ValueError(mismatch)
        both_named = self.has_view_names and data._has_view_names
        is_by_name = both_named or (is_short and data._has_view_names)
        if is_by_name and set(data.view_names) <= set(self.view_names):
            return [
                data.view_names.index(name) if name in data.view_names else None for name in self.view_names
            ]
        # New samples often come in files with new names, so views are also matched by their columns.
        batches = set(self.batch_columns)
        own, given = (
            [{column.name for column in view if column.type != "text"} - batches for view in side]
            for side in (self.columns, found)
        )
        alike = [
            [v for v in range(len(own)) if names and own[v] == names]
            or [
                v
                for v in range(len(own))
                if self._takes_other_features(v, data, g) and _overlap(own[v], names)
            ]
            for g, names in enumerate(given)
        ]
        if all(len(views) == alike.count(views) == 1 for views in alike):
            return [alike.index([v]) if [v] in alike else None for v in range(len(own))]
        if is_short:
            raise ValueError(
                f"{mismatch} To show which are absent, give the views the names or columns of fit."
            )
        if both_named and not self._is_plainly_renamed(data):
            raise ValueError(
                f"{mismatch} Give them the same names, or pass a plain list in the model's order."
            )
        return list(range(data.n_views))

    def _takes_other_features(self, own: int, data: Views, given: int) -> bool:
        """Whether the data's view may lack some of the model's features, or have others.

        Single-cell modalities and wide numeric views may, since experiments seldom measure quite the same
        genes or antibodies. A narrow table needs all its columns.
        """
        is_modality = data.view_names[given] in data._modalities and _are_numbers(self.columns[own])
        names = self.column_names[own]
        return bool(names and not only_count(names)) and (is_modality or is_wide(self.columns[own]))

    def _is_plainly_renamed(self, data: Views) -> bool:
        """Whether every view has a new name, and the widths match the model's in this order and no other."""
        one_order = data.widths == self.widths and len(set(self.widths)) == len(self.widths)
        return one_order and set(data.view_names).isdisjoint(self.view_names)

    def _features(self, own: int, data: Views, given: int, found: list[Column], matched: Views) -> View:
        """The data's view `given`, with the columns and encoding of the model's view `own`.

        A view that was read with the model's schema is returned as it is. Any other is reordered or encoded
        again. Absent features, and batches found among the columns, are recorded in `matched`.
        """
        view, encoded, name = data.views[given], data._encoding(given), f"View '{data.view_names[given]}'"
        expected = self.columns[own]
        names = [[column.name for column in side] for side in (expected, found)]
        # Columns that are only numbered are matched by position, unless both sides have the same numbers.
        if not encoded and any(map(only_count, names)) and set(names[0]) != set(names[1]):
            return self._of_width(own, view, name)
        if not encoded and not _are_numbers(expected) and names[1] == self.column_names[own] != names[0]:
            return self._of_width(own, view, name)  # the caller has encoded it
        is_open = self._takes_other_features(own, data, given)
        places = _places(name, expected, names[1], self.batch_columns, is_open=is_open)
        if is_open and set(names[0]) != set(names[1]) - set(self.batch_columns):
            matched._absent = {**matched._absent, own: np.array(places) < 0}
        for ours, j in zip(expected, places, strict=True):
            if j >= 0 and ours.format in ("1,234.5", "1.234,5"):
                _check_thousands(name, ours, found[j], view, data._names(given) or [])
        is_alike = all(
            _encode_alike(ours, found[j]) if j >= 0 else is_open
            for ours, j in zip(expected, places, strict=True)
        )
        if is_alike and places == list(range(len(found))):
            return self._of_width(own, view, name)
        has_batches = bool(self.batch_columns) and set(self.batch_columns) <= set(names[1])
        if is_alike and not encoded and not has_batches:
            return _columns_or_zeros(view, np.array(places))
        columns = encoded.cells(view) if encoded else list(dense(view).T)
        if matched.batch is None and has_batches:
            matched.batch = np.column_stack(
                [as_text(columns[names[1].index(own)]) for own in self.batch_columns]
            )
        cells = [np.full(len(data), 0 if is_open else np.nan) if j < 0 else columns[j] for j in places]
        for k, j in enumerate(places):
            if j >= 0 and found[j].type == "date":  # convert the encoded days back to dates
                cells[k] = np.round(cells[k] * 86_400e6).astype("m8[us]") + np.datetime64(0, "us")
            elif j >= 0 and _was_fitted_on_shares(expected[k], found[j]):
                cells[k] = cells[k] / 100
        return encode(expected, cells, lambda k, row: f"{name}, column {names[0][k]!r}, row {row},")[0]

    def _of_width(self, own: int, view: View, name: str) -> View:
        if view.shape[1] != self.widths[own]:
            raise ValueError(
                f"{name} has {view.shape[1]} columns, but the model's view '{self.view_names[own]}' "
                f"has {self.widths[own]}."
            )
        return view


def _columns(schema: Schema, feature_names: list[list[str] | None]) -> list[list[Column]]:
    in_tables = view_columns(schema)
    return [
        in_tables.get(view) or [Column(name, "feature", "number") for name in names] if names else []
        for view, names in zip(schema.widths, feature_names, strict=True)
    ]


def _overlap(ours: set[str], theirs: set[str]) -> bool:
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _columns_or_zeros(view: View, places: np.ndarray) -> View:
    """The view's columns at `places`, with a column of zeros for each -1."""
    if sparse.issparse(view):
        kept = np.flatnonzero(places >= 0)
        ones = np.ones(len(kept), view.dtype)
        return view @ sparse.csr_matrix((ones, (places[kept], kept)), (view.shape[1], len(places)))
    taken = view[:, places]
    taken[:, places < 0] = 0
    return taken


def _are_numbers(columns: list[Column]) -> bool:
    return all(column.type == "number" for column in columns)


def _encode_alike(ours: Column, theirs: Column) -> bool:
    is_alike = (ours.type, ours.levels or []) == (theirs.type, theirs.levels or [])
    are_words_alike = ours.type != "words" or ours.inherited == theirs.inherited
    return is_alike and are_words_alike and not _was_fitted_on_shares(ours, theirs)


def _was_fitted_on_shares(ours: Column, theirs: Column) -> bool:
    """Whether the model expects a workbook's 15% as 0.15, as models of formats 1 and 2 do."""
    return bool(ours.inherited and theirs.stores_shares)


def _check_thousands(name: str, ours: Column, theirs: Column, view: View, features: list[str]) -> None:
    """Raise if the training data's thousands separator, as in 19.738, may have become a decimal mark."""
    if theirs.format not in ("1234.5", "1234,5") or decimal_mark(ours) == decimal_mark(theirs):
        return
    if not (abs(view[:, features.index(theirs.name)]) >= 1000).any():
        raise ValueError(
            f"{name}, column {ours.name!r} was read with the decimal mark {decimal_mark(theirs)!r}, which "
            "marked thousands in fit. Load the files with schema=model.schema_."
        )


def _places(
    name: str, expected: list[Column], found: list[str], batch_columns: list[str], *, is_open: bool
) -> list[int]:
    """The index in `found` of each expected column, or -1 if it is absent.

    Unless `is_open`, raises ValueError for an unknown column, and for an absent one that is not unused text.
    """
    wanted = [column.name for column in expected]
    if wanted == found:
        return list(range(len(found)))
    position, allowed = {column: j for j, column in enumerate(found)}, {*wanted, *batch_columns}
    absent = [own.name for own in expected if own.name not in position and own.type != "text"]
    unknown = [column for column in found if column not in allowed]
    faults = "" if is_open else column_faults(absent, unknown)
    if not faults and (len(position) < len(found) or len(set(wanted)) < len(wanted)):
        faults = "repeats a column name, so its columns must come in the order used in fit"
    if faults:
        raise ValueError(f"{name} does not match the model: it {faults}.")
    return [position.get(column, -1) for column in wanted]
