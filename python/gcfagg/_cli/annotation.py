"""`fit --annotate FILE`: the user's data with its clusters."""

from argparse import Namespace
from pathlib import Path

from .._data import Views
from .._store.atomic import atomic_path
from . import workbook
from .outcome import Outcome


def check(path: Path, data: Views, options: Namespace) -> None:
    """Refuse, before training, what could not be written after it."""
    if path.suffix.lower() != ".xlsx":
        raise ValueError(f"--annotate takes a file that ends in .xlsx, not {path.name}")
    workbook.check(data)


def save(path: Path, outcome: Outcome, options: Namespace) -> None:
    with atomic_path(path) as temporary:
        workbook.write(temporary, outcome)
