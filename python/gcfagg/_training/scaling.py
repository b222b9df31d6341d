"""How a view's columns are scaled, and which way suits a view. Only the samples that have it count."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .._data import Views
from .blocks import dense_rows

SCALINGS = ("none", "view", "standard", "minmax", "tfidf")

_INSPECTED_SAMPLES = 4096
_DENSEST_COUNTS = 0.1
_WIDEST_RANGE_IN_COMMON_UNITS = 10  # as a multiple of the columns' lower quartile


class ColumnScaling(nn.Module):
    """Maps float64 rows to float64 rows."""

    offset: Tensor
    spread: Tensor

    def __init__(self, width: int, name: str) -> None:
        super().__init__()
        self.name = name
        self.register_buffer("offset", torch.zeros(width, dtype=torch.float64))
        self.register_buffer("spread", torch.ones(width, dtype=torch.float64))

    def fit(self, data: Views, view: int) -> None:
        if self.name == "none":
            return
        columns = _column_statistics(dense_rows(data, view, np.flatnonzero(data.present[:, view])))
        if self.name == "minmax":
            offset, spread = columns.low, columns.high - columns.low
        elif self.name == "standard":
            offset, spread = columns.mean, np.sqrt(columns.variance)
        elif self.name == "tfidf":
            offset = np.zeros_like(columns.mean)
            spread = 1 / np.log((columns.samples + 2) / (columns.nonzero + 1))
        else:
            offset, spread = columns.mean, np.full_like(columns.mean, np.sqrt(columns.variance.mean()))
        self.offset.copy_(torch.from_numpy(offset))
        # A column that never varied was never learned from, so what it holds in new samples is ignored.
        varies = (columns.high > columns.low) & (spread > 0)
        self.spread.copy_(torch.from_numpy(np.where(varies, spread, np.inf)))

    def forward(self, rows: Tensor) -> Tensor:
        if self.name == "tfidf":
            return F.normalize(rows.abs().log1p_().copysign_(rows).div_(self.spread), dim=1)
        return (rows - self.offset).div_(self.spread)


def chosen_scalings(data: Views, scaling: str | Sequence[str]) -> list[str]:
    """One name for each view, with every "auto" replaced by what suits that view."""
    names = [scaling] * data.n_views if isinstance(scaling, str) else scaling
    if len(names) != data.n_views or not all(name in ("auto", *SCALINGS) for name in names):
        raise ValueError(
            f"scaling must be 'auto' or one of {', '.join(map(repr, SCALINGS))}, or a list of those "
            f"with one for each of the {data.n_views} views, not {scaling!r}."
        )
    return [_suitable_scaling(data, v) if name == "auto" else name for v, name in enumerate(names)]


def _suitable_scaling(data: Views, view: int) -> str:
    rows = np.flatnonzero(data.present[:, view])
    blocks = dense_rows(data, view, rows[:: 1 + len(rows) // _INSPECTED_SAMPLES])
    columns = _column_statistics(blocks)
    ranges = (columns.high - columns.low)[columns.high > columns.low]
    if len(ranges) == 0:
        return "view"
    if not (columns.low < 0).any() and columns.nonzero.mean() < _DENSEST_COUNTS * columns.samples:
        return "tfidf"
    return "minmax" if ranges.max() > _WIDEST_RANGE_IN_COMMON_UNITS * np.quantile(ranges, 0.25) else "view"


class _Columns(NamedTuple):
    samples: int
    nonzero: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray  # these two pass over NaN cells, which are still there when a scaling is chosen
    high: np.ndarray


def _column_statistics(blocks: Iterator[np.ndarray]) -> _Columns:
    """One pass, with the blocks merged by Chan's formula."""
    count, nonzero, mean, squares = 0, np.zeros(1), np.zeros(1), np.zeros(1)
    low, high = np.full(1, np.inf), np.full(1, -np.inf)
    for block in blocks:
        shift, share = block.mean(axis=0) - mean, len(block) / (count + len(block))
        squares = squares + len(block) * block.var(axis=0) + count * share * shift**2
        mean = mean + share * shift
        count += len(block)
        nonzero = nonzero + np.count_nonzero(block, axis=0)
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    return _Columns(count, nonzero, mean, squares / count, low, high)
