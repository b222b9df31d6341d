"""Fitting a view's preparation, on the samples that have the view."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from .._data import Views
from .._seeds import bounded_sample, generator
from .batches import BatchShifts
from .blocks import Block, blocks, cells, repeatable, row_sums
from .columns import Columns, column_statistics
from .components import Centred, principal_axes
from .odd import Limits, unexpectedly_empty, varies_by_rounding, warn_of_odd_rows
from .sample import Sample, sample_of
from .scalings import BY_RARITY, BY_ROW_TOTAL, fitted_unit, offset_and_spread, traits
from .view import ViewPreparation

_FITTED_SAMPLES = 10_000
_MOST_NOISY_COMPONENTS = 40
_BATCH_CELLS = 2**23
_FOLLOWS_DEPTH = 0.75  # a correlation
_FEWEST_COLUMNS_DRAWN_IN = 8
_RADIUS, _NOISY_RADIUS = 1.0, 0.25  # as shares of the median row's length


def fit_view(
    data: Views,
    view: int,
    scaling: str,
    most_columns: int | None,
    seed: int,
    weights: np.ndarray | None = None,
) -> ViewPreparation:
    """Each column's variance is multiplied by its entry of `weights`."""
    rows, width = np.flatnonzero(data.present[:, view]), data.widths[view]
    chosen = rows[bounded_sample(len(rows), _FITTED_SAMPLES, seed, "preprocessing")]
    stored = repeatable(lambda: blocks(data, view, chosen))

    def copies() -> Iterator[Block]:
        return (block.copy() for block in stored())

    everything = copies() if len(chosen) == len(rows) else blocks(data, view, rows)
    if scaling == "none":
        raw = column_statistics(everything, width)
        fitted = ViewPreparation(
            scaling, raw.mean, np.zeros(width), np.ones(width), np.zeros(width), np.ones(())
        )
    else:
        sample = sample_of(data, view)
        raw = column_statistics(_believed(everything, data, view, sample.limits, scaling), width)
        steady = varies_by_rounding(sample.rows)
        offset, spread = _scale(scaling, raw, sample, steady)
        fitted = ViewPreparation(scaling, raw.mean, offset, spread, np.zeros(width), np.ones(()))
        fitted.limits, fitted.unit = np.array(sample.limits), fitted_unit(scaling, sample.rows)
    rescales = not traits(scaling).linear and scaling not in BY_RARITY
    if most_columns is None and not rescales and data.batch is None:
        return fitted

    read = repeatable(lambda: fitted.shaped(copies(), "drop"))
    unchanged = traits(scaling).linear and len(chosen) == len(rows) and not data._nan_cells[view]
    columns = raw if unchanged else column_statistics(read(), width)
    if rescales:
        fitted.offset, fitted.spread = _scale(scaling, columns, sample, steady)
    if weights is not None:
        with np.errstate(divide="ignore"):
            fitted.spread = fitted.spread / np.sqrt(weights)
    if most_columns is not None:
        _reduce(fitted, read, columns, most_columns, generator(seed, "axes", view))
    reduced: Iterable[np.ndarray] = fitted.reduced(read())
    if data.batch is not None:
        kept = bounded_sample(len(chosen), max(_BATCH_CELLS // fitted.width, 2), seed, "batches")
        points = np.concatenate(list(fitted.reduced(fitted.shaped(blocks(data, view, chosen[kept]), "drop"))))
        batch = data.batch[chosen[kept]]
        fitted.batches = BatchShifts.fit(points, batch, generator(seed, "batches", view))
        reduced = reduced if fitted.batches is None else [fitted.batches.removed(points, batch)]
    return fitted if most_columns is None else _with_radius_and_gain(fitted, reduced)


def _reduce(
    fitted: ViewPreparation,
    read: Callable[[], Iterable[Block]],
    columns: Columns,
    most_columns: int,
    rng: np.random.Generator,
) -> None:
    scaling, width = fitted.scaling, len(fitted.spread)
    fitted.centre = (columns.mean - fitted.offset) / fitted.divisor
    count = min(most_columns, _MOST_NOISY_COMPONENTS) if traits(scaling).noisy else most_columns
    if count < width:
        matrix = Centred(read, columns, fitted.divisor)
        fitted.axes = principal_axes(matrix, count, rng)
        if scaling == "peaks":
            fitted.axes[:, _follow_depth(matrix.times(fitted.axes), read)] = 0


def _believed(
    source: Iterable[Block], data: Views, view: int, limits: Limits, scaling: str
) -> Iterator[Block]:
    """The blocks with NaN in their odd cells. At the end, it warns of those rows and of empty ones."""
    rows, start = np.flatnonzero(data.present[:, view]), 0
    filled, codes, wild = np.zeros((3, len(rows)), np.int32)
    for block in source:
        own = slice(start, start + block.shape[0])
        filled[own] = row_sums(block, cells(block) != 0)
        for found, places in zip((codes, wild), limits.tame(block, "drop"), strict=True):
            found[own][places] = 1
        start += block.shape[0]
        yield block
    wild *= scaling not in BY_ROW_TOTAL  # long tails are usual in counts
    empty = unexpectedly_empty(filled, data.widths[view])
    warn_of_odd_rows(data, view, rows[codes > 0], rows[wild > 0], rows[empty])


def _scale(
    scaling: str, columns: Columns, sample: Sample, steady: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return offset_and_spread(
        scaling, columns._replace(high=np.where(steady, columns.low, columns.high)), sample
    )


def _follow_depth(components: np.ndarray, read: Callable[[], Iterable[Block]]) -> np.ndarray:
    depth = np.log1p(np.concatenate([row_sums(block, cells(block) != 0) for block in read()]))
    depth -= depth.mean()
    return np.abs(depth @ components) > _FOLLOWS_DEPTH * np.linalg.norm(depth) * np.linalg.norm(
        components, axis=0
    )


def _with_radius_and_gain(fitted: ViewPreparation, reduced: Iterable[np.ndarray]) -> ViewPreparation:
    """In many columns, a row's direction says more than its length, which noise and outliers set."""
    lengths = np.concatenate([np.linalg.norm(part, axis=1) for part in reduced])
    if not lengths.any():
        return replace(fitted, gain=np.zeros(()))
    if fitted.width >= _FEWEST_COLUMNS_DRAWN_IN and fitted.scaling not in ("none", *BY_RARITY):
        share = _NOISY_RADIUS if traits(fitted.scaling).noisy else _RADIUS
        fitted.radius = np.array(share * np.median(lengths[lengths > 0]))
        lengths = fitted.drawn_in(lengths[:, None])
    return replace(fitted, gain=np.array(np.sqrt(fitted.width / np.mean(lengths**2))))
