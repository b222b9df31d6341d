"""Chooses a view's scaling from its values, whether they are stored densely or sparsely."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.errors import DataError, option
from .blocks import Block, cells, column_sums, row_sums
from .odd import seem_filled_with_zeros, varies_by_rounding
from .sample import Sample, sample_of
from .scalings import SCALINGS, heavy_tail_units, trend, two_valued
from .totals import are_totals_data

_WIDE = 50  # a view with this many columns is taken to list items of one kind, such as genes or words
_WIDEST_PANEL = 500  # the most columns of a targeted assay, such as an antibody panel
_FEWEST_PEAKS = 10_000
_SPARSE = 0.1  # a share of non-zero cells
_WIDEST_RANGE_IN_COMMON_UNITS = 10  # as a multiple of a typical column's range
_GENOMIC_RANGE = re.compile(r"(chr)?\w+[:_-]\d{3,}[_-]\d{3,}", re.IGNORECASE)


def chosen_scalings(data: Views, scaling: str | Sequence[str]) -> list[str]:
    """One name for each view, with every "auto" replaced by what suits that view."""
    names = [scaling] * data.n_views if isinstance(scaling, str) else scaling
    if len(names) != data.n_views or not all(name in ("auto", *SCALINGS) for name in names):
        raise ValueError(
            f"scaling must be 'auto' or one of {', '.join(map(repr, SCALINGS))}, or a list of those "
            f"with one for each of the {data.n_views} views, not {scaling!r}."
        )
    found = [_chosen(data, v) if name == "auto" else name for v, name in enumerate(names)]
    # Beside a genome-wide assay, a narrow view of counts is antibodies. Elsewhere its row totals may matter.
    sequenced = any(
        name in ("counts", "lognorm", "peaks") and width > _WIDEST_PANEL
        for name, width in zip(found, data.widths, strict=True)
    )
    return [_of_a_panel(data, v, sequenced) if name == "panel" else name for v, name in enumerate(found)]


def _chosen(data: Views, view: int) -> str:
    sample = sample_of(data, view)
    name = _suitable(sample, data.column_names[view])
    if name in ("counts", "tfidf") and _has_telling_totals(data, view, sample):
        name = "amounts"
    is_sequenced = name in ("counts", "lognorm")
    if data.n_views > 1 and seem_filled_with_zeros(sample.rows, is_sequenced=is_sequenced):
        raise DataError(
            f"In view '{data.view_names[view]}', many rows hold nothing but zeros, far from all other rows, "
            "and they would become a cluster. If those samples lack the view, make their rows NaN or empty. "
            f"If the zeros were measured, say so by naming the view's {option('scaling')}, which would be "
            f"{'mixed' if name == 'panel' else name!r}."
        )
    return name


def _of_a_panel(data: Views, view: int, sequenced: bool) -> str:
    if sequenced:
        return "antibodies"
    if data.widths[view] < _WIDE:
        return "mixed"
    return "amounts" if _has_telling_totals(data, view, sample_of(data, view)) else "counts"


def _has_telling_totals(data: Views, view: int, sample: Sample) -> bool:
    is_single_cell = data.view_names[view] in data._modalities
    return not is_single_cell and are_totals_data(sample.rows)


def _suitable(sample: Sample, column_names: list[str] | None) -> str:
    rows, values = sample.rows, cells(sample.rows)
    if not values.any():
        return "view"
    if _is_table_with_flags(rows) or (sample.sources is not None and np.ptp(sample.sources) > 0):
        return "mixed"
    if values.min() >= 0 and (name := _kind_of_amounts(sample, column_names)):
        return name
    if sparse.issparse(rows):
        return "view"
    rows = rows[:, (np.ptp(rows, axis=0) > 0) & ~varies_by_rounding(rows)]
    if not rows.size:
        return "view"
    if _are_components(rows):
        return "reduced"
    if _share_a_ceiling(rows):
        return "view"
    # Among very many columns of one unit, plenty hardly vary, and a few hold only 0 and 1 by chance.
    ranges, usual = np.ptp(rows, axis=0), 0.25 if rows.shape[1] <= _WIDEST_PANEL else 0.5
    mixed_units = ranges.max() > _WIDEST_RANGE_IN_COMMON_UNITS * np.quantile(ranges, usual, method="lower")
    is_mixed = mixed_units or two_valued(rows).mean() > 1 / _WIDE or np.mean(heavy_tail_units(rows) > 0) > 0.5
    return "mixed" if is_mixed else "view"


def _kind_of_amounts(sample: Sample, column_names: list[str] | None) -> str | None:
    """The scaling for non-negative values, if one suits. "panel" stands for a few dense columns of counts."""
    rows, values = sample.rows, cells(sample.rows)
    n, width = rows.shape
    positive, means = values[values > 0], column_sums(rows, values) / n
    density, whole_numbers = len(positive) / (n * width), (positive == positive.round()).all()
    if column_names and all(map(_GENOMIC_RANGE.fullmatch, column_names[:100])) and density < 0.5:
        return "peaks"
    # A few genes or words take much of the total. No ATAC peak can, since a cell has only two copies of each.
    if (
        width >= _FEWEST_PEAKS
        and density < _SPARSE
        and np.sort(means)[-width // 100 :].sum() < 0.2 * means.sum()
    ):
        return "peaks"
    if (positive == 1).all():
        return "tfidf" if density < _SPARSE and width >= _WIDE else "binary"
    # Abundant genes have many counts in the average cell, which no word but a stop word has in a document.
    abundant = means.max() > 3 * np.quantile(positive, 0.1)
    long_tail = positive.max() > 20 * np.median(positive) and not _share_a_ceiling(rows)
    if whole_numbers and density > 0.5 and 5 <= width <= _WIDEST_PANEL:
        if np.median(_skewness(rows)) > 1 and not _share_a_ceiling(rows):
            return "panel"
    elif long_tail and abundant and width >= (_WIDE if whole_numbers else _WIDEST_PANEL):
        return "counts"
    totals = row_sums(rows, values)[sample.whole]
    totals = totals[totals > 0]
    like_text = density < _SPARSE and width >= _WIDE // 2
    if not like_text and width > 2 and len(totals) > 2 and _is_one_total(totals, means):
        return "proportions"
    if (
        not whole_numbers
        and width > 2 * _WIDE
        and density < 0.5
        and 2 < positive.max() < 20
        and not long_tail
    ):
        return "lognorm"
    return "tfidf" if like_text else None


def _is_table_with_flags(rows: Block) -> bool:
    """Whether the view is mostly 0/1 columns, which make it sparse, beside a few dense measurements."""
    filled, flags = column_sums(rows, cells(rows) != 0), two_valued(rows)
    return bool(0.5 < flags[filled > 0].mean() < 1 and np.median(filled[~flags]) > 0.5 * rows.shape[0])


def _is_one_total(totals: np.ndarray, means: np.ndarray) -> bool:
    """Whether the rows all have the same total, as compositional data does.

    Large offsets also give nearly equal totals, so only a customary total such as 1 or 100 may be inexact.
    """
    middle = np.median(totals)
    usual = np.isclose(middle, [1, 100, len(means), 1e3, 1e4, 1e6], rtol=0.005).any()
    return bool(np.quantile(np.abs(totals / middle - 1), 0.9) < (0.015 if usual else 1e-12))


def _share_a_ceiling(rows: Block) -> bool:
    """Whether most columns reach the same maximum, as pixels, ratings and percentages do."""
    tops = rows.max(axis=0).toarray() if sparse.issparse(rows) else rows.max(axis=0)
    return bool(cells(rows).min() >= 0 and np.median(tops[tops > 0]) >= 0.9 * tops.max())


def _skewness(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    squares = centred * centred
    return (squares * centred).mean(axis=0) / np.maximum(squares.mean(axis=0) ** 1.5, 1e-300)


def _are_components(rows: np.ndarray) -> bool:
    """Whether the columns look like principal components: centred, uncorrelated, and of falling variance.

    Standardised components have equal variances, so they must instead grow more Gaussian from first to last.
    """
    n, width = rows.shape
    deviations = rows.std(axis=0)
    if not 8 <= width <= 1024 or np.median(np.abs(rows.mean(axis=0)) / deviations) > 0.25:
        return False
    scores, chance = (rows - rows.mean(axis=0)) / deviations, 3 / width**0.5
    squares = scores * scores
    oddness = np.abs(_skewness(scores)) + np.abs((squares * squares).mean(axis=0) - 3)
    standardised = np.quantile(deviations, 0.9) < 1.5 * np.quantile(deviations, 0.1)
    if trend(deviations) > -0.75 and not (standardised and trend(oddness) < -max(0.5, chance)):
        return False
    correlations = (scores.T @ scores / n)[np.triu_indices(width, 1)]
    return bool(np.mean(correlations**2) < 0.01 + 2 / n)
