"""Checks that views with different sets of ids merely lack some samples, and are not wrongly joined."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from .errors import DataError, listing, option
from .spelling import folded

Ids = Collection[Hashable]

_BARCODE = re.compile("[ACGT]{8}")
# Sequencing runs draw from one list of 737,280 barcodes or more, so a run of 60,000 cells has up to 8% of
# another run's barcodes by chance.
_MOST_BY_CHANCE = 0.1
_OF_BARCODES = (
    "barcodes. Unrelated runs overlap that much by chance, so those are probably not the same cells. Check "
    f"that both come from one run and spell their barcodes alike, or choose one with {option('views')}. If "
    "they are the same cells, name the cells by numbers."
)
_OF_OTHER_IDS = (
    "ids, and so small an overlap may be chance. If those are the same samples, name the column of ids in "
    f"{option('id_column')}, or reindex the DataFrames to one index."
)


def check_overlap(union: Ids, ids: Sequence[Ids], names: Sequence[str], *, is_guessed: bool) -> None:
    _check_spelling(union, ids)
    _check_not_by_chance(ids, names, is_guessed=is_guessed)


def _check_not_by_chance(ids: Sequence[Ids], names: Sequence[str], *, is_guessed: bool) -> None:
    """Refuse a view that shares no id with any other, or an overlap so small that it may be chance.

    A small overlap is accepted if other views connect the two, as in mosaic data.
    """
    is_linked = np.zeros((len(ids), len(ids)), bool)
    doubts = []
    for u, v in combinations(range(len(ids)), 2):
        shared, fewest = set(ids[u]).intersection(ids[v]), min(len(ids[u]), len(ids[v]))
        is_small = 0 < len(shared) < _MOST_BY_CHANCE * fewest
        are_barcodes = is_small and all(_BARCODE.search(str(cell)) for cell in shared)
        if are_barcodes or (is_small and is_guessed):
            doubts.append((u, v, len(shared), _OF_BARCODES if are_barcodes else _OF_OTHER_IDS))
        else:
            is_linked[u, v] = bool(shared)
    groups = connected_components(is_linked, directed=False)[1]
    for u, v, n_shared, advice in doubts:
        if groups[u] != groups[v]:
            raise DataError(
                f"'{names[u]}' and '{names[v]}' share only {n_shared:,} of their {len(ids[u]):,} and "
                f"{len(ids[v]):,} {advice}"
            )
    if alone := np.flatnonzero(np.bincount(groups)[groups] == 1).tolist():
        v = alone[0]
        ours, theirs = (listing(map(repr, own), 3) for own in (ids[v], ids[0 if v else 1]))
        raise DataError(
            f"View '{names[v]}' shares no sample id with another view: it has {ours}, and another has "
            f"{theirs}. Spell the ids alike in every view. If tables have their samples in columns, say so "
            f"with {option('samples_in')}; if these are no ids, give 'none' for {option('id_column')}."
        )


def _check_spelling(union: Ids, known: Sequence[Ids]) -> None:
    """Refuse ids that differ only in spelling across views, such as 007 that a spreadsheet turned into 7."""
    lone = [sample for sample in union if not all(sample in own for own in known)]

    def are_apart(one: Hashable, other: Hashable) -> bool:
        return not any(one in own and other in own for own in known)

    first: dict[str, Hashable] = {}
    twins = [(first.setdefault(_essence(str(sample)), sample), sample) for sample in lone]
    twins = [pair for pair in twins if are_apart(*pair)]
    if not twins:  # look for a prefix or suffix, which must affect many ids to rule out chance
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
    """The id without letter case, accents, punctuation, leading zeros, or R's X before a leading digit."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", folded(sample))).strip()
    plain = re.sub(r"^x(?=\d)|\.0$", "", plain)
    parts = re.findall(r"\d+|[^\d\s!-/:-@\[-`\u2010-\u2019]", plain)
    return " ".join(part.lstrip("0") for part in parts)
