"""Applies a view's fitted preparation to blocks of rows, in torch and on any device."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from .._data import Views
from .batches import BatchCorrection
from .blocks import blocks
from .holes import fill
from .odd import Limits, WildCells
from .scalings import BY_RARITY, BY_ROW_TOTAL, SHORTEST_ROW, shape
from .tensors import HOST, DenseRows, Rows, SparseRows, as_rows, as_tensor
from .view import ViewPreparation


class Transform:
    """Applies a `ViewPreparation`, from a copy of its parameters on one device that no call changes.

    The steps work in float64. A large offset therefore costs no precision, and the order of a sum, which
    depends on the block, does not show in the float32 result.
    """

    def __init__(self, fitted: ViewPreparation, device: torch.device = HOST) -> None:
        def moved(values: np.ndarray) -> Tensor:
            return as_tensor(values, device)

        self.device, self.scaling, self.width = device, fitted.scaling, fitted.width
        self.column_means, self.spread = moved(fitted.column_means), moved(fitted.spread)
        self.divisor = moved(fitted.divisor)
        self.unit = None if fitted.unit is None else moved(fitted.unit)
        self.axes = None if fitted.axes is None else moved(fitted.axes)
        self.limits = None if fitted.limits is None else Limits(*moved(fitted.limits))
        self.filling = None if fitted.filling is None else list(map(moved, astuple(fitted.filling)))
        self.correction = None if fitted.batches is None else BatchCorrection(fitted.batches, device)
        self.radius = None if fitted.radius is None else moved(fitted.radius)
        self.far_length = None if fitted.far_length is None else float(fitted.far_length)
        self.gain = float(fitted.gain)
        self.wild_cells: WildCells = "clip" if fitted.compresses is None else "compress"
        # The image of a row of zeros, before the projection (`shift`) and after it (`origin`).
        self.shift = moved(-(fitted.offset / fitted.divisor + fitted.centre))
        self.origin = self.shift if self.axes is None else self.shift @ self.axes

    def __call__(self, data: Views, view: int, rows: np.ndarray) -> Tensor:
        """The view's `rows`, prepared, in float32. A sample that lacks the view counts as a row of zeros."""
        is_present = data.present[:, view][rows]
        kept, start = rows[is_present], 0
        prepared = torch.empty(len(kept), self.width, dtype=torch.float32, device=self.device)
        for block in blocks(data, view, kept):
            for part in self._projected(as_rows(block, self.device)):
                own, start = slice(start, start + len(part)), start + len(part)
                if self.correction is not None:
                    part = self.correction(part, None if data.batch is None else data.batch[kept[own]])
                prepared[own] = self._rescaled(part)
        if len(kept) == len(rows):
            return prepared
        blank = next(self._projected(DenseRows(torch.zeros_like(self.spread)[None])))
        places = torch.from_numpy(np.flatnonzero(is_present)).to(self.device)
        return self._rescaled(blank).float().repeat(len(rows), 1).index_copy_(0, places, prepared)

    def shaped(self, block: Rows, wild_cells: WildCells) -> Iterator[Rows]:
        """Treats codes and outliers, fills empty cells and takes the nonlinear steps. It changes `block`."""
        for part, holes in self.shaped_with_holes(block, wild_cells):
            if self.filling is not None and holes is not None:
                fill(part.values, holes, *self.filling)
            yield part

    def shaped_with_holes(self, block: Rows, wild_cells: WildCells) -> Iterator[tuple[Rows, Tensor | None]]:
        """As `shaped`, but empty cells take their column's mean. Each part comes with their mask, or None."""
        if self.limits is not None:
            # Where only a row's shares count, no value is too large.
            self.limits.tame(block, "keep" if self.scaling in BY_ROW_TOTAL else wild_cells)
        needs_zeros = self.scaling == "antibodies" or self.filling is not None
        for part in block.dense_parts() if needs_zeros else [block]:
            holes = None
            if part.values.sum().isnan():
                holes = part.values.isnan()
                torch.where(holes, part.by_column(self.column_means), part.values, out=part.values)
            shape(self.scaling, part, self.unit, self.spread)
            yield part, holes

    def reduced(self, shaped: Rows) -> Iterator[Tensor]:
        """Computes ((x - offset) / spread - centre) @ axes, and may overwrite `shaped`.

        A sparse block stays sparse until it is projected.
        """
        if self.axes is None:
            yield from (self._standardised(part.values) for part in shaped.dense_parts())
            return
        is_empty = None
        if self.scaling in (*BY_RARITY, "counts", "lognorm"):
            is_empty = shaped.row_sums(shaped.values.abs()) == 0  # such a row is placed at the centre
        if isinstance(shaped, SparseRows):
            reduced = shaped.times(shaped.values / shaped.by_column(self.divisor), self.axes) + self.origin
        else:
            reduced = self._standardised(shaped.values) @ self.axes
        if self.scaling in BY_RARITY:
            # The length of a projected document says little about its topic.
            reduced /= torch.linalg.vector_norm(reduced, dim=1, keepdim=True).clamp_(min=SHORTEST_ROW)
        yield reduced if is_empty is None else reduced.masked_fill_(is_empty[:, None], 0)

    def shrinkage(self, lengths: Tensor) -> Tensor:
        """The factor that draws rows of these lengths towards one length: a soft L2 normalisation."""
        assert self.radius is not None
        factors = torch.hypot(lengths, self.radius).reciprocal_()
        if self.far_length is None:
            return factors
        return factors * (lengths / self.far_length).clamp_(min=1).sqrt_()

    def _projected(self, block: Rows) -> Iterator[Tensor]:
        for part in self.shaped(block, self.wild_cells):
            yield from self.reduced(part)

    def _standardised(self, values: Tensor) -> Tensor:
        return torch.addcdiv(self.shift, values, self.divisor, out=values)

    def _rescaled(self, reduced: Tensor) -> Tensor:
        if self.radius is None:
            return reduced.mul_(self.gain)
        return reduced.mul_(
            self.gain * self.shrinkage(torch.linalg.vector_norm(reduced, dim=1, keepdim=True))
        )
