"""A fit's results, written into an AnnData or MuData where scanpy looks for them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._blocks import dense_blocks

_NEIGHBOURS = 15


def annotate(cells: Any, model: Any, key: str) -> None:
    """Rows are matched by cell name. A cell that was not clustered gets NaN, and no neighbours."""
    ids = pd.Index(model.sample_ids_).astype(str)
    names = list(map(str, range(model.n_clusters_)))
    clusters = pd.Series(pd.Categorical.from_codes(model.labels_, names), ids).cat.remove_unused_categories()
    for part in (cells, *getattr(cells, "mod", {}).values()):  # rank_genes_groups takes one modality
        part.obs[key] = clusters.reindex(part.obs_names)
        part.uns.pop(f"{key}_colors", None)  # scanpy's, for an earlier number of clusters

    def by_cell(values: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.DataFrame(values, ids, columns).reindex(cells.obs_names)

    cells.obs[f"{key}_confidence"] = by_cell(model.confidence_)[0]
    cells.obsm[f"X_{key}"] = by_cell(model.embedding_).to_numpy()
    cells.obsm[f"{key}_view_weights"] = by_cell(model.sample_view_weights_, hdf5_names(model.view_names_))
    graphs = _graphs(model, ids.get_indexer(cells.obs_names))
    _add_neighbours(cells, graphs, key, slot=key, prefix=f"{key}_")
    cells.uns[key]["params"] |= {"n_clusters": int(model.n_clusters_), "random_state": int(model.seed_)}
    cells.uns[key] |= {"has_structure": bool(model.has_structure_), "stability": np.asarray(model.stability_)}
    # scanpy's default slot too, unless that holds a graph of the user's.
    made_by = cells.uns.get("neighbors", {}).get("params", {}).get("gcfagg")
    if made_by is not None or not ("neighbors" in cells.uns or set(graphs) & set(cells.obsp)):
        _add_neighbours(cells, graphs, key, slot="neighbors", prefix="")


def hdf5_names(names: list[str]) -> list[str]:
    return [name.replace("/", "_") for name in names]


def _add_neighbours(cells: Any, graphs: dict[str, Any], key: str, *, slot: str, prefix: str) -> None:
    for name, graph in graphs.items():
        cells.obsp[prefix + name] = graph
    # scanpy takes `method` to say whether the weights are UMAP's kind: symmetric, and from 0 to 1.
    usual = max(2, int(np.median(np.diff(graphs["distances"].indptr))))
    params = {"method": "umap", "metric": "euclidean", "n_neighbors": usual, "use_rep": f"X_{key}"}
    cells.uns[slot] = {f"{name}_key": prefix + name for name in graphs} | {"params": params | {"gcfagg": key}}


def _graphs(model: Any, rows: np.ndarray) -> dict[str, Any]:
    """The graph that was cut into clusters, and its edges' lengths in the embedding."""
    points, weights = model.embedding_, model.neighbour_graph_
    if weights is None:  # a recipe that clusters without a graph
        from sklearn.neighbors import kneighbors_graph

        weights = kneighbors_graph(points, min(_NEIGHBOURS, len(points) - 1))
        weights = (weights + weights.T) / 2
    edges = sparse.coo_matrix(weights, dtype=np.float32)
    lengths = np.empty_like(edges.data)
    for block in dense_blocks(edges.nnz, points.shape[1]):
        lengths[block] = np.linalg.norm(points[edges.row[block]] - points[edges.col[block]], axis=1)
    place = np.full(len(points), -1)
    place[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    ends = place[edges.row], place[edges.col]
    kept = np.minimum(*ends) >= 0
    return {
        name: sparse.csr_matrix((values[kept], (ends[0][kept], ends[1][kept])), shape=(len(rows), len(rows)))
        for name, values in (("connectivities", edges.data), ("distances", lengths))
    }
