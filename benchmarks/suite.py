"""The public data sets, and what is done to them. The files are not ours to distribute."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import gcfagg
from gcfagg import Views


class Source(NamedTuple):
    file: str
    kinds: list[str]  # each view's scaling, which only the peers are told
    views: list[str] | None = None  # where the file holds others too, or names them freely


SUITE = {
    "MNIST-USPS": Source("MNIST_USPS.mat", ["view"] * 2),
    "Hdigit": Source("Hdigit.mat", ["view"] * 2),
    "Synthetic3d": Source("synthetic3d.mat", ["view"] * 3),
    "Prokaryotic": Source("prokaryotic_named.mat", ["reduced"] * 3, ["text", "proteome_comp", "gene_repert"]),
    "BDGP": Source("BDGP.mat", ["view", "tfidf"]),
    "NGs": Source("NGs.mat", ["tfidf"] * 3),
    "UCI handwritten": Source("mfeat_csv", ["standard", "view", "view", "standard", "view", "standard"]),
    "Cora": Source("Cora_named.mat", ["tfidf"] * 2, ["coracites", "coracontent"]),
    "Scene-15": Source("Scene-15.mat", ["standard"] * 3),
    "BBCSport": Source("BBCSport.mat", ["tfidf"] * 2),
}
APPLIED = {
    name: Source(f"applied/{name}.npz", kinds)
    for name, kinds in {
        "cite_inhouse": ["counts", "antibodies"],
        "cite_pbmc10x": ["counts", "antibodies"],
        "cite_bmmc_batches": ["counts", "antibodies"],
        "snare_cortex": ["counts", "peaks"],
        "multiome_pbmc10k": ["reduced"] * 2,
        "scicar_a549": ["lognorm", "peaks"],
        "breast_mixomics": ["standard"] * 3,
        "cll": ["standard", "binary"],
        "dsa_har": ["standard"] * 5,
        "movies": ["tfidf"] * 2,
    }.items()
}
SOURCES = SUITE | APPLIED | {"reduced CCV": Source("CCV_20d.mat", ["standard"] * 3)}
NOISES = {"normal noise": "standard_normal", "uniform noise": "random", "skewed noise": "lognormal"}
NOISE_COLUMNS = {"narrow noise": 3, "wide noise": 100}


@cache
def labelled(folder: Path, name: str) -> Views:
    """In the file's order. Applied views that are mostly zeros are sparse, as their users hold them."""
    source = SOURCES[name]
    if name not in APPLIED:
        return gcfagg.load(folder / source.file, views=source.views)
    with np.load(folder / source.file) as file:
        views = (file[f"view{v}"] for v in range(len(source.kinds)))
        held = [sparse.csr_matrix(x) if np.count_nonzero(x) < x.size / 4 else x for x in views]
        return Views(held, labels=file["labels"])


def noise(name: str, seed: int) -> Views:
    """With classes that mean nothing, so that it can be run like any other data."""
    draw = getattr(np.random.default_rng(seed), NOISES[name])
    return Views([draw(size=(1000, width)) for width in (20, 15)], labels=np.arange(1000) % 3)


def with_noise_view(data: Views, columns: int, seed: int) -> Views:
    view = np.random.default_rng(seed).normal(size=(len(data), columns))
    return Views([*data.views, view], labels=data.labels)


def imbalanced(data: Views, seed: int) -> Views:
    """Class sizes fall geometrically, in a random order of the classes, to a tenth of the largest."""
    rng, classes = np.random.default_rng(seed), np.unique(np.asarray(data.labels), return_inverse=True)[1]
    shares = rng.permutation(np.geomspace(1, 0.1, classes.max() + 1))
    sizes = np.rint(shares * np.bincount(classes).min()).astype(int)
    kept = [rng.permutation(np.flatnonzero(classes == k))[:size] for k, size in enumerate(sizes)]
    return data[np.sort(np.concatenate(kept))]


def changed(folder: Path, name: str, change: str, seed: int) -> Views:
    data = noise(name, seed) if name in NOISES else labelled(folder, name)
    if change in NOISE_COLUMNS:
        return with_noise_view(data, NOISE_COLUMNS[change], seed)
    return imbalanced(data, seed) if change == "imbalance" else data
