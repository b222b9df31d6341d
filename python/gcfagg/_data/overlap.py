"""Telling samples that two views share from ids, such as two runs' barcodes, that they share by chance."""

import re
from collections.abc import Collection, Hashable, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from .errors import DataError, option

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


def check_not_joined_by_chance(
    ids: Sequence[Collection[Hashable]], names: Sequence[str], *, is_guessed: bool
) -> None:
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
