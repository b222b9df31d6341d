"""Views that list different ids: do they lack some samples, or were they never meant to be joined?"""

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
# Runs draw from one list of 737,280 barcodes or more, so one of 60,000 cells holds up to 8% of another's.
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
    """Two views may share few ids if other views link them, as in a mosaic."""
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
