"""From files to `Views`. Nothing here imports torch."""

from .description import describe
from .loading import load
from .sizes import parse_size

__all__ = ["describe", "load", "parse_size"]
