"""Matching the rows of several tables by their sample ids."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from scipy import sparse

from .errors import DataError, listing, option
from .overlap import check_not_joined_by_chance
from .spelling import folded

Ids = Sequence[Hashable]


def positions(ids: Ids, owner: str) -> dict[Hashable, int]:
    """Each id's row."""
    rows = dict(zip(ids, range(len(ids)), strict=True))
    if len(rows) < len(ids):
        twice = next(sample for row, sample in enumerate(ids) if rows[sample] != row)
        raise DataError(
            f"{owner} has the duplicate id {twice!r}. Sum or average the rows of each sample first."
        )
    return rows


def align(
    views: list[Any], ids: Sequence[Ids], names: list[str], order: Ids = (), *, is_guessed: bool = False
) -> tuple[list[Any], Ids]:
    """The views over every id, in `order` and then in order of first appearance.

    Where a view lacks an id its row is NaN or, in a sparse view, empty: `presence` tells those rows.
    `is_guessed` says that nobody has vouched for the ids, so that a small overlap is suspect.
    """
    if not len(order) and all(list(own) == list(ids[0]) for own in ids) and len(set(ids[0])) == len(ids[0]):
        return views, ids[0]
    row_of = positions(ids[0], f"View '{names[0]}'")
    if not len(order) and all(len(own) == len(row_of) for own in ids):  # perhaps only the order differs
        found = [np.fromiter(map(row_of.get, own, repeat(-1)), np.intp) for own in ids[1:]]
        if all(rows.min() == 0 and np.bincount(rows).max() == 1 for rows in found):
            spread = (_spread(view, rows, len(rows)) for view, rows in zip(views[1:], found, strict=True))
            return [views[0], *spread], ids[0]
    known = [positions(own, f"View '{name}'") for own, name in zip(ids, names, strict=True)]
    held = dict.fromkeys(chain(*ids))
    union = list(dict.fromkeys(sample for sample in order if sample in held) | held)
    _check_spelling(union, known)
    check_not_joined_by_chance(known, names, is_guessed=is_guessed)
    row_of = positions(union, "The data")
    aligned = []
    for view, own, name in zip(views, known, names, strict=True):
        others = [other for other in known if other is not own]
        if others and all(own.keys().isdisjoint(other) for other in others):
            raise DataError(
                f"View '{name}' shares no sample id with another view: it has {listing(map(repr, own), 3)}, "
                f"and another has {listing(map(repr, others[0]), 3)}. Spell the ids alike in every view. "
                f"If tables have their samples in columns, say so with {option('samples_in')}; "
                f"if these are no ids, give 'none' for {option('id_column')}."
            )
        if list(own) != union:
            view = _spread(view, np.array([row_of[sample] for sample in own], np.intp), len(union))
        aligned.append(view)
    return aligned, union


def _spread(view: Any, rows: np.ndarray, n: int) -> Any:
    """The view's rows, put at `rows` among n."""
    if not sparse.issparse(view):
        spread = np.full((n, view.shape[1]), np.nan, np.result_type(view.dtype, np.float32))
        spread[rows] = view
        return spread
    view = view.tocsr()
    if (np.diff(rows) < 0).any():
        view = view[np.argsort(rows)]
    ends = np.zeros(n + 1, view.indptr.dtype)
    ends[np.sort(rows) + 1] = view.indptr[1:]
    return sparse.csr_matrix((view.data, view.indices, np.maximum.accumulate(ends)), shape=(n, view.shape[1]))


def presence(ids: Sequence[Ids | None], union: Ids) -> np.ndarray:
    """Samples x views: whether the view lists the sample. One without ids has them all."""
    present = np.ones((len(union), len(ids)), bool)
    for v, own in enumerate(ids):
        if own is not None and len(own) < len(union):
            present[:, v] = list(map(set(own).__contains__, union))
    return present


def _check_spelling(union: Ids, known: list[dict[Hashable, int]]) -> None:
    """007 in one view and 7 in another is one sample, which a spreadsheet or R has respelled."""
    lone = [sample for sample in union if not all(sample in own for own in known)]

    def are_apart(one: Hashable, other: Hashable) -> bool:
        return not any(one in own and other in own for own in known)

    first: dict[str, Hashable] = {}
    twins = [(first.setdefault(_essence(str(sample)), sample), sample) for sample in lone]
    twins = [pair for pair in twins if are_apart(*pair)]
    if not twins:  # one id may begin or end with another by chance, but most do not
        parts = ((_essence(part), sample) for sample in lone for part in _without_an_end(str(sample)))
        twins = [
            (first[part], sample)
            for part, sample in parts
            if part in first and are_apart(first[part], sample)
        ]
        twins = twins if len({twin for twin, _ in twins}) > max(2, len(lone) / 4) else []
    if twins:
        raise DataError(
            f"The id {twins[0][0]!a} in one view and {twins[0][1]!a} in another look like one sample. "
            "Spell the ids alike in every view."
        )


def _without_an_end(sample: str) -> list[str]:
    cuts = [found.start() for found in re.finditer(r"[\W_]", sample)]
    return [sample[: cuts[-1]], sample[cuts[0] :]] if cuts else []


def _essence(sample: str) -> str:
    """Without letter case, accents, punctuation, leading zeros, and the X that R puts before a digit."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", folded(sample))).strip()
    plain = re.sub(r"^x(?=\d)|\.0$", "", plain)
    parts = re.findall(r"\d+|[^\d\s!-/:-@\[-`\u2010-\u2019]", plain)
    return " ".join(part.lstrip("0") for part in parts)


def look_up(values: np.ndarray, ids: Ids, wanted: Ids, owner: str) -> np.ndarray:
    """The rows of `values` for the ids in `wanted`."""
    rows = positions(ids, owner)
    absent = [sample for sample in wanted if sample not in rows]
    if absent:
        raise DataError(f"{owner} has no row for the id {listing(map(repr, absent), 3)}.")
    return values[[rows[sample] for sample in wanted]]
