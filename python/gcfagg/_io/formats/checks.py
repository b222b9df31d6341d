"""What every reader must know of a file's contents before it trusts them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._data.errors import DataError


def checked(matrix: Any) -> Any:
    """scipy's compiled code follows a sparse matrix's indices blindly, so a damaged one would crash it."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def as_sparse_arrays(reader: Callable[..., Any]) -> dict[str, bool]:
    """The option for a reader of scipy's. Version 1.18 warns without it, and those before 1.15 lack it."""
    return {"spmatrix": False} if "spmatrix" in inspect.signature(reader).parameters else {}


@contextmanager
def blaming(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's complaint into an error that names the file."""
    try:
        yield
    except (DataError, PermissionError):
        raise
    except MemoryError as error:
        raise MemoryError(f"{path} is damaged, or holds more than fits in memory: {error}") from error
    except Exception as error:  # on damaged input these libraries raise nearly every kind
        raise DataError(f"{path} is cut off or damaged, or is not a valid {kind} file: {error}") from error
