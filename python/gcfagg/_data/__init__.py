"""`Schema`, `Views` and their checks. Nothing here imports torch."""

from .errors import DataError
from .schema import Schema
from .views import Views

__all__ = ["DataError", "Schema", "Views"]
