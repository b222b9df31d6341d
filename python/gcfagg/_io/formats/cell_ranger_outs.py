"""The folders that Cell Ranger and Xenium write: which of their many files hold the cells' counts."""

from __future__ import annotations

import re
from pathlib import Path

from ..._data.errors import DataError
from . import matrix_folders

SAMPLES = "per_sample_outs"  # of cellranger multi
_FILTERED = re.compile(r"(.*?)(sample_)?(filtered_(feature|peak)_bc_matrix|cell_feature_matrix)(\.h5)?")


def without_by_products(paths: list[Path]) -> list[Path]:
    """Keep each run's filtered matrix, and drop the folder's other entries that have the run's prefix."""
    if samples := [path for path in paths if path.name == SAMPLES]:
        return samples
    runs = {match[1]: path for path in sorted(paths) if (match := _FILTERED.fullmatch(path.name))}  # .h5 wins
    return [path for path in paths if path in runs.values() or not path.name.startswith(tuple(runs))]


def is_output(path: Path) -> bool:
    """Whether a folder inside another holds counts."""
    return path.name == SAMPLES or bool(_FILTERED.fullmatch(path.name))


def sample_matrices(folder: Path) -> dict[str, Path]:
    """Each cellranger multi sample's .h5 or .mtx file. Up to version 9, it is in the subfolder `count`."""
    found = {}
    for sample in sorted(path for path in folder.iterdir() if path.is_dir()):
        outputs = [path for path in (*sample.glob("*"), *sample.glob("count/*")) if is_output(path)]
        files = [file for path in outputs for file in filter(matrix_folders.is_matrix_file, path.glob("*"))]
        if not (files := [*filter(Path.is_file, outputs), *files]):
            raise DataError(f"{sample} holds no sample_filtered_feature_bc_matrix, as .h5 or as a folder.")
        found[sample.name] = files[0]
    if not found:
        raise DataError(f"{folder} holds no sample.")
    return found
