"""Label transfer from a reference to held-out cells, beside scanpy.tl.ingest.

    python benchmarks/label_transfer.py DATA_FOLDER [--seeds 3] [--cells 3000]

Needs the single-cell extra, scanpy, and a pynndescent that its `ingest` works with (scanpy 1.11.5 works with
0.5.13, and not with 0.8.2). `publish.py` puts the result in the docs.
"""

import argparse
import json
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import suite
from pages.new_data import RESULT, tables
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

import gcfagg

SETS = (
    "cite_inhouse",
    "cite_pbmc10x",
    "cite_bmmc_batches",
    "multiome_pbmc10k",
    "snare_cortex",
    "scicar_a549",
)
QUERIES = {"RNA": ["rna"], "all views": ["rna", "other"]}
CLUSTERS, NEIGHBOURS, COMPONENTS, VARIABLE_GENES = 25, 15, 30, 2000


def modalities(data: gcfagg.Views) -> dict[str, Any]:
    from anndata import AnnData

    obs = pd.DataFrame(index=[f"cell{i}" for i in data.sample_ids])
    return {
        name: AnnData(view.astype(np.float32), obs, pd.DataFrame(index=[f"{name}{j}" for j in range(width)]))
        for name, view, width in zip(QUERIES["all views"], data.views, data.widths, strict=True)
    }


def components(reference: Any, query: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """scanpy's usual steps for such a view, fitted on the reference, with a total variance of 1."""
    import scanpy as sc
    from sklearn.decomposition import PCA
    from sklearn.feature_extraction.text import TfidfTransformer

    both = [reference.copy(), query.copy()]
    if kind == "counts":
        depth = float(np.median(np.asarray(reference.X.sum(axis=1))))
        for part in both:
            sc.pp.normalize_total(part, target_sum=depth)
            sc.pp.log1p(part)
        if reference.n_vars > VARIABLE_GENES:
            sc.pp.highly_variable_genes(both[0], n_top_genes=VARIABLE_GENES)
            both = [part[:, both[0].var.highly_variable.to_numpy()] for part in both]
    matrices = [part.X for part in both]
    if kind == "antibodies":
        matrices = [np.log1p(x) - np.log1p(x).mean(axis=1, keepdims=True) for x in matrices]
    elif kind == "peaks":
        matrices = list(map(TfidfTransformer().fit(matrices[0]).transform, matrices))
    solver = "arpack" if sparse.issparse(matrices[0]) else "full"
    pca = PCA(min(COMPONENTS, reference.n_vars - 1), svd_solver=solver, random_state=0).fit(matrices[0])
    ours, theirs = (pca.transform(x) / np.sqrt(pca.explained_variance_.sum()) for x in matrices)
    return ours, theirs


def by_scanpy(parts: list[tuple[np.ndarray, np.ndarray]], labels: dict[str, np.ndarray]) -> dict[str, Any]:
    import scanpy as sc

    reference, query = (sc.AnnData(np.hstack(side).astype(np.float32)) for side in zip(*parts, strict=True))
    for name, values in labels.items():
        reference.obs[name] = pd.Categorical(values)
    sc.pp.neighbors(reference, NEIGHBOURS, use_rep="X")
    sc.tl.ingest(query, reference, obs=list(labels), embedding_method=[])
    return {name: query.obs[name].to_numpy() for name in labels}


def trial(folder: Path, name: str, seed: int, most_cells: int) -> list[dict[str, Any]]:
    """Two thirds of the cells are the reference. Its types name clusters or vote, and never train."""
    from mudata import MuData

    data = suite.labelled(folder, name)
    rows = np.random.default_rng(seed).permutation(len(data))[:most_cells]
    halves = [data[part] for part in np.split(rows, [2 * len(rows) // 3])]
    (reference, query), (known, truth) = map(modalities, halves), (np.asarray(x.labels, str) for x in halves)
    model = gcfagg.tl.cluster(MuData(reference), CLUSTERS, random_state=seed, return_model=True)
    commonest = pd.Series(known).groupby(model.labels_).agg(lambda types: types.mode()[0])
    voters = KNeighborsClassifier(NEIGHBOURS).fit(model.embedding_, known)
    kinds = dict(zip(reference, suite.SOURCES[name].kinds, strict=True))
    reduced = {view: components(reference[view], query[view], kind) for view, kind in kinds.items()}
    runs = []
    for given, views in QUERIES.items():
        cells = gcfagg.tl.ingest(MuData({view: query[view] for view in views}), model, copy=True)
        peer = by_scanpy([reduced[view] for view in views], {"clusters": model.labels_, "types": known})
        found = {
            "clusters": commonest.reindex(cells.obs["gcfagg"].astype(int)).to_numpy(),
            "clusters by scanpy": commonest.reindex(peer["clusters"]).to_numpy(),
            "types": voters.predict(cells.obsm["X_gcfagg"]),
            "types by scanpy": peer["types"],
        }
        scores = {way: round(float((types == truth).mean()), 4) for way, types in found.items()}
        runs.append({"data": name, "query": given, "seed": seed, "cells": len(rows), **scores})
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cells", type=int, default=3000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = [
        run
        for name in SETS
        for seed in range(arguments.seeds)
        for run in trial(arguments.folder, name, seed, arguments.cells)
    ]
    result = {"versions": {name: version(name) for name in ("scanpy", "pynndescent")}, "runs": runs}
    RESULT.write_text(json.dumps(result, indent=1) + "\n")
    print(tables()["transfer"])


if __name__ == "__main__":
    main()
