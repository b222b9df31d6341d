"""What sets clusters apart, and what sets a sample apart from all of them. Nothing here imports torch."""

from .explanation import Explanation
from .members import sample_rows, typical_rows
from .novelty import Reference, fit_reference, novelty
from .outcomes import profile
from .portraits import Trait, cluster_names, member_value, number_text, share_text, trait, traits

__all__ = [
    "Explanation",
    "Reference",
    "Trait",
    "cluster_names",
    "fit_reference",
    "member_value",
    "novelty",
    "number_text",
    "profile",
    "sample_rows",
    "share_text",
    "trait",
    "traits",
    "typical_rows",
]
