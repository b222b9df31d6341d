"""Tools in scverse's calling convention: they take an AnnData or MuData, and write into it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from ._data.cells import Request, is_cells
from ._estimators import DSIMVCPlusPlus, GCFAgg
from ._estimators.annotation import annotate, rehearse_annotating
from ._io import as_views

__all__ = ["cluster"]


def cluster(
    mdata: Any,
    n_clusters: int | str | Sequence[int] = "auto",
    key_added: str = "gcfagg",
    *,
    views: Sequence[str] | None = None,
    layer: str | Sequence[str] | None = None,
    batch: Any = None,
    keep_columns: str | Sequence[str] | None = None,
    random_state: int | None = 0,
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster cells by all their modalities: with GCFAgg or, if some lack a modality, with DSIMVC++.

    With KEY for `key_added`, it writes `obs[KEY]` (in each modality too), `obs[KEY_confidence]`,
    `obsm[X_KEY]`, `obsm[KEY_view_weights]`, `obsp[KEY_connectivities]`, `obsp[KEY_distances]` and `uns[KEY]`.
    The graph also becomes scanpy's default one, unless the data has such a graph from elsewhere.

    Args:
        mdata: A MuData; or an AnnData, alone or with proteins in obsm or several `var["feature_types"]`.
        n_clusters: A number, several to choose from, or "auto".
        key_added: The name under which the results are stored.
        views: The modalities to use, or entries of obsm and layers, as in "rna:X_pca".
        layer: The layer to read in place of X wherever it exists, or "raw"; or MODALITY:LAYER for each.
        batch: The column or columns of obs with each cell's donor or site, or those values.
        keep_columns: Features or modalities to use although they are named like hashtags or controls.
        random_state: The seed.
        copy: Write into a copy.
        options: For the estimator, such as `scaling` or `device`.

    Returns:
        The copy if one was asked for, and otherwise None.
    """
    if not is_cells(mdata):
        raise TypeError(
            f"tl.cluster writes into an AnnData or MuData, not {type(mdata).__name__}. Other data goes to "
            "GCFAgg(...).fit."
        )
    request, keep = Request(_names(views), _names(layer)), [*_names(views), *_names(keep_columns)]
    data = as_views(mdata, allow_nan=True, batch=batch, keep=keep, request=request)
    for note in data._unused:
        warnings.warn(note, stacklevel=2)
    held = [part.obs_names for part in getattr(mdata, "mod", {}).values()]
    if held and set(mdata.obs_names) != set().union(*held):
        raise ValueError("The modalities' cells have changed since obs was made. Call mdata.update() first.")
    estimator = GCFAgg if data.is_complete else DSIMVCPlusPlus
    model = estimator(n_clusters, random_state=random_state, **options)
    mdata = mdata.copy() if copy else mdata
    rehearse_annotating(mdata, data, key_added)
    annotate(mdata, model.fit(data), key_added)
    return mdata if copy else None


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
