"""`fit --annotate` for scanpy: an .h5mu or .h5ad file of the data with its clusters."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.errors import import_extra
from .._data.spelling import as_text
from .._estimators.annotation import annotate, hdf5_names
from .._io.formats.workbook import Formatted
from .._io.written import written_columns

SUFFIXES = (".h5mu", ".h5ad")


def check(path: Path, sources: list[Path]) -> None:
    import_extra("mudata" if _is_mudata(path) else "anndata", "single-cell", f"Writing {path.name}")
    if not _is_mudata(path) and _suffixes(sources) != [".h5ad"]:
        raise ValueError(
            "--annotate writes an .h5ad only for data from one .h5ad file: end the name in .h5mu"
        )


def write(path: Path, sources: list[Path], data: Views, model: Any) -> None:
    import anndata

    with (
        _pulling_no_columns() if _is_mudata(path) else nullcontext(),
        # Files from pandas 3 hold nullable strings, which anndata 0.12 reads but writes only on request.
        anndata.settings.override(allow_write_nullable_strings=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # about old layouts and duplicate gene names in the input
        cells = _mudata(sources, data) if _is_mudata(path) else anndata.read_h5ad(sources[0])
        annotate(cells, model, "gcfagg")
        cells.write(path)


def _is_mudata(path: Path) -> bool:
    return path.suffix.lower() == ".h5mu"


def _pulling_no_columns() -> AbstractContextManager[object]:
    """Keep mudata from copying each modality's columns into the global `obs` and `var`.

    mudata 0.4 replaced `set_options` with `settings`.
    """
    import mudata

    override = mudata.settings.override if hasattr(mudata, "settings") else mudata.set_options
    return override(pull_on_update=False)


def _suffixes(sources: list[Path]) -> list[str]:
    return [source.suffix.lower() for source in sources]


def _mudata(sources: list[Path], data: Views) -> Any:
    """A MuData of the complete input files if they are .h5mu or .h5ad, or else one built from the views."""
    import anndata
    import mudata

    if _suffixes(sources) == [".h5mu"]:
        return mudata.read_h5mu(sources[0])
    if set(_suffixes(sources)) == {".h5ad"} and len({source.stem for source in sources}) == len(sources):
        return mudata.MuData({source.stem: anndata.read_h5ad(source) for source in sources})
    known = {name: values for name in ("labels", "batch") if (values := getattr(data, name)) is not None}
    if data.batch is not None and data.batch.ndim == 2:
        known["batch"] = [", ".join(map(str, row)) for row in data.batch]
    obs = pd.DataFrame(known, index=list(map(str, data.sample_ids)))
    modalities = {}
    for v, name in enumerate(hdf5_names(data.view_names)):
        view, has = data.views[v], data.present[:, v]
        own = obs[has].copy()
        for column, cells in written_columns(data, v):
            values, heading = _for_obs(cells), hdf5_names([column.name])[0]
            if heading in known and (as_text(values) != as_text(own[heading].to_numpy())).any():
                heading = f"{name}_{heading}"  # the labels or batches that were used keep their name
            if column.role != "feature" or values.dtype == object:  # X has the others
                own[heading] = values
        modalities[name] = anndata.AnnData(view if has.all() else view[has], own)
        modalities[name].var_names = data.column_names[v] or [f"{name}_{j}" for j in range(view.shape[1])]
    return mudata.MuData(modalities)


def _for_obs(cells: np.ndarray) -> np.ndarray:
    """Numbers if all the cells are, and otherwise text."""
    if cells.dtype != object:
        return as_text(cells) if cells.dtype.kind == "M" else cells
    shown = [cell.shown if isinstance(cell, Formatted) else cell for cell in cells]
    values = pd.Series([None if pd.isna(cell) or cell == "" else cell for cell in shown], dtype=object)
    if {type(cell) for cell in values.dropna()} <= {int, float} and values.notna().any():
        return pd.to_numeric(values).to_numpy()
    return as_text(values.to_numpy())
