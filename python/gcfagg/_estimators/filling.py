"""Filling scattered NaN cells with their column's mean in the training data."""

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.matrices import View, row_blocks
from .._training.memory import HOST, require_memory


def column_means(data: Views) -> list[np.ndarray]:
    """Over the known cells of the samples that have the view; 0 for a column with none."""
    means = []
    for v, (view, width) in enumerate(zip(data.views, data.widths, strict=True)):
        sums, counts = np.zeros(width), np.full(width, data.present[:, v].sum())
        for rows in row_blocks(view):
            block = view[rows][data.present[rows, v]]
            if sparse.issparse(block):
                holes = np.isnan(block.data)
                sums += np.bincount(block.indices[~holes], block.data[~holes], minlength=width)
                counts -= np.bincount(block.indices[holes], minlength=width)
            else:
                sums += np.nansum(block, axis=0, dtype=np.float64)
                counts -= np.isnan(block).sum(axis=0)
        means.append(sums / np.maximum(counts, 1))
    return means


def filled(data: Views, means: list[np.ndarray]) -> Views:
    """Views with NaN cells are copied, and the caller's are left as they were."""
    views = [
        _filled_copy(view, mean) if count else view
        for view, mean, count in zip(data.views, means, data._nan_cells, strict=True)
    ]
    return data._with(views=views, _nan_cells=[0] * data.n_views)


def _filled_copy(view: View, mean: np.ndarray) -> View:
    if sparse.issparse(view):
        copy = view.copy()
        holes = np.isnan(copy.data)
        copy.data[holes] = mean[copy.indices[holes]]
        return copy
    require_memory(HOST, {"a copy of a view with its NaN cells filled: fill them in the file": view.nbytes})
    copy = np.array(view)
    np.copyto(copy, mean, where=np.isnan(copy), casting="same_kind")
    return copy
