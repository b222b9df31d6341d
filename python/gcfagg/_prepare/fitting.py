"""Fits a view's preparation, on the samples that have the view."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data import Views
from .._seeds import bounded_sample, generator
from .batch_fitting import fit_shifts
from .batches import BatchCorrection, check_batches
from .blocks import Block, blocks, cells, repeatable, row_sums
from .columns import Columns, column_statistics
from .components import Centred, principal_axes
from .holes import Filling
from .odd import Limits, unexpectedly_empty, varies_by_rounding, warn_of_odd_rows
from .relevance import WIDEST_WEIGHED
from .sample import Sample, sample_of
from .scalings import BY_RARITY, BY_ROW_TOTAL, fitted_unit, offset_and_spread, traits
from .tensors import HOST, as_rows, as_tensor
from .transform import Transform
from .view import ViewPreparation

FITTED_SAMPLES = 10_000  # enough to include about ten members of a class of 0.1%
_MOST_NOISY_COMPONENTS = 40
_BATCH_CELLS = 2**23
_FILLING_SAMPLES, _FILLING_CELLS = 2000, 2**20
_FOLLOWS_DEPTH = 0.75  # the correlation with sequencing depth above which a component is dropped
_FEWEST_COLUMNS_DRAWN_IN = 8  # narrower views get no soft L2 normalisation
_RADIUS, _NOISY_RADIUS, _FAR_LENGTH = 1.0, 0.25, 1.25  # as multiples of the median row's length


def fit_view(
    data: Views,
    view: int,
    scaling: str,
    most_columns: int | None,
    seed: int,
    weights: np.ndarray | None = None,
) -> ViewPreparation:
    """Fits one view's scaling and PCA. Each column's variance is multiplied by its entry of `weights`."""
    rows, width = np.flatnonzero(data.present[:, view]), data.widths[view]
    chosen = rows[bounded_sample(len(rows), FITTED_SAMPLES, seed, "preprocessing")]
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
        fitted.limits, fitted.unit = (
            np.array([limit.numpy() for limit in sample.limits]),
            fitted_unit(scaling, sample.rows),
        )
        fitted.compresses = np.array(True)
        # In a wide sparse view, imputation would give little more than the column's mean.
        fitted.wants_filling = bool(data._nan_cells[view] or sample.has_codes) and not sparse.issparse(
            sample.rows
        )
    rescales = not traits(scaling).linear and scaling not in BY_RARITY
    if most_columns is None and not rescales:
        return fitted

    read = repeatable(lambda: _shaped(fitted, copies()))
    unchanged = traits(scaling).linear and len(chosen) == len(rows) and not data._nan_cells[view]
    columns = raw if unchanged else column_statistics(read(), width)
    if rescales:
        fitted.offset, fitted.spread = _scale(scaling, columns, sample, steady)
    if weights is not None:
        with np.errstate(divide="ignore"):
            fitted.spread = fitted.spread / np.sqrt(weights)
    if most_columns is None:
        return fitted
    _reduce(fitted, read, columns, most_columns, generator(seed, "axes", view))
    return _with_radius_and_gain(fitted, _reduced(fitted, read()))


def refined(
    views: Sequence[ViewPreparation], data: Views, most_columns: int | None, seed: int
) -> list[ViewPreparation]:
    """Fits the steps for which each view needs the others: imputation of cells, and batch correction."""
    if most_columns is not None:
        views = [_with_filling(views, data, v, most_columns, seed) for v in range(len(views))]
    if data.batch is None:
        return list(views)
    return _without_batch_effects(views, data, data.batch, seed, rescale=most_columns is not None)


def _with_filling(
    views: Sequence[ViewPreparation], data: Views, view: int, most_columns: int, seed: int
) -> ViewPreparation:
    fitted = views[view]
    if not fitted.wants_filling:
        # The training rows have no empty cells to fill, but a table's new rows may.
        is_table = fitted.scaling != "none" and data.widths[view] <= WIDEST_WEIGHED
        return replace(fitted, filling=_filling(views, data, view, [], seed)) if is_table else fitted
    helpers = [v for v in range(len(views)) if v != view]
    if (filling := _filling(views, data, view, helpers, seed)) is None:
        return fitted
    fitted, rows = replace(fitted, filling=filling), np.flatnonzero(data.present[:, view])
    chosen = rows[bounded_sample(len(rows), FITTED_SAMPLES, seed, "preprocessing")]
    read = repeatable(lambda: _shaped(fitted, blocks(data, view, chosen)))
    columns = column_statistics(read(), data.widths[view])
    _reduce(fitted, read, columns, most_columns, generator(seed, "axes", view))
    return _with_radius_and_gain(fitted, _reduced(fitted, read()))


def _without_batch_effects(
    views: Sequence[ViewPreparation], data: Views, batch: np.ndarray, seed: int, *, rescale: bool
) -> list[ViewPreparation]:
    check_batches(batch)
    count = min(FITTED_SAMPLES, max(_BATCH_CELLS // max(view.width for view in views), 2))
    chosen = bounded_sample(len(data), count, seed, "batches")
    present, batch, points = data.present[chosen], batch[chosen], []
    for v, view in enumerate(views):
        shaped = _shaped(view, blocks(data, v, chosen[present[:, v]]))
        points.append(np.concatenate([np.empty((0, view.width)), *_reduced(view, shaped)]))
    result = []
    for v, shifts in enumerate(fit_shifts(points, present, batch, generator(seed, "batches"))):
        view = replace(views[v], batches=shifts)
        if shifts is not None and rescale:
            corrected = BatchCorrection(shifts, HOST)(as_tensor(points[v]), batch[present[:, v]])
            view = _with_radius_and_gain(view, [corrected.numpy()])
        result.append(view)
    return result


def _filling(
    views: Sequence[ViewPreparation], data: Views, view: int, helpers: list[int], seed: int
) -> Filling | None:
    rows = np.flatnonzero(data.present[:, view])
    count = min(_FILLING_SAMPLES, max(_FILLING_CELLS // data.widths[view], 1))
    rows = rows[bounded_sample(len(rows), count, seed, "filling")]
    others = [_prepared_with_holes(views[v], data, v, rows) for v in helpers]
    own = _with_holes(views[view], data, view, rows)
    return Filling.fit(own, views[view].divisor, others, generator(seed, "filling", view))


def _prepared_with_holes(fitted: ViewPreparation, data: Views, view: int, rows: np.ndarray) -> np.ndarray:
    """The prepared `rows` of a view that helps to impute another, with NaN where it has no value."""
    prepared, present = Transform(fitted)(data, view, rows).numpy(), data.present[rows, view]
    prepared[~present] = np.nan
    if fitted.axes is None and present.any():
        holes = np.isnan(_with_holes(fitted, data, view, rows[present]))
        prepared[present] = np.where(holes, np.nan, prepared[present])
    return prepared


def _with_holes(fitted: ViewPreparation, data: Views, view: int, rows: np.ndarray) -> np.ndarray:
    transform = Transform(fitted)
    dense = (part for block in blocks(data, view, rows) for part in as_rows(block).dense_parts())
    shaped = (each for part in dense for each in transform.shaped_with_holes(part, "drop"))
    return np.concatenate(
        [
            part.block() if holes is None else np.where(holes.numpy(), np.nan, part.block())
            for part, holes in shaped
        ]
    )


def _shaped(fitted: ViewPreparation, source: Iterable[Block]) -> Iterator[Block]:
    """The blocks after the scaling's nonlinear steps, with outliers treated as empty cells."""
    transform = Transform(fitted)
    return (part.block() for block in source for part in transform.shaped(as_rows(block), "drop"))


