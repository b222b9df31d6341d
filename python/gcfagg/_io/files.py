"""From paths to variables: which files are meant, what format each has, and whether it is whole."""

from __future__ import annotations

import errno
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy import sparse

from .._data.errors import DataError, listing
from .._data.names import natural_order
from .formats import numpy_files
from .options import Options
from .sizes import SizeLimit
from .tables.reading import read_table
from .tables.table import Table
from .tables.variables import table_variables
from .variable import Unreadable, Variable

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_SUFFIXES = (".mat", ".npz", ".npy", ".csv", ".tsv", ".h5", ".hdf5")
_TEXT_SUFFIXES = (".txt", ".tab", ".dat")
_HDF5 = b"\x89HDF\r\n\x1a\n"
_NOT_DATA = {
    (b"version https://git-lfs",): "a Git LFS pointer, not the data. Fetch the data with `git lfs pull`",
    (b"/annex/objects/",): "a git-annex pointer, not the data. Fetch the data with `git annex get`",
    (b"<!doctype", b"<html"): "a web page, not the data. Download the raw file",
    (b"\x1f\x8b", b"\xfd7zxz", b"7z\xbc\xaf", b"rar!\x1a", b"bzh9"): "a compressed archive. Unpack it first",
    (b"\xd0\xcf\x11\xe0",): "an Excel workbook. Save each sheet as CSV",
    (b"# created by octave",): "in Octave's text format. Save it with `save -v7`",
}


def list_files(paths: Paths, notes: list[str]) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise DataError("load takes a path or a list of paths. Views in memory go straight to fit.")
    files = []
    for path in (Path(path).expanduser() for path in given):
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", str(path))
        files += _folder_files(path, notes) if path.is_dir() else [path]
    for path, count in Counter(path.resolve() for path in files).items():
        if count > 1:
            raise DataError(f"{path} is given twice.")
    return files


def _folder_files(folder: Path, notes: list[str]) -> list[Path]:
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    visible.sort(key=lambda path: natural_order(path.name))
    files = [path for path in visible if path.is_file() and path.suffix.lower() in _SUFFIXES]
    if not files:
        text = [path for path in visible if path.is_file() and path.suffix.lower() in _TEXT_SUFFIXES]
        files = [path for path in text if not path.name.lower().startswith(("readme", "licen"))]
    if not files:
        raise DataError(f"The folder {folder} holds no data file ({listing(_SUFFIXES + _TEXT_SUFFIXES)}).")
    if skipped := [path.name for path in visible if path not in files]:
        notes.append(f"Not read in {folder.name or folder}: {listing(skipped)}.")
    return files


def read_files(files: list[Path], options: Options, limit: SizeLimit, notes: list[str]) -> list[Variable]:
    stems = Counter(path.stem for path in files)
    names = {path: path.stem if stems[path.stem] == 1 else str(path) for path in files}
    kinds = {path: _format(path) for path in files}
    n_sources = sum(not options.is_side_file(path) for path in files)
    variables: list[Variable] = []
    tables: list[Table] = []
    for path, kind in kinds.items():
        if kind == "table":
            limit.add(path.stat().st_size, path)
            tables.append(read_table(path, names[path], options, notes))
            continue
        contents = _read_arrays(path, kind, limit, notes)
        if not contents:
            raise DataError(f"{path} is empty: it holds no variable.")
        alone = n_sources == 1 and not options.is_side_file(path)
        for key, value in contents.items():
            is_file = not key or (len(contents) == 1 and not alone)
            name = names[path] if is_file else key if alone else f"{names[path]}:{key}"
            if getattr(getattr(value, "dtype", None), "names", None):
                value = Unreadable("structured array")
            variables.append(
                Variable(name, value, path, key, is_file=is_file, from_matlab=kind in ("mat", "hdf5"))
            )
    for item in (item for variable in variables for item in variable.items()):
        if sparse.issparse(item.value):  # its rows cost nothing in the file, but an index each in memory
            limit.add(8 * item.value.shape[0], item.path)
    variables += table_variables(tables, variables, options, notes)
    return sorted(variables, key=lambda variable: files.index(variable.path))


def _format(path: Path) -> str:
    """By content first, for suffixes and even MATLAB's header text can mislead."""
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise DataError(f"{path} is empty.")
    for signatures, what in _NOT_DATA.items():
        if start.lstrip().lower().startswith(signatures):
            raise DataError(f"{path} is {what}.")
    suffix = path.suffix.lower()
    if suffix in (".pkl", ".pickle", ".joblib") or (start[0] == 0x80 and start[1:2] in b"\2\3\4\5"):
        raise numpy_files.pickled(str(path))
    if _HDF5 in (start[:8], start[512:520]):
        return "hdf5"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"PK\3\4"):
        return "npz"
    if start.startswith(b"MATLAB") and start[126:128] in (b"IM", b"MI"):
        return "mat"
    return {".mat": "mat", ".npy": "npy", ".npz": "npz", ".h5": "hdf5", ".hdf5": "hdf5"}.get(suffix, "table")


def _read_arrays(path: Path, kind: str, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    if kind == "hdf5":
        from .formats.hdf5 import read
    elif kind == "mat":
        from .formats.matlab import read
    else:
        read = numpy_files.read_npy if kind == "npy" else numpy_files.read_npz
    try:
        return read(path, limit, notes)
    except DataError:
        raise
    except MemoryError as error:
        raise MemoryError(f"{path} is damaged, or holds more than fits in memory: {error}") from error
    except Exception as error:  # on damaged input these libraries raise nearly every kind
        raise DataError(f"{path} is cut off or damaged, or is not a valid {kind} file: {error}") from error
