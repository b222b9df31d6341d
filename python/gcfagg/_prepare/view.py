"""What is done to one view's rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .batches import BatchShifts
from .blocks import Block, blocks, by_column, cells, dense_parts, row_sums
from .holes import Filling
from .odd import Limits, WildCells
from .scalings import BY_RARITY, BY_ROW_TOTAL, SHORTEST_ROW, shape

# The fields that hold several arrays: the prefix of those arrays' names, and their class.
_PARTS = {"batches": ("batch_", BatchShifts), "filling": ("filling_", Filling)}


@dataclass(eq=False)
class ViewPreparation:
    """((shaped x - offset) / spread - centre) @ axes, in float64, so an offset is gone before precision is.

    Model files hold these arrays by name, so a new one must be optional.
    """

    scaling: str
    column_means: np.ndarray
    offset: np.ndarray
    spread: np.ndarray
    centre: np.ndarray
    gain: np.ndarray
    axes: np.ndarray | None = None
    limits: np.ndarray | None = None  # the three arrays of `Limits`
    unit: np.ndarray | None = None  # see `fitted_unit`
    radius: np.ndarray | None = None  # rows longer than this are drawn in towards one length
    compresses: np.ndarray | None = None  # if present, wild values are compressed, and not clipped
    far_length: np.ndarray | None = None  # rows longer than this keep the root of how much longer
    batches: BatchShifts | None = None
    filling: Filling | None = None  # without it, NaN cells take their column's mean
    wants_filling: bool = False  # only while it is fitted

    @classmethod
    def from_arrays(cls, scaling: str, arrays: Mapping[str, np.ndarray]) -> "ViewPreparation":
        values: dict[str, Any] = dict(arrays)
        for field, (prefix, kind) in _PARTS.items():
            if own := {
                name.removeprefix(prefix): values.pop(name) for name in arrays if name.startswith(prefix)
            }:
                values[field] = kind(**own)
        return cls(scaling, **values)

    @property
    def width(self) -> int:
        return len(self.spread) if self.axes is None else self.axes.shape[1]

    @property
    def divisor(self) -> np.ndarray:
        """Weighting by rarity is part of the shaping."""
        return np.ones_like(self.spread) if self.scaling in BY_RARITY else self.spread

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for field, (prefix, _) in _PARTS.items():
            if values[field] is not None:
                values |= {prefix + name: value for name, value in vars(values[field]).items()}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def are_codes(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Which of these values, each of the column given, are taken for missing."""
        if self.limits is None:
            return np.zeros(len(values), bool)
        return Limits(*self.limits).are_codes(values, columns)

    def rows(self, data: Views, view: int, rows: np.ndarray) -> np.ndarray:
        result = np.empty((len(rows), self.width), np.float32)
        places = np.flatnonzero(data.present[rows, view])
        if len(places) < len(rows):
            result[:] = self._blank
        start = 0
        for part in self.reduced(self.shaped(blocks(data, view, rows[places]))):
            own = places[start : start + len(part)]
            if self.batches is not None:
                part = self.batches.removed(part, None if data.batch is None else data.batch[rows[own]])
            with np.errstate(over="ignore"):  # whoever uses an infinite row names it
                result[own] = self.drawn_in(part) * self.gain
            start += len(part)
        return result

    def shaped(self, source: Iterable[Block], wild_cells: WildCells | None = None) -> Iterator[Block]:
        """Odd and NaN cells put right, and the steps that are not linear."""
        for block, holes in self.shaped_with_holes(source, wild_cells):
            if self.filling is not None:
                self.filling.fill(block, holes)
            yield block

    def shaped_with_holes(
        self, source: Iterable[Block], wild_cells: WildCells | None
    ) -> Iterator[tuple[Block, np.ndarray]]:
        """Shaped blocks, and which of their cells were NaN and have their column's mean."""
        if self.scaling in BY_ROW_TOTAL:
            wild_cells = "keep"  # where only a row's shares count, no value is too large
        elif wild_cells is None:
            wild_cells = "clip" if self.compresses is None else "compress"
        for block in source:
            if self.limits is not None:
                Limits(*self.limits).tame(block, wild_cells)
            needs_zeros = self.scaling == "antibodies" or self.filling is not None
            for part in dense_parts(block) if needs_zeros else [block]:
                holes = np.isnan(cells(part))
                if holes.any():
                    np.copyto(cells(part), by_column(part, self.column_means), where=holes)
                shape(self.scaling, part, self.unit, self.spread)
                yield part, holes

    def reduced(self, shaped: Iterable[Block]) -> Iterator[np.ndarray]:
        divisor = self.divisor
        for block in shaped:
            if self.axes is None:
                yield from ((part - self.offset) / divisor - self.centre for part in dense_parts(block))
                continue
            axes, origin = self._projection
            if sparse.issparse(block):
                scaled = sparse.csr_array(
                    (block.data / divisor[block.indices], block.indices, block.indptr), block.shape
                )
                reduced = scaled @ axes + origin
            else:
                reduced = ((block - self.offset) / divisor - self.centre) @ axes
            if self.scaling in BY_RARITY:
                # How much of a document the axes keep says little about its topic.
                reduced /= np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), SHORTEST_ROW)
            if self.scaling in (*BY_RARITY, "counts", "lognorm"):
                reduced[row_sums(block, cells(block) != 0) == 0] = 0  # an empty one has no topic
            yield reduced

    def drawn_in(self, reduced: np.ndarray) -> np.ndarray:
        if self.radius is None:
            return reduced
        lengths = np.linalg.norm(reduced, axis=1, keepdims=True)
        drawn = reduced / np.hypot(lengths, self.radius)
        if self.far_length is None:
            return drawn
        return drawn * np.sqrt(np.maximum(lengths / self.far_length, 1))

    @cached_property
    def _blank(self) -> np.ndarray:
        """A missing view counts as a row of zeros."""
        return self.drawn_in(next(self.reduced(self.shaped([np.zeros((1, len(self.spread)))])))) * self.gain

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes in float64, and where they take a row of zeros."""
        assert self.axes is not None
        axes = self.axes.astype(np.float64)
        return axes, -(self.offset / self.divisor + self.centre) @ axes
