"""`fit --annotate FILE`: the user's data with its clusters."""

from argparse import Namespace
from pathlib import Path

from .._data import Views
from .._io.files import list_files
from . import cell_file, workbook
from .outcome import Outcome


def check(path: Path, data: Views, options: Namespace) -> None:
    """Raise for known limits of the format. Other failures surface in the dry run before training."""
    if path.suffix.lower() in cell_file.SUFFIXES:
        cell_file.check(path, _sources(options))
    elif path.suffix.lower() == ".xlsx":
        workbook.check(data)
    else:
        raise ValueError(f"--annotate takes a file that ends in .xlsx, .h5mu or .h5ad, not {path.name}")


def write(path: Path, outcome: Outcome, options: Namespace) -> None:
    if path.suffix.lower() in cell_file.SUFFIXES:
        cell_file.write(path, _sources(options), outcome.data, outcome.model)
    else:
        workbook.write(path, outcome)


def _sources(options: Namespace) -> list[Path]:
    return list_files(options.data, []) if getattr(options, "data", None) else []  # `demo` has no input files
