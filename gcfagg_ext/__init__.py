"""Contrastive losses and GCFAgg's global structure, on fused kernels with a pure-torch fallback."""

from . import formulas
from ._affinity import affinity, same_label
from ._backend import backend
from ._cross_entropies import clip_loss, info_nce_loss, nt_xent_loss, supcon_loss
from ._distributed import gather_rows
from ._info import info
from ._neighbours import neighbours
from ._operations import aggregate, sgcl_loss, spectral_sgcl_loss, structure
from ._streamed import StreamedStructure

__all__ = [
    "StreamedStructure",
    "affinity",
    "aggregate",
    "backend",
    "clip_loss",
    "formulas",
    "gather_rows",
    "info",
    "info_nce_loss",
    "neighbours",
    "nt_xent_loss",
    "same_label",
    "sgcl_loss",
    "spectral_sgcl_loss",
    "structure",
    "supcon_loss",
]
