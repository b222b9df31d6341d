"""Cell Ranger's .h5 count matrices, of version 2 and later, and the samples of cellranger multi."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from ..._data.cells import Cells, Request
from ..._data.errors import DataError, listing, option
from ..sizes import SizeLimit
from . import matrix_folders
from .cell_ranger_outs import sample_matrices
from .checks import blaming, checked
from .hdf5 import declare
from .matrix_folders import GENES, by_type


def holds(file: h5py.File) -> bool:
    return any(_is_matrix_group(file, name) for name in file)


def _is_matrix_group(file: h5py.File, name: str) -> bool:
    is_own = isinstance(file.get(name, getlink=True), h5py.HardLink)
    return is_own and isinstance(file[name], h5py.Group) and {"barcodes", "indptr"} <= set(file[name])


def read(path: Path, request: Request, limit: SizeLimit) -> Cells:
    with h5py.File(path, "r") as file:
        genomes = [name for name in file if _is_matrix_group(file, name)]
        if len(genomes) > 1:
            raise DataError(f"{path} holds several genomes: {', '.join(genomes)}. Save one of them as .h5ad.")
        group = file[genomes[0]]
        declare(group, limit, path)
        n_features, n_cells = map(int, group["shape"][()])
        limit.add_sparse((n_features, n_cells), path)
        # The indices are stored in 64 bits, and scipy would not narrow them.
        index = np.int32 if max(len(group["data"]), n_features) < 2**31 else np.int64
        parts = group["data"][()], group["indices"].astype(index)[()], group["indptr"].astype(index)[()]
        matrix = checked(sparse.csr_matrix(parts, shape=(n_cells, n_features)))
        names, types = "features/name", "features/feature_type"
        features = _texts(group[names if names in group else "gene_names"])
        kinds = _texts(group[types]) if types in group else [GENES] * len(features)
        return by_type(matrix, _texts(group["barcodes"]), features, kinds)


def read_samples(folder: Path, request: Request, limit: SizeLimit) -> Cells:
    """Concatenate the samples of a cellranger multi run. The obs column `sample` names each cell's sample."""
    samples = {}
    for name, path in sample_matrices(folder).items():
        with blaming(path, "Cell Ranger"):
            reader = matrix_folders.read if matrix_folders.is_matrix_file(path) else read
            samples[name] = reader(path, request, limit).sources
    first = next(iter(samples.values()))
    if any([m.columns for m in own] != [m.columns for m in first] for own in samples.values()):
        raise DataError(f"The samples in {folder} differ in their features. Give one sample's matrix.")
    names = [name for name, own in samples.items() for _ in own[0].ids or []]
    cells = [cell for own in samples.values() for cell in own[0].ids or []]
    if len(set(cells)) < len(cells):
        cells = [f"{name}_{cell}" for name, cell in zip(names, cells, strict=True)]
    found = Cells(obs={"sample": pd.Series(names, cells)})
    for parts in zip(*samples.values(), strict=True):
        matrix = sparse.vstack([part.value for part in parts], "csr")
        found.sources.append(replace(parts[0], value=matrix, ids=cells))
    if len(samples) > 1:
        found.notes.append(
            f"The cells of the samples {listing(samples)} are read together. To keep the samples from "
            f"becoming the clusters, give 'sample' for {option('batch')}."
        )
    return found


def _texts(dataset: h5py.Dataset) -> list[str]:
    return dataset.asstr("utf-8")[()].tolist()
