"""Tools in scverse's calling convention: they take an AnnData or MuData, and write into it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._data import Views
from ._data.blank_rows import padded
from ._data.cells import USUAL, Request, is_cells, obs_column, unpack
from ._data.errors import listing
from ._estimators import DSIMVCPlusPlus, GCFAgg, new_samples
from ._estimators.annotation import annotate, annotate_new, rehearse_annotating
from ._io import as_views

__all__ = ["cluster", "ingest"]

_KEY = "gcfagg"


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
    restrict_to: tuple[str, Sequence[Any]] | None = None,
    return_model: bool = False,
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster cells by all their modalities: with GCFAgg or, if some lack a modality, with DSIMVC++.

    For n cells in V modalities, and with KEY for `key_added`, it writes:

    - `obs[KEY]`, the clusters, in each modality too, and `obs[KEY_confidence]`;
    - `obsm[X_KEY]`, the embedding, of shape (n, d), and `obsm[KEY_view_weights]`, of shape (n, V);
    - `obsm[KEY_levels]`, a DataFrame of the clusters at other levels, with columns such as "k4";
    - `obsp[KEY_connectivities]` and `obsp[KEY_distances]`, the kNN graph, of shape (n, n). It also becomes
      scanpy's default graph, unless the data has one from elsewhere;
    - `uns[KEY]`, with each cluster's `stability`.

    Args:
        mdata: A MuData; or an AnnData, alone or with proteins in obsm or several `var["feature_types"]`.
        n_clusters: A number, several to choose from, or "auto".
        key_added: The name under which the results are stored.
        views: The modalities to use, or entries of obsm and layers, as in "rna:X_pca".
        layer: The layer to read in place of X wherever it exists, or "raw"; or MODALITY:LAYER for each.
        batch: The column or columns of obs with each cell's patient or site, or those values.
        keep_columns: Features or modalities to use although they are named like hashtags or controls.
        random_state: The seed.
        restrict_to: A column of obs and some of its values, as for scanpy's `leiden`. Only those cells are
            clustered, into "3,0", "3,1" and so on, and the others keep their value. The default key
            becomes "gcfagg_R".
        return_model: Return the fitted estimator, which can be edited, saved, and given to `ingest`.
        copy: Write into a copy.
        options: For the estimator, such as `scaling` or `device`.

    Returns:
        The copy or the estimator, if one was asked for; both, in that order, if both were; or None.

    Examples:
        >>> import anndata, gcfagg, numpy as np
        >>> rates = np.repeat([[9, 1], [1, 9]], 30, axis=0).repeat(10, axis=1)  # two types of 30 cells
        >>> cells = anndata.AnnData(np.random.default_rng(0).poisson(rates))
        >>> gcfagg.tl.cluster(cells, 2, settings={"steps": 10})  # few steps, to be quick
        >>> cells.obs["gcfagg"].value_counts().tolist()
        [30, 30]
    """
    _check_are_cells(mdata, "tl.cluster", "GCFAgg(...).fit")
    request, keep = Request(_names(views), _names(layer)), [*_names(views), *_names(keep_columns)]
    data = as_views(mdata, allow_nan=True, batch=batch, keep=keep, request=request)
    for note in data._unused:
        warnings.warn(note, stacklevel=2)
    # The model keeps these, so that new cells are read in the same way.
    data.schema.options |= {name: own for name in ("views", "layer") if (own := getattr(request, name))}
    others, prefix = None, ""
    if restrict_to is not None:
        data, others, prefix = _restricted(data, mdata, restrict_to)
        key_added = f"{_KEY}_R" if key_added == _KEY else key_added
    estimator = GCFAgg if data.is_complete else DSIMVCPlusPlus
    model = estimator(n_clusters, random_state=random_state, **options)
    mdata = mdata.copy() if copy else mdata
    rehearse_annotating(mdata, data, key_added)
    model = model.fit(data)
    if restrict_to is not None:
        model = model.rename({number: f"{prefix},{number}" for number in range(model.n_clusters_)})
    annotate(mdata, model, key_added, others)
    if return_model:
        return (mdata, model) if copy else model
    return mdata if copy else None


