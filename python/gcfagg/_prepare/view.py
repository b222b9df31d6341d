"""What is done to one view. It is fitted on the samples that have the view."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from .._data import Views
from .._seeds import bounded_sample, generator
from .blocks import Block, blocks, by_column, by_row, cells, column_sums, dense_parts, row_sums
from .columns import column_statistics
from .components import Centred, principal_axes
from .scalings import offset_and_spread

_FITTED_SAMPLES = 8192
_SHORTEST = 1e-12


@dataclass(eq=False)
class ViewPreparation:
    """(((x - offset) / spread - centre) @ axes) * gain, in float64, so an offset is gone before precision is.

    Model files hold these arrays by name, so a new one must be optional.
    """

    scaling: str
    column_means: np.ndarray
    offset: np.ndarray
    spread: np.ndarray
    centre: np.ndarray
    gain: np.ndarray
    axes: np.ndarray | None = None

    @classmethod
    def fit(
        cls, data: Views, view: int, scaling: str, most_columns: int | None, seed: int
    ) -> ViewPreparation:
        rows, width = np.flatnonzero(data.present[:, view]), data.widths[view]
        columns = column_statistics(blocks(data, view, rows), width)
        self = cls(scaling, columns.mean, *offset_and_spread(scaling, columns), np.zeros(width), np.ones(()))
        if most_columns is None:
            return self
        rows = rows[bounded_sample(len(rows), _FITTED_SAMPLES, seed, "preprocessing")]

        def read() -> Iterator[Block]:
            return map(self._shaped, blocks(data, view, rows, self.column_means))

        mean = sum(column_sums(block, cells(block)) for block in read()) / len(rows)
        self.centre = (mean - self.offset) / self._divisor
        if most_columns < width:
            matrix = Centred(read, len(rows), mean, self._divisor)
            self.axes = principal_axes(matrix, most_columns, generator(seed, "axes", view))
        squares = sum(np.square(part).mean(axis=1).sum() for block in read() for part in self._reduced(block))
        self.gain = np.array((len(rows) / squares) ** 0.5 if squares > 0 else 0.0)
        return self

    @property
    def width(self) -> int:
        return len(self.spread) if self.axes is None else self.axes.shape[1]

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def rows(self, data: Views, view: int, rows: np.ndarray) -> np.ndarray:
        result, places = (
            np.empty((len(rows), self.width), np.float32),
            np.flatnonzero(data.present[rows, view]),
        )
        if len(places) < len(rows):
            result[:] = self._blank
        start = 0
        for block in blocks(data, view, rows[places], self.column_means):
            for part in self._reduced(self._shaped(block)):
                with np.errstate(over="ignore"):  # whoever uses an infinite row names it
                    result[places[start : start + len(part)]] = part * self.gain
                start += len(part)
        return result

    @cached_property
    def _blank(self) -> np.ndarray:
        """A missing view counts as a row of zeros."""
        return next(self._reduced(self._shaped(np.zeros((1, len(self.spread)))))) * self.gain

    @cached_property
    def _divisor(self) -> np.ndarray:
        """`_shaped` has already divided word counts by their spread."""
        return np.ones_like(self.spread) if self.scaling == "tfidf" else self.spread

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes in float64, and where they take a row of zeros."""
        assert self.axes is not None
        axes = self.axes.astype(np.float64)
        return axes, -(self.offset / self._divisor + self.centre) @ axes

    def _shaped(self, block: Block) -> Block:
        """The steps that are not linear, in place. They leave zeros as they are."""
        if self.scaling == "tfidf":
            values = cells(block)
            np.copysign(np.log1p(np.abs(values)), values, out=values)
            values /= by_column(block, self.spread)
            values /= by_row(block, np.maximum(np.sqrt(row_sums(block, values**2)), _SHORTEST))
        return block

    def _reduced(self, block: Block) -> Iterator[np.ndarray]:
        if self.axes is None:
            yield from ((part - self.offset) / self._divisor - self.centre for part in dense_parts(block))
            return
        axes, origin = self._projection
        if sparse.issparse(block):
            values = block.data / self._divisor[block.indices]
            reduced = sparse.csr_array((values, block.indices, block.indptr), block.shape) @ axes + origin
        else:
            reduced = ((block - self.offset) / self._divisor - self.centre) @ axes
        if self.scaling == "tfidf":
            # How much of a document the axes keep says little about its topic; an empty one has no topic.
            lengths = np.maximum(np.linalg.norm(reduced, axis=1), _SHORTEST)
            reduced *= ((row_sums(block, cells(block) != 0) > 0) / lengths)[:, None]
        yield reduced
