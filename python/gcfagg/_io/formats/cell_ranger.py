"""Cell Ranger's .h5 count matrices, of version 2 and later."""

from __future__ import annotations

from pathlib import Path

import h5py
import numpy as np
from scipy import sparse

from ..._data.cells import Cells
from ..._data.errors import DataError
from ..options import Options
from ..sizes import SizeLimit
from .checks import checked
from .hdf5 import declare
from .matrix_folders import GENES, by_type


def holds(file: h5py.File) -> bool:
    return any(_is_matrix_group(file, name) for name in file)


def _is_matrix_group(file: h5py.File, name: str) -> bool:
    is_own = isinstance(file.get(name, getlink=True), h5py.HardLink)
    return is_own and isinstance(file[name], h5py.Group) and {"barcodes", "indptr"} <= set(file[name])


def read(path: Path, options: Options, limit: SizeLimit) -> Cells:
    with h5py.File(path, "r") as file:
        genomes = [name for name in file if _is_matrix_group(file, name)]
        if len(genomes) > 1:
            raise DataError(f"{path} holds several genomes: {', '.join(genomes)}. Save one of them as .h5ad.")
        group = file[genomes[0]]
        declare(group, limit, path)
        n_features, n_cells = map(int, group["shape"][()])
        limit.add_sparse((n_features, n_cells), path)
        # They are stored in 64 bits, which scipy would keep.
        index = np.int32 if max(len(group["data"]), n_features) < 2**31 else np.int64
        parts = group["data"][()], group["indices"].astype(index)[()], group["indptr"].astype(index)[()]
        matrix = checked(sparse.csr_matrix(parts, shape=(n_cells, n_features)))
        names, types = "features/name", "features/feature_type"
        features = _texts(group[names if names in group else "gene_names"])
        kinds = _texts(group[types]) if types in group else [GENES] * len(features)
        return by_type(matrix, _texts(group["barcodes"]), features, kinds, options)


def _texts(dataset: h5py.Dataset) -> list[str]:
    return dataset.asstr("utf-8")[()].tolist()
