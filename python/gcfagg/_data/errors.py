"""The error that bad or ambiguous data raises, and the wording that its messages share."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any


class DataError(ValueError):
    """The data cannot be used as given. The message names the cause and what settles it."""


class MissingExtraError(DataError, ImportError):
    """An optional library is needed. The message gives the command that installs it."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs {module}. Install it with: pip install "gcfagg[{extra}]"'
        ) from error
    except Exception as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which is installed but fails to load ({type(error).__name__}: "
            f'{error}). To get versions that work together, run: pip install --upgrade "gcfagg[{extra}]"'
        ) from error


def option(name: str) -> str:
    """An option as Python and the command line spell it."""
    return f"{name}= (--{name.replace('_', '-')})"


def listing(items: Iterable[object], limit: int = 12) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def column_faults(absent: Sequence[str], unknown: Sequence[str]) -> str:
    """Describe the absent and unknown columns, as a phrase to follow "it". Empty if there are none."""
    faults = {"lacks the columns": absent, "has the unknown columns": unknown}
    return " and ".join(f"{fault} {listing(map(repr, names))}" for fault, names in faults.items() if names)


def shape_text(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape)) or "scalar"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, with its columns lined up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
