"""Several views of the same samples."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .matrices import View, dense


@dataclass(eq=False, repr=False, kw_only=True)
class Views:
    """Several views of the same n samples, as `load` returns them.

    Attributes:
        views: One n x d_v matrix per view: a numpy array, a memory map or a scipy CSR matrix.
        present: n x V booleans. Where False, the sample lacks the view, and that row may hold anything.
        labels: The n known classes, for scoring only, or None.
        view_names: One name per view.
        sample_ids: The n ids, unchanged; row numbers from 0 where the data has none.
        column_names: For each view, its columns' names, or None.
        notes: What `load` decided that the user should know.
        n_samples, n_views, widths: n, V, and each view's d_v.
        is_complete: Whether every sample has every view.

    The constructor is private.
    """

    views: list[View]
    present: np.ndarray
    labels: np.ndarray | None
    view_names: list[str]
    sample_ids: np.ndarray
    column_names: list[list[str] | None]
    _has_view_names: bool  # False where the views are known by position only
    _has_sample_ids: bool  # False where sample_ids holds row numbers
    _nan_cells: list[int]  # for each view, the number of NaN cells in its present rows
    notes: list[str] = field(default_factory=list)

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

    def _with(self, **changes: Any) -> Views:
        """A shallow copy with some fields replaced, unchecked."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _rows(self, view: int, index: slice | np.ndarray, *, dtype: DTypeLike = np.float32) -> np.ndarray:
        """A dense copy of some rows of one view, with zeros for the samples that lack it."""
        block = dense(self.views[view][index])
        rows = np.zeros(block.shape, dtype)
        np.copyto(rows, block, casting="unsafe", where=self.present[index, view][:, None])
        return rows

    def __repr__(self) -> str:
        views = ", ".join(f"{name}: {d}" for name, d in zip(self.view_names, self.widths, strict=True))
        return f"<Views: {self.n_samples} samples; {views}>"
