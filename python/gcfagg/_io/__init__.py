"""From files, and from data in memory, to `Views`. Nothing here imports torch."""

from .description import describe
from .frames import frames_have_column
from .loading import load
from .memory import Views, as_views
from .sizes import parse_size

__all__ = ["Views", "as_views", "describe", "frames_have_column", "load", "parse_size"]
