"""The views and columns that a model was fitted on, and how new data is matched to them."""

from __future__ import annotations

from dataclasses import dataclass

from .._data import Views
from .._data.errors import listing
from .._data.matrices import View


@dataclass(frozen=True)
class Schema:
    view_names: list[str]
    has_view_names: bool
    widths: list[int]
    column_names: list[list[str] | None]

    @classmethod
    def of(cls, data: Views) -> Schema:
        return cls(list(data.view_names), data._has_view_names, data.widths, list(data.column_names))

    def match(self, data: Views) -> Views:
        """The data with its views and columns in the model's order."""
        order = self._view_order(data)
        return data._with(
            views=[self._columns_in_order(own, data, given) for own, given in enumerate(order)],
            present=data.present[:, order],
            view_names=[data.view_names[given] for given in order],
            column_names=self.column_names,
            _nan_cells=[data._nan_cells[given] for given in order],
        )

    def _view_order(self, data: Views) -> list[int]:
        mismatch = (
            f"The model was fitted on the {len(self.widths)} views {listing(map(repr, self.view_names))}, "
            f"but the data has the {data.n_views} views {listing(map(repr, data.view_names))}."
        )
        if data.n_views != len(self.widths):
            raise ValueError(mismatch)
        both_named = self.has_view_names and data._has_view_names
        if both_named and sorted(data.view_names) == sorted(self.view_names):
            return [data.view_names.index(name) for name in self.view_names]
        # New samples often come in files with new names, so a view is also known by its columns.
        own, given = ([set(names or ()) for names in side.column_names] for side in (self, data))
        if all(columns and given.count(columns) == own.count(columns) == 1 for columns in own):
            return [given.index(columns) for columns in own]
        if both_named and not self._is_plainly_renamed(data):
            raise ValueError(
                f"{mismatch} Give them the same names, or pass a plain list in the model's order."
            )
        return list(range(data.n_views))

    def _is_plainly_renamed(self, data: Views) -> bool:
        """No name is kept, and the widths allow this order and no other."""
        one_order = data.widths == self.widths and len(set(self.widths)) == len(self.widths)
        return one_order and set(data.view_names).isdisjoint(self.view_names)

    def _columns_in_order(self, own: int, data: Views, given: int) -> View:
        view, expected, found = data.views[given], self.column_names[own], data.column_names[given]
        name = f"View '{data.view_names[given]}'"
        if expected and found and expected != found:
            position, wanted = {column: j for j, column in enumerate(found)}, set(expected)
            absent = [column for column in expected if column not in position]
            unknown = [column for column in found if column not in wanted]
            faults = [f"lacks the columns {listing(map(repr, absent))}"] * bool(absent)
            faults += [f"has the unknown columns {listing(map(repr, unknown))}"] * bool(unknown)
            if not faults and not len(position) == len(found) == len(expected):
                faults = ["repeats a column name, so its columns must come in the order used in fit"]
            if faults:
                raise ValueError(f"{name} does not match the model: it {' and '.join(faults)}.")
            return view[:, [position[column] for column in expected]]
        if view.shape[1] != self.widths[own]:
            raise ValueError(
                f"{name} has {view.shape[1]} columns, but the model's view '{self.view_names[own]}' "
                f"has {self.widths[own]}."
            )
        return view
