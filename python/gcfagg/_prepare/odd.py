"""Outliers, codes for missing values such as -9999, and rows of zeros, which would distort a view's scale."""

import warnings
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._data import Views
from .._data.errors import listing
from .blocks import Block, cells, row_sums
from .tensors import Rows, as_tensor, signed_log

# How outliers are treated. "drop" makes them NaN. "compress" (by a logarithm) and "clip" begin at five ranges
# from the usual values. Only models of earlier releases clip.
WildCells = Literal["keep", "compress", "clip", "drop"]

_NINES = 10.0 ** np.arange(2, 11) - 1
_CODES = np.r_[_NINES[1:], -_NINES, -_NINES - 0.9, -_NINES - 0.99, -32768, 32767, 65535].astype(np.float32)
_HUGE_CODE = 1e20  # fill values of netCDF, GDAL and the like
_MOST_CODES = 0.125  # a positive code that fills a larger share of its column may be an ordinary value
_CODE_RANGES = 3  # a code lies this many ranges beyond the usual values
_WILD_RANGES = 5  # an outlier lies this many ranges beyond them
_MOST_WILD = 0.02  # the largest share of a column that can be outliers, at each end
_FEW_VALUES = 16
_FEWEST_SAMPLES = 20
_FEWEST_CELLS_OF_A_FULL_ROW = 5
_FAR_FROM_ZERO = 3  # standard deviations


class Limits(NamedTuple):
    """Each column's smallest and largest usual value, and the unit (`reach`) for distances beyond them.

    In a sparse view, each field is one number for all columns.
    """

    least: Tensor
    most: Tensor
    reach: Tensor

    def tame(self, block: Rows, wild_cells: WildCells) -> tuple[Tensor, Tensor]:
        """In place, makes codes for "missing" NaN, and treats outliers as `wild_cells` says.

        Returns the row of each code, and of each outlier.
        """
        # Nothing within these bounds is a code or an outlier, and most blocks hold nothing else.
        low, high = self.least - _CODE_RANGES * self.reach, self.most + _CODE_RANGES * self.reach
        low = torch.where(self.least >= 0, low.clamp(min=0), low)
        if block.is_within(low, high):
            none = block.values.new_zeros(0, dtype=torch.long)
            return none, none
        is_outside = (block.values < block.by_column(low)) | (block.values > block.by_column(high))
        values, places = block.values.view(-1), is_outside.view(-1).nonzero()[:, 0]
        found, (rows, columns) = values[places], block.locate(places)
        least, most, reach = self._of(columns)
        codes = self.are_codes(found, columns)
        clipped = found.clamp(least - _WILD_RANGES * reach, most + _WILD_RANGES * reach)
        wild = ~codes & (found != clipped)
        if wild_cells == "clip":
            found = clipped
        elif wild_cells == "compress":
            found = torch.where(wild, clipped + reach * signed_log((found - clipped) / reach), found)
        elif wild_cells == "drop":
            found = found.masked_fill(wild, torch.nan)
        values[places] = found.masked_fill(codes, torch.nan)
        return rows[codes], rows[wild]

    def are_codes(self, values: Tensor, columns: Tensor) -> Tensor:
        """Which of `values` are missing-value codes. `columns` gives each value's column."""
        least, most, reach = self._of(columns)
        is_far = torch.maximum(least - values, values - most) > _CODE_RANGES * reach
        return _looks_like_code(values) & (is_far | ((values < 0) & (least >= 0)))

    def _of(self, columns: Tensor) -> list[Tensor]:
        return [limit[columns] if limit.ndim else limit for limit in self]


def usual_limits(sample: Block) -> Limits:
    if sparse.issparse(sample):
        least, most, _ = _usual_range(np.r_[sample.data, 0][:, None])
        least, most = np.minimum(least[0], 0), np.max([most[0], 0, *_common_nines(sample)])
        return Limits(*map(as_tensor, (least, most, np.array(most - least or np.inf))))
    least, most, varied = _usual_range(sample)
    most = np.maximum(most, _common_nines(sample))
    ranges = most - least
    # A column that is mostly one value says little about how large its others may be.
    reach = np.where(varied, ranges, ranges.max() or np.inf)
    return Limits(*map(as_tensor, (least, most, reach if len(sample) >= _FEWEST_SAMPLES else reach + np.inf)))


def varies_by_rounding(sample: Block) -> np.ndarray:
    """Which columns are constant but for rounding errors, from arithmetic or from a narrower float type."""
    found = np.zeros(sample.shape[1], bool)
    if sparse.issparse(sample):
        low, high = (ends.toarray().ravel() for ends in (sample.min(axis=0), sample.max(axis=0)))
    else:
        low, high = sample.min(axis=0), sample.max(axis=0)
    sizes, ranges = np.maximum(-low, high), high - low
    for j in np.flatnonzero((ranges > 0) & ((ranges < 5e-7 * sizes) | (sizes < 1e-14 * sizes.max()))):
        values = np.unique(sample[:, [j]].toarray() if sparse.issparse(sample) else sample[:, j])
        few = len(values) <= min(_FEW_VALUES, sample.shape[0] / 2) and (values != values.round()).any()
        found[j] = few or ranges[j] < 1e-14 * sizes[j]
    return found


