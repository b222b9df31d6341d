"""From single-cell files to variables: their modalities, and the labels and batches in obs."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from .._data import cells as single_cell
from .._data import names
from .._data.alignment import Source
from .._data.cells import Cells, Request, is_named
from .._data.errors import listing, option
from .._data.spelling import as_text, is_discrete
from .formats import anndata_files, cell_ranger, matrix_folders
from .formats.checks import blaming
from .options import Options
from .outcomes import typed
from .variable import Unreadable, Variable, having, matching

_READERS = {
    "AnnData": anndata_files.read,
    "Zarr": anndata_files.read_zarr,
    "Cell Ranger": cell_ranger.read,
    "cellranger multi": cell_ranger.read_samples,
    "mtx": matrix_folders.read,
}


def hdf5_kind(path: Path) -> str:
    with blaming(path, "hdf5"), h5py.File(path, "r") as file:
        return (
            "AnnData" if anndata_files.holds(file) else "Cell Ranger" if cell_ranger.holds(file) else "hdf5"
        )


def cell_variables(
    kinds: dict[Path, str],
    file_names: dict[Path, str],
    others: list[Variable],
    options: Options,
    notes: list[str],
) -> list[Variable]:
    """Read the single-cell files as variables. `others` are the variables of the files in other formats."""
    file_names = file_names | matrix_folders.names_of([path for path in kinds if kinds[path] == "mtx"])
    files = [Variable(file_names[path], path=path, is_file=True) for path in kinds]
    meant = [{v.path for v in matching([*files, *others], name)} for name in options.views]
    columns = [*options.wanted("labels"), *options.wanted("batch"), *options.wanted("describe")]
    sources: dict[Path, Cells] = {}
    for path, kind in kinds.items():
        is_whole = any(path in paths for paths in meant)
        if meant and all(meant) and not is_whole and not columns:  # views= names other files only
            sources[path] = Cells([Source(file_names[path])])
            continue
        with blaming(path, kind):
            request = Request(options.views, options.layer, columns, path.stem, is_whole)
            sources[path] = _READERS[kind](path, request, options.limit)
    single_cell.check_layer(list(sources.values()), options.layer)
    n_data_files = sum(not options.is_side_file(path) for path in {*kinds, *(v.path for v in others)})
    variables = []
    for path, held in sources.items():
        named = single_cell.qualified(held.sources, file_names[path]) if n_data_files > 1 else held.sources
        variables += [_view(source, path, own.name) for source, own in zip(named, held.sources, strict=True)]
        notes += _notes(held, path, options)
    chosen = [v for v in variables if any(v in matching(variables, name) for name in options.views)]
    single_cell.check_not_separate_samples(chosen or variables)
    return variables + _columns(sources, others, options, notes)


def _view(source: Source, path: Path, key: str) -> Variable:
    view = Variable(**vars(source), path=path, key=key, role="view", is_file=True)
    return replace(view, value=Unreadable("not asked for")) if source.value is None else view


def _notes(source: Cells, path: Path, options: Options) -> list[str]:
    notes = list(source.notes)
    if source.from_layer:
        notes.append(f"Read in place of X, in {path.name}: {listing(source.from_layer)}.")
    if source.spare and not options.views:
        notes.append(f"Not used in {path.name}: {listing(source.spare)}.")
    matrices = [own.value for own in source.sources if own.value is not None]
    are_counts = all(map(sparse.issparse, matrices)) and len({matrix.shape[0] for matrix in matrices}) == 1
    if are_counts and (n_empty := np.count_nonzero(sum(np.diff(matrix.indptr) for matrix in matrices) == 0)):
        notes.append(
            f"{n_empty} cells of {path.name} have no counts at all. Cell Ranger's raw matrix holds empty "
            "droplets too: give the filtered one."
        )
    return notes


def _columns(
    sources: dict[Path, Cells], others: list[Variable], options: Options, notes: list[str]
) -> list[Variable]:
    """The columns of obs that are labels, batches or outcomes.

    They are chosen by name and never by their values, since obs also holds clusterings and quality metrics.
    """
    obs: dict[str, Any] = {}
    for source in sources.values():
        single_cell.add_columns(obs, source.obs)
    homes = {name: path for path, source in reversed(sources.items()) for name in source.obs}
    asked = [(role, wanted) for role in ("labels", "batch", "describe") for wanted in options.wanted(role)]
    chosen = []
    for role, wanted in asked:
        if role not in options.side_files or options.side_files[role][1]:
            found = [wanted] if wanted in obs else [name for name in obs if is_named(name, [wanted])]
            if obs and not found and not others and role not in options.remembered:
                single_cell.obs_column(obs, wanted, role)
            chosen += [(name, role) for name in sorted(found, key=len)[-1:]]
    if options.labels is None and not having(others, "labels"):
        found = [
            name for name in obs if ":" not in name and names.is_cell_type(name) and name not in dict(chosen)
        ]
        if len(found) > 1:
            notes.append(f"No labels are taken: choose among {listing(found)} with {option('labels')}.")
        else:
            chosen += [(name, "labels") for name in found]
    return [_column(name, obs[name], homes[name], role) for name, role in chosen]


def _column(name: str, column: Any, path: Path, role: str) -> Variable:
    if role == "describe":
        values = typed(column.rename(name))
    elif (cells := column.astype(object).infer_objects()).dtype.kind in "iuf":
        values, are_codes = cells.to_numpy(), role == "batch" or column.dtype == "category"
        values = as_text(values).astype(str) if are_codes and not is_discrete(values) else values
    else:
        values = cells.where(cells.notna(), "").to_numpy(str)
    return Variable(
        name, values, list(map(str, column.index)), origin="table", path=path, key=name, role=role
    )
