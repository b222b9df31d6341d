"""Several views of the same samples."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from .matrices import View, dense, scan_cells
from .spool import selected_rows

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

    from .encoding import Encoded
    from .schema import Schema


class Views:
    """The data that the stages work on. `gcfagg.Views` adds a constructor and documents the attributes."""

    views: list[View]
    present: np.ndarray
    labels: np.ndarray | None = None
    batch: np.ndarray | None = None
    outcomes: pd.DataFrame | None = None  # float and categorical columns, with a row for each sample
    view_names: list[str]
    sample_ids: np.ndarray
    column_names: list[list[str] | None]
    schema: Schema
    notes: list[str]
    _has_view_names: bool  # False where the views are known by position only
    _has_sample_ids: bool  # False where sample_ids holds row numbers
    _shapes: Mapping[str, tuple[int, ...]] = {}  # by view: a sample's shape before it was flattened
    _encoded: Sequence[Encoded | None] = ()  # per view; None if all its columns were numbers
    _headers: Mapping[str, list[str]] = {}  # by view: its table's header, even if that is just 0, 1, 2, ...
    _batch_column: str | list[str] | None = None  # the column or columns that `batch` was taken from
    _has_tables: bool = False  # some view is a table, in which empty cells are accepted by default
    _modalities: Collection[str] = ()  # the views that come from single-cell data
    _unused: Sequence[str] = ()  # the notes that name what was left out of the views
    _with_bookkeeping: Views | None = None  # the data before its bookkeeping features were set aside
    _set_aside: Collection[str] = ()  # the names of the bookkeeping views and columns that were set aside
    # If blank rows were dropped: the ids of all input rows, and a mask of the rows kept.
    _given: tuple[np.ndarray, np.ndarray] | None = None
    _originals: Any = None  # for tables: an `Originals`, which reads their cells as they were written
    _files: Sequence[Path] = ()  # the files that the data was loaded or is memory-mapped from
    _absent: Mapping[int, np.ndarray] = {}  # by view: True for the model's features that new data lacks
    _nan_cells: list[int]  # for each view, the number of NaN cells in its present rows

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:  # as scikit-learn writes it
            rows = rows[0]
        if isinstance(rows, str | tuple) or np.ndim(rows) > 1:
            raise TypeError("Views is indexed by rows alone. The views themselves are in .views.")
        if not isinstance(rows, slice):
            are_numbers = np.asarray(rows).dtype.kind == "i"
            rows = np.atleast_1d(rows if are_numbers else np.arange(len(self))[rows])
        present = self.present[rows]
        views = [view[rows] if isinstance(rows, slice) else selected_rows(view, rows) for view in self.views]
        return self._with(
            views=views,
            present=present,
            sample_ids=self.sample_ids[rows],
            labels=None if self.labels is None else self.labels[rows],
            batch=None if self.batch is None else self.batch[rows],
            outcomes=None if self.outcomes is None else self.outcomes.iloc[rows],
            _encoded=[encoded and encoded[rows] for encoded in self._encoded],
            _with_bookkeeping=None if self._with_bookkeeping is None else self._with_bookkeeping[rows],
            _given=None,
            _nan_cells=[
                count and scan_cells(view, has).nan_cells
                for view, has, count in zip(views, present.T, self._nan_cells, strict=True)
            ],
        )

    def __iter__(self) -> NoReturn:
        raise TypeError("Views cannot be looped over, as that could mean samples or views. Use .views.")

    @property
    def shape(self) -> tuple[int]:
        """(n,). Without it scikit-learn would take the rows one by one, into a list."""
        return (len(self),)

    @property
    def n_samples(self) -> int:
        return len(self.present)

    @property
    def n_views(self) -> int:
        return len(self.views)

    @property
    def widths(self) -> list[int]:
        return [int(view.shape[1]) for view in self.views]

    @property
    def is_complete(self) -> bool:
        return bool(self.present.all())

    @classmethod
    def _of(cls, **fields: Any) -> Self:
        """Build an instance from its fields, without validation."""
        return cls.__new__(cls)._with(**fields)

    def _with(self, **changes: Any) -> Self:
        """A shallow copy with some fields replaced, unchecked."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _encoding(self, view: int) -> Encoded | None:
        """How the view was made from a table's columns, if not all of them held numbers."""
        encoded = self._encoded[view] if view < len(self._encoded) else None
        return encoded if encoded and encoded.features == self.column_names[view] else None

    def _names(self, view: int) -> list[str] | None:
        """The names by which to match the view's columns: its column names, or else a header of numbers."""
        header = self._headers.get(self.view_names[view], [])
        return self.column_names[view] or (header if len(header) == self.widths[view] else None)

    def _dates(self, view: int) -> list[str]:
        """The names of the view's date features, which are days since 1970."""
        encoded = self._encoding(view)
        return [own.name for own in encoded.columns if own.type == "date"] if encoded else []

    def _rows(self, view: int, index: slice | np.ndarray, *, dtype: DTypeLike = np.float32) -> np.ndarray:
        """A dense copy of some rows of one view, with zeros for the samples that lack it."""
        block = dense(self.views[view][index])
        rows = np.zeros(block.shape, dtype)
        np.copyto(rows, block, casting="unsafe", where=self.present[index, view][:, None])
        return rows

    def __repr__(self) -> str:
        views = ", ".join(f"{name}: {d}" for name, d in zip(self.view_names, self.widths, strict=True))
        return f"<Views: {self.n_samples} samples; {views}>"