def ingest(
    query: Any,
    model: Any,
    key_added: str = "gcfagg",
    *,
    views: Sequence[str] | None = None,
    layer: str | Sequence[str] | None = None,
    batch: Any = None,
    copy: bool = False,
) -> Any:
    """Map cells onto a reference: transfer its clusters and their names, and embed the cells beside it.

    The cells may lack whole modalities, and may have other features, which are matched by name. With KEY for
    `key_added`, it writes `obs[KEY]` and, if clusters have names, `obs[KEY_name]` (in each modality too);
    `obs[KEY_confidence]`, `obs[KEY_novelty]`; and `obsm[X_KEY]`, of shape (n, d), in the reference's space.

    Args:
        query: A MuData or AnnData. It may be the reference itself, to store clusters that were edited.
        model: A fitted estimator, as from `cluster(..., return_model=True)` or `GCFAgg.load`.
        key_added: The name under which the results are stored.
        views, layer, batch: As for `cluster`. By default, those of the reference wherever the query has them.
        copy: Write into a copy.

    Returns:
        The copy if one was asked for, and otherwise None.

    Raises:
        ValueError: If a modality has less than half of the features that the model uses.

    Examples:
        >>> import anndata, gcfagg, numpy as np
        >>> rates = np.repeat([[9, 1], [1, 9]], 30, axis=0).repeat(10, axis=1)  # two types of 30 cells
        >>> reference, query = (anndata.AnnData(np.random.default_rng(i).poisson(rates)) for i in (0, 1))
        >>> model = gcfagg.tl.cluster(reference, 2, return_model=True, settings={"steps": 10})
        >>> gcfagg.tl.ingest(query, model.rename({model.labels_[0]: "B", model.labels_[-1]: "T"}))
        >>> query.obs["gcfagg_name"].iloc[[0, -1]].tolist()
        ['B', 'T']
    """
    _check_are_cells(query, "tl.ingest", "the model's assign")
    if not hasattr(model, "_model"):
        raise TypeError("tl.ingest needs a fitted estimator, as from tl.cluster(..., return_model=True).")
    given = new_samples.read(model, query, None, batch, Request(_names(views), _names(layer)))
    data = model._matched(given, None)
    embedding = model._map(data, model._model.embed)
    query = query.copy() if copy else query
    annotate_new(query, model, key_added, model._assigned(data, embedding), padded(embedding, data))
    return query if copy else None


def _check_are_cells(data: Any, function: str, instead: str) -> None:
    if not is_cells(data):
        raise TypeError(
            f"{function} writes into an AnnData or MuData, not {type(data).__name__}. Other data goes to "
            f"{instead}."
        )
    held = [part.obs_names for part in getattr(data, "mod", {}).values()]
    if held and set(data.obs_names) != set().union(*held):
        raise ValueError("The modalities' cells have changed since obs was made. Call mdata.update() first.")


def _restricted(data: Views, cells: Any, restrict_to: Any) -> tuple[Views, pd.Series, str]:
    """Return the cells that `restrict_to` selects, the other cells' groups, and the new names' prefix."""
    if not isinstance(restrict_to, tuple | list) or len(restrict_to) != 2:
        raise ValueError('restrict_to takes a column of obs and its values, such as ("gcfagg", ["0", "2"]).')
    name, values = restrict_to
    values = list(map(str, np.atleast_1d(values).tolist()))
    column = (
        cells.obs[name] if name in cells.obs else obs_column(unpack(cells, USUAL).obs, name, "restrict_to")
    )
    groups = column.astype("category").cat.rename_categories(str)
    if unknown := [value for value in values if not (groups == value).any()]:
        raise ValueError(
            f"restrict_to names {unknown[0]!r}, but {name!r} holds {listing(groups.cat.categories)}."
        )
    is_chosen = groups.isin(values)
    chosen = data[pd.Index(data.sample_ids).astype(str).isin(groups.index[is_chosen])]
    return chosen, groups[~is_chosen], "-".join(values)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
