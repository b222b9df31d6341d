"""Helpers that the readers share, mostly to guard against damaged files."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._data.errors import DataError


def checked(matrix: Any) -> Any:
    """Validate a sparse matrix's indices, since scipy's compiled code would crash on damaged ones."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def as_sparse_arrays(reader: Callable[..., Any]) -> dict[str, bool]:
    """`spmatrix=False`, if scipy's reader takes it. scipy 1.18 warns without it, and before 1.15 lacks it."""
    return {"spmatrix": False} if "spmatrix" in inspect.signature(reader).parameters else {}


@contextmanager
def blaming(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's exception into an error that names the file."""
    try:
        yield
    except (DataError, PermissionError):
        raise
    except MemoryError as error:
        raise MemoryError(f"{path} is damaged, or holds more than fits in memory: {error}") from error
    except Exception as error:  # on damaged input these libraries raise nearly every kind
        raise DataError(f"{path} is cut off or damaged, or is not a valid {kind} file: {error}") from error
