"""From paths to variables: listing the files, detecting their formats, and calling the readers."""

from __future__ import annotations

import errno
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._data.errors import DataError, listing, option
from .._data.names import natural_order
from .formats import cell_ranger_outs, matrix_folders, numpy_files, tables, zarr_stores
from .formats.checks import blaming
from .formats.parquet import table_of_part
from .formats.sheet import IsWanted, Sheet
from .infer import Table
from .options import Options
from .roles import find_role
from .sizes import SizeLimit
from .tables import infer_tables, table_variables, wanted_sheets
from .variable import Unreadable, Variable, matching

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_SUFFIXES = (".mat", ".npz", ".npy", ".csv", ".tsv", ".h5", ".hdf5", ".h5ad", ".h5mu")
_CELL_KINDS = ("AnnData", "Zarr", "Cell Ranger", "cellranger multi", "mtx")
_TEXT_SUFFIXES = (".txt", ".tab", ".dat")
_PACKED_TABLE = re.compile(r"\.(xlsx|xlsm|parquet|pq)$|\.(csv|tsv|txt|tab)\.(gz|bz2|xz|zip)$", re.IGNORECASE)
_PACKINGS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"PAR1\x15": "Parquet"}
_PACKINGS |= {b"BZh%d1AY" % level: "bzip2" for level in range(1, 10)}
_HDF5 = b"\x89HDF\r\n\x1a\n"
_ARCHIVES = (b"\x1f\x8b", b"\xfd7zxz", b"7z\xbc\xaf", b"rar!\x1a", b"bzh9", b"(\xb5/\xfd")
_NOT_DATA = {  # by how a file starts, in lower case
    (b"version https://git-lfs",): "a Git LFS pointer, not the data. Fetch the data with `git lfs pull`",
    (b"/annex/objects/",): "a git-annex pointer, not the data. Fetch the data with `git annex get`",
    (b"<!doctype", b"<html"): "a web page, not the data. Download the raw file",
    _ARCHIVES: "a compressed archive. Unpack it first",
    (b"\xd0\xcf\x11\xe0",): "an old or locked Excel workbook. Save it as .xlsx, without a password",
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
    return matrix_folders.without_companions(files)


def _folder_files(folder: Path, notes: list[str]) -> list[Path]:
    if zarr_stores.is_store(folder) or folder.name == cell_ranger_outs.SAMPLES:
        return [folder]
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    entries = matrix_folders.without_companions(sorted(entries, key=lambda path: natural_order(path.name)))
    visible = cell_ranger_outs.without_by_products(entries)
    files = list(filter(_is_data, visible))
    if not files:
        text = [path for path in visible if path.is_file() and path.suffix.lower() in _TEXT_SUFFIXES]
        files = [path for path in text if not path.name.lower().startswith(("readme", "licen"))]
    # Workbooks, Parquet and compressed tables are often reports or copies, so they are read only if the
    # folder has too little other data.
    if not files or (
        len(files) == 1 and files[0].suffix.lower() in (".npy", ".csv", ".tsv", *_TEXT_SUFFIXES)
    ):
        files = [p for p in visible if p in files or _PACKED_TABLE.search(p.name)]
    if not files:
        suffixes = listing((*_SUFFIXES, *_TEXT_SUFFIXES, ".xlsx", ".parquet", ".csv.gz"), 20)
        raise DataError(f"The folder {folder} holds no data file ({suffixes}).")
    if skipped := [path.name for path in entries if path not in files]:
        notes.append(f"Not read in {folder.name or folder}: {listing(skipped)}.")
    return [file for path in files for file in (_folder_files(path, notes) if path.is_dir() else [path])]


def _is_data(path: Path) -> bool:
    if path.is_dir():
        return zarr_stores.is_store(path) or cell_ranger_outs.is_output(path)
    return path.is_file() and (path.suffix.lower() in _SUFFIXES or matrix_folders.is_matrix_file(path))


def read_files(files: list[Path], options: Options, notes: list[str]) -> tuple[list[Variable], list[Table]]:
    kinds = {path: _format(path) for path in files}
    parts = _parts(kinds)
    stems = {path: (kinds[path] == "Parquet" and table_of_part(path)) or _stem(path) for path in parts}
    counts = Counter(stems.values())
    names = {path: stem if counts[stem] == 1 else str(path) for path, stem in stems.items()}
    n_sources = sum(not options.is_side_file(path) for path in parts)
    cell_kinds = {path: kind for path, kind in kinds.items() if kind in _CELL_KINDS}
    variables: list[Variable] = []
    for path in (path for path in parts if kinds[path] not in (*tables.KINDS, *_CELL_KINDS)):
        alone = n_sources == 1 and not options.is_side_file(path)
        variables += _array_variables(path, kinds[path], names[path], alone, options.limit, notes)

    def read(is_wanted: IsWanted) -> list[Sheet]:
        return [
            sheet
            for path in parts
            if kinds[path] in tables.KINDS
            for sheet in tables.read_sheets(parts[path], kinds[path], names[path], is_wanted, options, notes)
        ]

    sheets = wanted_sheets(read, variables, options)
    found = infer_tables(sheets, variables, options, notes)
    variables += [variable for table in found for variable in table_variables(table, options, notes)]
    if cell_kinds:
        from .cells import cell_variables

        cells = cell_variables(cell_kinds, names, variables, options, notes)
        if "views" in options.remembered and not any(matching(cells, name) for name in options.views):
            # The schema knows the modalities by other names, so none has been read yet.
            cells = cell_variables(cell_kinds, names, variables, replace(options, views=[]), notes)
        variables += cells
    elif options.layer and "layer" not in options.remembered:
        raise DataError(f"{option('layer')} is for AnnData and MuData, and the data has none.")
    for variable in variables:
        variable.role = find_role(variable)
    return sorted(variables, key=lambda variable: files.index(variable.path)), found


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path.stem


def _parts(kinds: dict[Path, str]) -> dict[Path, list[Path]]:
    """Group the files by source, keyed by each source's first file. Only a Parquet table has several."""
    sources: dict[object, list[Path]] = {}
    for path, kind in kinds.items():
        table = table_of_part(path) if kind == "Parquet" else None
        sources.setdefault(path if table is None else (path.parent, table), []).append(path)
    return {own[0]: own for own in sources.values()}


def _array_variables(
    path: Path, kind: str, file_name: str, alone: bool, limit: SizeLimit, notes: list[str]
) -> Iterator[Variable]:
    contents = _read_arrays(path, kind, limit, notes)
    if not contents:
        raise DataError(f"{path} is empty: it holds no variable.")
    origin = "MATLAB" if kind in ("mat", "hdf5") else "array"
    for key, value in contents.items():
        is_file = not key or (len(contents) == 1 and not alone)
        name = file_name if is_file else key if alone else f"{file_name}:{key}"
        if getattr(getattr(value, "dtype", None), "names", None):
            value = Unreadable("structured array")
        yield Variable(name, value, origin=origin, path=path, key=key, is_file=is_file)


def _format(path: Path) -> str:
    """Detect the format, by content first, since suffixes and even MATLAB's header text can mislead."""
    if path.is_dir():
        return "Zarr" if zarr_stores.is_store(path) else "cellranger multi"
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise DataError(f"{path} is empty.")
    if matrix_folders.is_matrix_file(path):
        return "mtx"
    suffix = path.suffix.lower()
    for signature, packing in _PACKINGS.items():
        if start.startswith(signature) and suffix not in (".mat", ".npy", ".npz"):
            return packing
    for signatures, what in _NOT_DATA.items():
        if start.lstrip().lower().startswith(signatures):
            raise DataError(f"{path} is {what}.")
    if suffix in (".pkl", ".pickle", ".joblib") or (start[0] == 0x80 and start[1:2] in b"\2\3\4\5"):
        raise numpy_files.pickled(str(path))
    if _HDF5 in (start[:8], start[512:520]):
        from .cells import hdf5_kind  # imported late, so that other formats do not load h5py

        return hdf5_kind(path)
    if suffix in (".h5ad", ".h5mu"):
        raise DataError(f"{path} is cut off or damaged: it does not begin as an HDF5 file does.")
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"PK\3\4"):
        return "npz" if suffix == ".npz" else tables.zip_kind(path)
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
    with blaming(path, kind):
        return read(path, limit, notes)
