"""What is done to one view's rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from .._data import Views
from .batches import BatchShifts
from .blocks import Block, blocks, by_column, cells, dense_parts, row_sums
from .odd import Limits, WildCells
from .scalings import BY_RARITY, BY_ROW_TOTAL, SHORTEST_ROW, shape

_BATCH = "batch_"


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
    batches: BatchShifts | None = None

    @classmethod
    def from_arrays(cls, scaling: str, arrays: Mapping[str, np.ndarray]) -> "ViewPreparation":
        own = {name: value for name, value in arrays.items() if not name.startswith(_BATCH)}
        shifts = {name.removeprefix(_BATCH): value for name, value in arrays.items() if name not in own}
        return cls(scaling, **own, batches=BatchShifts(**shifts) if shifts else None)

    @property
    def width(self) -> int:
        return len(self.spread) if self.axes is None else self.axes.shape[1]

    @property
    def divisor(self) -> np.ndarray:
        """Weighting by rarity is part of the shaping."""
        return np.ones_like(self.spread) if self.scaling in BY_RARITY else self.spread

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.batches is not None:
            values |= {_BATCH + name: value for name, value in vars(self.batches).items()}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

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

    def shaped(self, source: Iterable[Block], wild_cells: WildCells = "clip") -> Iterator[Block]:
        """Odd and NaN cells put right, and the steps that are not linear."""
        for block in source:
            if self.limits is not None:
                # Where only a row's shares count, no value is too large.
                Limits(*self.limits).tame(block, "keep" if self.scaling in BY_ROW_TOTAL else wild_cells)
            holes = np.isnan(cells(block))
            if holes.any():
                np.copyto(cells(block), by_column(block, self.column_means), where=holes)
            for part in dense_parts(block) if self.scaling == "antibodies" else [block]:
                shape(self.scaling, part, self.unit, self.spread)
                yield part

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
        return reduced / np.hypot(np.linalg.norm(reduced, axis=1, keepdims=True), self.radius)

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
