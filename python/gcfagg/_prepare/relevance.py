"""Weights for flags, categories and ratings, from their mutual information with the other columns.

Such a column splits the samples cleanly whether or not it means anything, so it counts only as far as some
other column agrees with it. Measurements keep their weight, because their gaps are evidence in themselves.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from .._data import Views
from .sample import sample_of
from .scalings import column_sources
from .tensors import as_rows

WEIGHED_SCALINGS = ("mixed", "binary", "view")
WIDEST_WEIGHED = 256

_SMALLEST_STEP = 0.25  # between a discrete column's values, in standard deviations
_BINS, _MOST_LEVELS = 5, 16
_LEADING_COMPONENTS = 8
_MOST_PARTNERS, _COLUMNS_AT_ONCE = 256, 32
_FALSE_ALARMS = 0.01  # the significance level of the G-tests
_POOLED_DEVIATIONS = 4  # the threshold of the pooled test, in standard deviations
_FULL_WEIGHT_QUANTILE = 0.75


class _Dependence(NamedTuple):
    """How strongly each column depends on the others."""

    information: np.ndarray  # the largest mutual information with another column, corrected for bias
    p_value: np.ndarray  # of the best G-test, with Bonferroni's correction
    excess: np.ndarray  # the sum of Pearson's chi-squared statistics, minus its expectation
    freedom: np.ndarray  # the sum of their degrees of freedom


def column_weights(
    data: Views, rows: np.ndarray, views: Sequence[int], components: Mapping[int, np.ndarray]
) -> list[np.ndarray]:
    """A weight from 0 to 1 for each feature of the given `views`, judged on `rows`.

    `components` holds those rows of the other views, prepared.
    """
    is_discrete: list[bool] = []
    places = []
    for view in views:
        sources, columns = _columns(data, view, rows)
        places.append(len(is_discrete) + sources)
        is_discrete += [features.shape[1] > 1 or _is_discrete(features[:, 0]) for features in columns]
    if not any(is_discrete):
        return [np.ones(len(own)) for own in places]
    every_column = (features for view in views for features in _columns(data, view, rows)[1])
    codes = [
        _levels(features) if discrete else _bins(features[:, 0])
        for features, discrete in zip(every_column, is_discrete, strict=True)
    ]
    for view, prepared in components.items():
        leading = np.where(data.present[rows, view, None], prepared[:, :_LEADING_COMPONENTS], np.nan)
        codes += map(_bins, leading.T)
    may_restate = np.pad(is_discrete, (0, len(codes) - len(is_discrete)))
    found = _dependences(codes, may_restate)
    if (found.p_value >= _FALSE_ALARMS / len(codes)).all():  # restating columns are then the only evidence
        found = _dependences(codes, np.zeros_like(may_restate))
    is_doubtful = found.p_value >= _FALSE_ALARMS
    # Many columns can share a signal that is too faint to show in any pair of them.
    pooled = np.flatnonzero(is_doubtful[: len(is_discrete)] & is_discrete)
    if found.excess[pooled].sum() > _POOLED_DEVIATIONS * np.sqrt(4 * found.freedom[pooled].sum()):
        is_doubtful[pooled] = False
    agreement = np.where(is_doubtful, 0, found.information)[: len(is_discrete)]
    full = np.quantile(agreement[agreement > 0], _FULL_WEIGHT_QUANTILE) if agreement.any() else 1
    weights = np.where(is_discrete, (agreement / full).clip(max=1), 1)
    return [weights[own] for own in places]


def _columns(data: Views, view: int, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The column that each feature was made from, and each column's features on those rows.

    Missing-value codes and outliers are NaN, since one of them would make a flag look like a measurement.
    """
    values = data._rows(view, rows, dtype=np.float64)
    values[~data.present[rows, view]] = np.nan
    sample_of(data, view).limits.tame(as_rows(values), "drop")
    sources = column_sources(data, view, np.nan_to_num(values))
    return sources, [values[:, sources == source] for source in range(sources.max() + 1)]


