"""GCFAgg's global structure and its contrastive losses, on fused kernels with a pure-torch fallback."""

from . import formulas
from ._backend import backend
from ._distributed import gather_rows
from ._info import info
from ._neighbours import neighbours
from ._operations import aggregate, sgcl_loss, spectral_sgcl_loss, structure
from ._streamed import StreamedStructure

__all__ = [
    "StreamedStructure",
    "aggregate",
    "backend",
    "formulas",
    "gather_rows",
    "info",
    "neighbours",
    "sgcl_loss",
    "spectral_sgcl_loss",
    "structure",
]
