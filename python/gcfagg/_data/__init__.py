"""`Views` and its checks. Nothing here imports torch."""

from .errors import DataError
from .validation import as_views
from .views import Views

__all__ = ["DataError", "Views", "as_views"]