def _is_discrete(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    distinct = np.unique(known)
    if len(distinct) < 2:
        return True
    return bool(2 * len(distinct) <= len(known) and np.diff(distinct).min() > _SMALLEST_STEP * known.std())


def _bins(column: np.ndarray) -> np.ndarray:
    """Each row's quantile bin, or -1 where it has no value."""
    known, codes = ~np.isnan(column), np.full(len(column), -1, np.int8)
    if known.any():
        borders = np.quantile(column[known], np.arange(1, _BINS) / _BINS)
        codes[known] = np.searchsorted(borders, column[known])
    return codes


def _levels(features: np.ndarray) -> np.ndarray:
    """Each row's level of a discrete column, or -1 where it has no value. The rarest levels are pooled."""
    known, codes = ~np.isnan(features).any(axis=1), np.full(len(features), -1, np.int8)
    values = features[known, 0] if features.shape[1] == 1 else _first_set(features[known])
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    codes[known] = np.argsort(np.argsort(-counts, kind="stable"))[levels].clip(max=_MOST_LEVELS - 1)
    return codes


def _first_set(flags: np.ndarray) -> np.ndarray:
    return np.column_stack([flags != 0, np.ones(len(flags), bool)]).argmax(axis=1)


def _dependences(codes: list[np.ndarray], may_restate: np.ndarray) -> _Dependence:
    return _Dependence(*np.array(list(map(_dependence, _contingency_tables(codes, may_restate)))).T)


def _dependence(tables: np.ndarray) -> tuple[float, float, float, float]:
    """One column's fields of `_Dependence`, from its contingency tables with the other columns."""
    rows, columns, totals = tables.sum(axis=2), tables.sum(axis=1), tables.sum(axis=(1, 2)).clip(min=2)
    freedom = (np.count_nonzero(rows, axis=1) - 1).clip(min=0) * (np.count_nonzero(columns, axis=1) - 1)
    expected = rows[:, :, None] * columns[:, None] / totals[:, None, None]
    ratios = tables / np.where(expected > 0, expected, 1)
    g_statistic = 2 * xlogy(tables, ratios).sum(axis=(1, 2))
    pearson = ((tables - expected) * ratios).sum(axis=(1, 2))
    return (
        ((g_statistic - freedom) / (2 * totals)).max(initial=0),
        chdtrc(freedom, g_statistic)[freedom > 0].min(initial=1) * max(len(tables), 1),
        (pearson - freedom * totals / (totals - 1)).sum(),
        freedom.sum(),
    )


def _contingency_tables(codes: list[np.ndarray], may_restate: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each column's contingency tables with the others: [other columns, its levels, their levels].

    A table counts the rows where both columns have a value. A column that only restates another, as a
    country follows from its city, is no evidence for it. Their table is left out if `may_restate` marks both.
    """
    partners = np.unique(np.linspace(0, len(codes) - 1, _MOST_PARTNERS).round().astype(int))
    side = max(1, *(int(own.max()) + 1 for own in codes))
    their_levels, theirs = _one_hot([codes[j] for j in partners], side)
    for start in range(0, len(codes), _COLUMNS_AT_ONCE):
        own_levels, own = _one_hot(codes[start : start + _COLUMNS_AT_ONCE], side)
        counts = np.zeros((len(own_levels), len(their_levels)))
        counts[np.ix_(own_levels, their_levels)] = own @ theirs.T
        for column, tables in enumerate(counts.reshape(-1, side, len(partners), side), start):
            tables = tables.transpose(1, 0, 2)
            restates = may_restate[column] & may_restate[partners] & _are_nested(tables)
            yield tables[(partners != column) & ~restates]


def _are_nested(tables: np.ndarray) -> np.ndarray:
    """For each table, whether one column is a function of the other. The pooled level may mix any values."""
    occurs = tables[:, : _MOST_LEVELS - 1, : _MOST_LEVELS - 1] > 0
    return (occurs.sum(axis=1) <= 1).all(axis=1) | (occurs.sum(axis=2) <= 1).all(axis=1)


def _one_hot(codes: list[np.ndarray], side: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of each column's `side` levels are in use, and a row of indicators for each that is."""
    is_used = np.array([np.arange(side) <= own.max() for own in codes])
    columns, levels = np.nonzero(is_used)
    return is_used.ravel(), (np.array(codes)[columns] == levels.astype(np.int8)[:, None]).astype(np.float32)
