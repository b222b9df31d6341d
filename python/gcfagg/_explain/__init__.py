"""What sets clusters apart, and what sets a sample apart from all of them. Nothing here imports torch."""

from .explanation import Explanation
from .members import sample_rows, thinned, typical_rows
from .novelty import fit_reference, novelty
from .outcomes import profile
from .portraits import Trait, cluster_names, member_value, trait, traits
from .row_summaries import Reference

__all__ = [
    "Explanation",
    "Reference",
    "Trait",
    "cluster_names",
    "fit_reference",
    "member_value",
    "novelty",
    "profile",
    "sample_rows",
    "thinned",
    "trait",
    "traits",
    "typical_rows",
]
