"""From files, and from data in memory, to `Views`. Nothing here imports torch."""

from .description import describe
from .loading import load
from .memory import Views, as_views, has_column
from .sizes import parse_size

__all__ = ["Views", "as_views", "describe", "has_column", "load", "parse_size"]