def _reduced(fitted: ViewPreparation, shaped: Iterable[Block]) -> Iterator[np.ndarray]:
    transform = Transform(fitted)
    return (part.numpy() for block in shaped for part in transform.reduced(as_rows(block.copy())))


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
    """Yields the blocks with NaN for missing-value codes and outliers, then warns of odd rows."""
    rows, start = np.flatnonzero(data.present[:, view]), 0
    filled, codes, wild = np.zeros((3, len(rows)), np.int32)
    for block in source:
        own = slice(start, start + block.shape[0])
        filled[own] = row_sums(block, cells(block) != 0)
        for found, places in zip((codes, wild), limits.tame(as_rows(block), "drop"), strict=True):
            found[own][places.numpy()] = 1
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
    """Fits the soft L2 normalisation, and the gain that gives a mean variance of 1 per column.

    Rows are normalised because the length of a wide row is mostly set by noise. A long row stays further out,
    or a small, distant group would land among the others.
    """
    lengths = np.concatenate([np.linalg.norm(part, axis=1) for part in reduced])
    if not lengths.any():
        return replace(fitted, gain=np.zeros(()))
    if fitted.width >= _FEWEST_COLUMNS_DRAWN_IN and fitted.scaling not in ("none", *BY_RARITY):
        median = np.median(lengths[lengths > 0])
        fitted.radius = np.array(median * (_NOISY_RADIUS if traits(fitted.scaling).noisy else _RADIUS))
        fitted.far_length = np.array(median * _FAR_LENGTH)
        lengths = lengths * Transform(fitted).shrinkage(as_tensor(lengths)).numpy()
    return replace(fitted, gain=np.array(np.sqrt(fitted.width / np.mean(lengths**2))))
