"""Reading and checking multi-view data. Nothing here imports torch."""

from .container import MultiViewData
from .description import describe
from .errors import DataError
from .loading import load
from .sizes import parse_size
from .validation import as_multiview

__all__ = ["DataError", "MultiViewData", "as_multiview", "describe", "load", "parse_size"]
