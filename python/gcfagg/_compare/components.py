"""The input of the baselines ("peers"): each view reduced by the standard method for its data type.

None of gcfagg's own preprocessing is used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._data import Views
from .._data.matrices import dense

_COMPONENTS = 30
_VARIABLE_GENES = 2000


def joined_components(data: Views, kinds: Sequence[str]) -> np.ndarray:
    """Concatenate the views' components, scaled to equal total variance. A missing view gets the mean.

    `kinds` names each view's scaling, which selects its reduction.
    """
    blocks = []
    for view, has, n_nan, kind in zip(data.views, data.present.T, data._nan_cells, kinds, strict=True):
        values = view if has.all() else view[has]
        if n_nan:
            values = SimpleImputer(keep_empty_features=True).fit_transform(values)
        components = _RECIPES.get(kind, _standardised)(values)
        components = components - components.mean(axis=0)
        blocks.append(np.zeros((len(data), components.shape[1])))
        blocks[-1][has] = components / (np.linalg.norm(components) / np.sqrt(len(components)) or 1)
    return np.hstack(blocks)


def _principal(values: Any) -> np.ndarray:
    if sparse.issparse(values) and min(values.shape) <= _COMPONENTS + 1:
        values = values.toarray()
    width = min(_COMPONENTS, *values.shape)
    return PCA(width, random_state=0).fit_transform(values.astype(np.float32, copy=False))


def _standardised(values: Any) -> np.ndarray:
    return _principal(StandardScaler(with_mean=not sparse.issparse(values)).fit_transform(values))


def _variable_genes(logs: Any) -> np.ndarray:
    """As in scanpy's tutorial: the most dispersed genes, as z-scores that are cut off at 10."""
    logs = sparse.csr_matrix(logs, dtype=np.float32)
    means, variances = mean_variance_axis(logs, axis=0)
    dispersions = variances / (np.abs(means) + 0.05)  # or genes seen in one cell would win
    genes = np.argsort(dispersions)[-_VARIABLE_GENES:]
    return _principal(StandardScaler(copy=False).fit_transform(logs[:, genes].toarray()).clip(-10, 10))


def _counts(values: Any) -> np.ndarray:
    counts = sparse.csr_matrix(values, dtype=np.float32)
    typical_total = np.median(np.asarray(counts.sum(axis=1)))
    return _variable_genes(_signed_log(normalize(counts, "l1") * np.float32(typical_total)))


def _antibodies(values: Any) -> np.ndarray:
    """Centred log-ratios."""
    logs = _signed_log(dense(values).astype(np.float32))
    return _standardised(logs - logs.mean(axis=1, keepdims=True))


def _peaks(values: Any) -> np.ndarray:
    """Latent semantic indexing as Signac does it, without the first component, which measures depth."""
    is_open = sparse.csr_matrix(values > 0, dtype=np.float32)
    rarity = is_open.shape[0] / is_open.getnnz(axis=0).clip(1)
    components = _singular(
        _signed_log(normalize(is_open, "l1") @ sparse.diags(1e4 * rarity)), _COMPONENTS + 1
    )
    return StandardScaler().fit_transform(components[:, 1:] if components.shape[1] > 1 else components)


def _words(values: Any) -> np.ndarray:
    """Latent semantic analysis of TF-IDF, with documents compared by their angle."""
    words = sparse.csr_matrix(values, dtype=np.float32)
    rarity = np.log((1 + words.shape[0]) / (1 + words.getnnz(axis=0)))
    return normalize(_singular(normalize(_signed_log(words) @ sparse.diags(rarity)), _COMPONENTS))


def _singular(matrix: sparse.csr_matrix, width: int) -> np.ndarray:
    if min(matrix.shape) <= width:
        return _principal(matrix)
    return TruncatedSVD(width, random_state=0).fit_transform(matrix.astype(np.float32))


def _signed_log(values: Any) -> Any:
    if sparse.issparse(values):
        return sparse.csr_matrix((_signed_log(values.data), values.indices, values.indptr), values.shape)
    return np.copysign(np.log1p(np.abs(values)), values)


_RECIPES: dict[str, Callable[[Any], np.ndarray]] = {
    "counts": _counts,
    "lognorm": _variable_genes,
    "antibodies": _antibodies,
    "peaks": _peaks,
    "tfidf": _words,
    "reduced": lambda values: dense(values[:, :_COMPONENTS]),
    "proportions": lambda values: _principal(normalize(values)),
    **dict.fromkeys(("none", "view", "binary"), _principal),
}
