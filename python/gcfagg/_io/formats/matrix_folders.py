"""Cell Ranger's matrix folders: a Matrix Market file, beside the lists of its cells and features."""

from __future__ import annotations

import gzip
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.cells import Cells, Request, modality, split_by_type
from ..._data.errors import DataError
from ..sizes import SizeLimit
from .checks import as_sparse_arrays, blaming

_MATRIX = re.compile(r"(.*?)(matrix)?\.mtx(\.gz)?", re.IGNORECASE)
_FEATURE_FILES = ("features.tsv", "genes.tsv", "peaks.bed")
GENES = "Gene Expression"  # the only feature type before Cell Ranger 3
_LINE_BYTES = 64  # a name costs this much as a Python string, however short it is


def is_matrix_file(path: Path) -> bool:
    return bool(_MATRIX.fullmatch(path.name))


def names_of(paths: list[Path]) -> dict[Path, str]:
    """A name for each matrix: its file's prefix, as on GEO, or else its folder's name, as in Cell Ranger."""
    names = {path: _prefix(path).rstrip("._-") or path.absolute().parent.name for path in paths}
    return names if len(set(names.values())) == len(paths) else {path: str(path) for path in paths}


def _prefix(path: Path) -> str:
    return _MATRIX.sub(r"\1", path.name, count=1)


def companions(path: Path) -> list[Path | None]:
    """The barcodes file and the features file beside a matrix, with None for one that is absent."""
    beside = {other.name.casefold().removesuffix(".gz"): other for other in sorted(path.parent.iterdir())}
    prefix = _prefix(path).casefold()
    return [
        next((beside[prefix + name] for name in names if prefix + name in beside), None)
        for names in (["barcodes.tsv"], _FEATURE_FILES)
    ]


def without_companions(paths: list[Path]) -> list[Path]:
    """Drop the barcodes and features files that belong to a matrix, since they are read with it."""
    taken = [other for path in paths if is_matrix_file(path) for other in companions(path)]
    return [path for path in paths if path not in taken]


def read(path: Path, request: Request, limit: SizeLimit) -> Cells:
    from scipy.io import mminfo, mmread

    cell_file, feature_file = companions(path)
    if cell_file is None or feature_file is None:
        absent = _prefix(path) + ("features.tsv" if cell_file else "barcodes.tsv")
        raise DataError(f"{path} needs {absent} (or {absent}.gz) beside it, for its cells and features.")
    n_features, n_cells, n_values, *_ = mminfo(path)
    limit.add_sparse((n_features, n_cells), path)
    limit.add(16 * n_values, path)
    cells, rows = [row[0] for row in _rows(cell_file, limit)], _rows(feature_file, limit)
    if (n_features, n_cells) != (len(rows), len(cells)):
        raise DataError(
            f"{path} declares {n_features} features x {n_cells} cells, but {feature_file.name} lists "
            f"{len(rows)} and {cell_file.name} lists {len(cells)}."
        )
    if all(len(row) == 1 and re.search("[,;]", row[0]) for row in rows):
        raise DataError(f"The columns of {feature_file} must be separated by tabs, not commas or semicolons.")
    if ".bed" in feature_file.name.casefold():
        features, kinds = ["{}:{}-{}".format(*row) for row in rows], ["Peaks"] * len(rows)
    else:
        features, kinds = [row[:2][-1] for row in rows], [row[2] if row[2:] else GENES for row in rows]
    matrix = sparse.coo_matrix(mmread(path, **as_sparse_arrays(mmread)), dtype=np.float32)
    return by_type(matrix.T.tocsr(), cells, features, kinds)


def _rows(path: Path, limit: SizeLimit) -> list[list[str]]:
    """Read a TSV file, adding to `limit` as it is unpacked, since gzip declares no reliable size."""
    with blaming(path, "tsv"), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = io.BytesIO()
        while block := file.read(1 << 16):
            limit.add(len(block) + _LINE_BYTES * (block.count(b"\n") + block.count(b"\t")), path)
            content.write(block)
        lines = content.getvalue().decode("utf-8-sig").splitlines()
    return [[cell.strip().strip('"') for cell in line.split("\t")] for line in lines if line.strip()]


def by_type(matrix: Any, cells: list[str], features: list[str], kinds: list[str]) -> Cells:
    return Cells(split_by_type(modality(kinds[0] if kinds else GENES, matrix, cells, features), kinds))
