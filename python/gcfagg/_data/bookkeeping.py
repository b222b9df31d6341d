"""Names of bookkeeping features: the sample tags, control probes and read counters among measurements.

Such values tell which tube a cell came from, or how well a run went, and would dominate the clusters.
"""

import re
from functools import cache
from typing import NamedTuple


class Bookkeeping(NamedTuple):
    """Regular expressions for whole names in any letter case. `_` stands for any run of punctuation."""

    kind: str
    columns: str
    views: str = ""
    modalities: str = ""  # view names that count only in single-cell data: a table of hashtags may be tweets


BOOKKEEPING = (
    Bookkeeping(
        "sample tags",  # of cell hashing, CellPlex and BD Rhapsody
        columns=r"(.*_|human|mouse)?(hto(_?\d+|_[a-z])|hash_?tag_?\d+|cmo_?3\d\d|sampletag_?\d+)(_.*)?",
        views=r"htos?(_counts?)?|multiplexing_capture",
        modalities=r"(cell_?)?hash(ing|_?tags?)?(_counts?)?|cmos?|multiplex(ing)?|sample_?tags?",
    ),
    Bookkeeping(
        "control probes",  # of Xenium, CosMx and MERSCOPE. A plain blank_2 may be a questionnaire's item
        columns=r"(negcontrol(probe|codeword)|(unassigned|deprecated)codeword)_.+|intergenic_region_\d+"
        r"|(negprb|systemcontrol|falsecode)_?\d+|blank(-\d+|_\d{4})",
        views=r"negative_control_(probe|codeword)|(unassigned|deprecated|blank)_codeword|genomic_control",
    ),
    Bookkeeping("STAR's counters", columns=r"n_(unmapped|multimapping|no_?feature|ambiguous)"),
    Bookkeeping(
        "HTSeq's counters",  # R puts an X before a leading underscore
        columns=r"x?_ambiguous|(x?_)?(no_feature|too_low_aqual|not_aligned|alignment_not_unique)",
    ),
    Bookkeeping(
        "featureCounts' counters",
        columns=r"unassigned_(unmapped|nofeatures|ambiguity|multimapping|mappingquality|fragmentlength"
        r"|overlapping_length|chimera|duplicate|secondary|nonsplit|nonjunction|singleton|read_type)",
    ),
    Bookkeeping(
        "counts of unassigned reads",  # of CITE-seq-Count and HUMAnN
        columns=r"unmapped|bad_struct|unintegrated",
    ),
)


def kind_of_column(name: str) -> str | None:
    """The kind of bookkeeping that a column's name stands for, if any."""
    return _kind("columns", name)


def kind_of_view(name: str, *, is_modality: bool) -> str | None:
    """The kind of bookkeeping that a view's name stands for, if any. The name may be FILE:VIEW."""
    name = name.rpartition(":")[2]
    return _kind("views", name) or (_kind("modalities", name) if is_modality else None)


def _kind(field: str, name: str) -> str | None:
    match = _compiled(field).fullmatch(name)
    return BOOKKEEPING[int(match.lastgroup[1:])].kind if match and match.lastgroup else None


@cache
def _compiled(field: str) -> re.Pattern[str]:
    """One expression for all kinds, since a view may have 100,000 columns."""
    groups = [f"(?P<k{k}>{names})" for k, row in enumerate(BOOKKEEPING) if (names := getattr(row, field))]
    return re.compile("|".join(groups).replace("_", r"(?:[\W_]+)"), re.IGNORECASE)
