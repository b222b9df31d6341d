"""Writes clustering results into an AnnData or MuData, in the slots where scanpy looks for them."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from .._blocks import dense_blocks
from .._data import Views
from .levels import OtherLevels
from .placeholder import Placeholder

_NEIGHBOURS = 15


class _Entry(NamedTuple):
    part: Any  # an AnnData or MuData
    slot: str
    name: str
    value: Any

    @property
    def holder(self) -> Any:
        """The slot, such as `obs`. Not cached: the first write copies an AnnData view, with new slots."""
        return getattr(self.part, self.slot)


def annotate(cells: Any, model: Any, key: str, others: pd.Series | None = None) -> None:
    """Write a fit's results under `key`. Rows are matched by cell name.

    A cell that was not clustered gets NaN, and no neighbours. If only some groups were subclustered, `others`
    holds the labels that the remaining cells keep.
    """
    _write(cells, _entries(cells, model, key, others), key)


def annotate_new(cells: Any, model: Any, key: str, assigned: pd.DataFrame, embedding: np.ndarray) -> None:
    """Write the results for new cells that a model was applied to. `assigned` is what `assign` returns."""
    _check_can_be_saved(key)
    ids = assigned.index.astype(str)
    entries = [*_cluster_entries(cells, model, key, assigned.cluster.set_axis(ids))]
    for name in ("confidence", "novelty"):
        entries.append(
            _Entry(cells, "obs", f"{key}_{name}", assigned[name].set_axis(ids).reindex(cells.obs_names))
        )
    points = pd.DataFrame(embedding, ids).reindex(cells.obs_names).to_numpy(copy=True)
    entries.append(_Entry(cells, "obsm", f"X_{key}", points))
    if "stability" in cells.uns.get(key, {}) and hasattr(model, "stability_"):  # the clusters may be edited
        params = cells.uns[key].get("params", {}) | {"n_clusters": int(model.n_clusters_)}
        own = {**cells.uns[key], "params": params, "stability": np.asarray(model.stability_)}
        entries.append(_Entry(cells, "uns", key, own))
    _write(cells, entries, key)


def _write(cells: Any, entries: Iterable[_Entry], key: str) -> None:
    entries = list(entries)
    for entry in entries:
        entry.holder[entry.name] = entry.value
    for part in _parts(cells):
        # Only some calls write these. A record tells an outdated one from a user's column of the same name.
        optional = {f"{key}_name", f"{key}_novelty"}
        written = optional & {entry.name for entry in entries if entry.part is part}
        for name in optional.intersection(part.uns.pop(f"{key}_columns", ()), part.obs.columns) - written:
            del part.obs[name]
        if written:
            part.uns[f"{key}_columns"] = sorted(written)
        for name in (key, f"{key}_name"):
            part.uns.pop(f"{name}_colors", None)  # scanpy's palette for the earlier clusters


def rehearse_annotating(cells: Any, data: Views, key: str) -> None:
    """A dry run: raise whatever `annotate` would raise after a fit of `data`, and leave `cells` unchanged."""
    _check_can_be_saved(key)
    for entry in list(_entries(cells, Placeholder(data), key)):
        earlier = {entry.name: entry.holder[entry.name]} if entry.name in entry.holder else {}
        try:
            entry.holder[entry.name] = entry.value
        finally:
            if earlier:
                entry.holder[entry.name] = earlier[entry.name]
            elif entry.name in entry.holder:
                del entry.holder[entry.name]


def _check_can_be_saved(key: str) -> None:
    from anndata.io import read_elem, write_elem

    try:
        with h5py.File(io.BytesIO(), "w") as file:
            write_elem(file, "obs", pd.DataFrame({key: pd.Categorical([0])}))
            read_elem(file["obs"])[key]  # anndata 0.12 writes under an empty name, but cannot read it
    except Exception as error:  # which names it refuses, and how, depends on the version
        raise ValueError(f"anndata could not save results under key_added={key!r}: {error}") from error


def _parts(cells: Any) -> list[Any]:
    return [cells, *getattr(cells, "mod", {}).values()]


def _cluster_entries(
    cells: Any, model: Any, key: str, labels: pd.Series, others: pd.Series | None = None
) -> Iterator[_Entry]:
    numbers = list(map(str, range(model.n_clusters_)))
    names = getattr(model, "cluster_names_", numbers)
    if others is not None:
        columns = {key: names}
    else:
        columns = {key: numbers} if names == numbers else {key: numbers, f"{key}_name": names}
    for column, categories in columns.items():
        clusters = pd.Series(pd.Categorical.from_codes(labels, categories), labels.index)
        if others is not None:
            every = pd.CategoricalDtype(list(dict.fromkeys([*others.cat.categories, *categories])))
            clusters = pd.concat([clusters.astype(every), others.astype(every)])
        clusters = clusters.cat.remove_unused_categories()
        for part in _parts(cells):  # rank_genes_groups takes one modality
            yield _Entry(part, "obs", column, clusters.reindex(part.obs_names))


def _entries(cells: Any, model: Any, key: str, others: pd.Series | None = None) -> Iterator[_Entry]:
    ids = pd.Index(model.sample_ids_).astype(str)
    yield from _cluster_entries(cells, model, key, pd.Series(model.labels_, ids), others)
    levels = {
        f"k{count}": pd.Categorical.from_codes(labels, list(map(str, range(count))))
        for count, labels in sorted(_levels(model).items())
    }
    yield _Entry(cells, "obsm", f"{key}_levels", pd.DataFrame(levels, ids).reindex(cells.obs_names))

    def by_cell(values: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.DataFrame(values, ids, columns).reindex(cells.obs_names)

    yield _Entry(cells, "obs", f"{key}_confidence", by_cell(model.confidence_)[0])
    # Copied, since pandas 3 would return a read-only array.
    yield _Entry(cells, "obsm", f"X_{key}", by_cell(model.embedding_).to_numpy(copy=True))
    weights = by_cell(model.sample_view_weights_, hdf5_names(model.view_names_))
    yield _Entry(cells, "obsm", f"{key}_view_weights", weights)

    graphs = _graphs(model, ids.get_indexer(cells.obs_names))
    yield from (_Entry(cells, "obsp", f"{key}_{name}", graph) for name, graph in graphs.items())
    own = _graph_description(graphs, key, prefix=f"{key}_")
    own["params"] |= {"n_clusters": int(model.n_clusters_), "random_state": int(model.seed_)}
    own |= {"has_structure": bool(model.has_structure_), "stability": np.asarray(model.stability_)}
    yield _Entry(cells, "uns", key, own)
    # Also fill scanpy's default slots, unless they hold the user's graph or ours covers only some cells.
    made_by = cells.uns.get("neighbors", {}).get("params", {}).get("gcfagg")
    is_free = made_by is not None or not ("neighbors" in cells.uns or set(graphs) & set(cells.obsp))
    if is_free and others is None:
        yield from (_Entry(cells, "obsp", name, graph) for name, graph in graphs.items())
        yield _Entry(cells, "uns", "neighbors", _graph_description(graphs, key, prefix=""))


def _levels(model: Any) -> dict[int, np.ndarray]:
    """The labels for each number of clusters that was tried, and for the numbers next to the model's."""
    if isinstance(model, Placeholder):
        return {model.n_clusters_: model.labels_}
    return OtherLevels(model).labels(slice(None)) | getattr(model, "candidate_labels_", {})


def hdf5_names(names: list[str]) -> list[str]:
    return [name.replace("/", "_") for name in names]


def _graph_description(graphs: dict[str, Any], key: str, *, prefix: str) -> dict[str, Any]:
    # scanpy takes `method` to say whether the weights are UMAP's kind: symmetric, and from 0 to 1.
    usual = max(2, int(np.median(np.diff(graphs["distances"].indptr))))
    params = {"method": "umap", "metric": "euclidean", "n_neighbors": usual, "use_rep": f"X_{key}"}
    return {f"{name}_key": prefix + name for name in graphs} | {"params": params | {"gcfagg": key}}


def _graphs(model: Any, rows: np.ndarray) -> dict[str, Any]:
    """scanpy's "connectivities" and "distances": the kNN graph, and its edges' lengths in the embedding."""
    points, weights = model.embedding_, model.neighbour_graph_
    if weights is None:  # the model clustered without a graph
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