def warn_of_odd_rows(data: Views, view: int, codes: np.ndarray, wild: np.ndarray, empty: np.ndarray) -> None:
    problems = [
        (
            codes,
            "a code for a missing value, such as -9999",
            "Those cells were filled like empty ones.",
        ),
        (
            wild,
            "a value far beyond all others in its column",
            "Those cells were kept from setting the scale.",
        ),
        (
            empty,
            "nothing but zeros",
            "They count as data. If they lack this view, make them NaN or empty.",
        ),
    ]
    for rows, what, outcome in problems:
        if len(rows):
            ids = data.sample_ids[rows].tolist()
            which = listing(map(repr, ids)) + ("" if data._has_sample_ids else ", counting from 0")
            subject = "1 row holds" if len(ids) == 1 else f"{len(ids):,} rows hold"
            warnings.warn(
                f"In view '{data.view_names[view]}', {subject} {what} ({which}). {outcome}", stacklevel=2
            )


def unexpectedly_empty(filled_cells: np.ndarray, width: int) -> np.ndarray:
    """Which rows are all zero, in a view where nearly all other rows have several non-zero cells."""
    others = filled_cells[filled_cells > 0]
    full = len(others) and np.quantile(others, 0.02) >= min(max(width, 2), _FEWEST_CELLS_OF_A_FULL_ROW)
    return (filled_cells == 0) & bool(full)


def seem_filled_with_zeros(sample: Block, *, is_sequenced: bool) -> bool:
    """Whether more than a few rows are all zero, in a view where that is no likely measurement.

    A zero row is plausible if the columns are few or reach down to zero, as when a customer bought nothing.
    """
    empty = unexpectedly_empty(row_sums(sample, cells(sample) != 0), sample.shape[1])
    if empty.mean() <= _MOST_WILD:
        return False
    if is_sequenced or cells(sample).min() < 0:
        return True
    if sparse.issparse(sample) or sample.shape[1] < _FEWEST_CELLS_OF_A_FULL_ROW:
        return False
    others = sample[~empty]
    return bool(np.mean(others.mean(axis=0) > _FAR_FROM_ZERO * others.std(axis=0)) > 0.5)


def _common_nines(sample: Block) -> np.ndarray:
    """Each column's largest value that looks like a code but is too common for one, or -inf.

    A price of 999 fills much of its own column. A code that is as common turns up in most of the others too.
    """
    values, (n, width) = cells(sample), sample.shape
    is_nines = _looks_like_code(as_tensor(values)).numpy() & (values > 0) & (values < _HUGE_CODE)
    columns = sample.indices[is_nines] if sparse.issparse(sample) else np.nonzero(is_nines)[1]
    counts, largest = np.bincount(columns, minlength=width), np.full(width, -np.inf)
    if np.count_nonzero(counts) > max(2, width / 2):
        return largest
    pairs, repeats = np.unique(np.c_[columns, values[is_nines]], axis=0, return_counts=True)
    common = pairs[repeats > max(_MOST_CODES * n, 1)]
    np.maximum.at(largest, common[:, 0].astype(int), common[:, 1])
    return largest


def _looks_like_code(values: Tensor) -> Tensor:
    sizes = values.abs()
    found = sizes >= _HUGE_CODE
    large = (sizes >= _NINES[0]) & ~found
    found[large] = torch.isin(values[large].float(), torch.from_numpy(_CODES).to(values.device))
    return found


def _usual_range(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's least and largest value, apart from codes and outliers, and whether its IQR is over 0."""
    codes = _looks_like_code(as_tensor(sample)).numpy()
    # A column that holds nothing but such values is taken for data that is simply that large.
    codes &= ~(codes | np.isnan(sample)).all(axis=0)
    ordered = np.sort(np.where(codes, np.nan, sample).T, axis=1)
    known, columns = np.maximum((~np.isnan(ordered)).sum(axis=1), 1), np.arange(len(ordered))
    ordered = np.nan_to_num(ordered, copy=False)
    varied = ordered[columns, known // 4] < ordered[columns, known - 1 - known // 4]
    depth = np.where(known >= _FEWEST_SAMPLES, np.ceil(_MOST_WILD * known), 0).astype(int)
    steps = np.maximum(depth[:, None] - np.arange(depth.max() + 1), 0)  # from the inside outwards
    lows, highs = ordered[columns[:, None], steps], ordered[columns[:, None], known[:, None] - 1 - steps]
    inner = highs[:, :1] - lows[:, :1]
    inner = np.where(varied[:, None], inner, inner.max() or np.inf)

    def last_before_a_gap(tail: np.ndarray) -> np.ndarray:
        gaps = np.abs(np.diff(tail)) > _WILD_RANGES * (inner + np.abs(tail[:, :-1] - tail[:, :1]))
        return tail[columns, np.c_[gaps, np.ones(len(tail), bool)].argmax(axis=1)]

    return last_before_a_gap(lows), last_before_a_gap(highs), varied
