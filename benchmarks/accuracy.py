"""The default preset's accuracy on public data, beside k-means and spectral clustering.

    python benchmarks/accuracy.py DATA_FOLDER [--parts suite noise imbalance ablation]

All four parts take under an hour of one core. Run it again to continue: finished runs are skipped.
`publish.py` puts the results in the docs.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import scale
from suite import SUITE, Labelled, Results, load_shuffled
from timing import RESULTS

import gcfagg
from gcfagg._engine.settings import LOSSES

SEEDS = range(5)
CANDIDATES = range(2, 21)
NOISE_COLUMNS = {"narrow noise": 3, "wide noise": 100}
PARTS = ("suite", "noise", "imbalance", "ablation")
BASELINES = {
    "k-means": lambda k, seed: KMeans(k, n_init=10, random_state=seed),
    "spectral": lambda k, seed: SpectralClustering(
        k, affinity="nearest_neighbors", n_neighbors=10, random_state=seed
    ),
}


class Run(NamedTuple):
    data: str
    change: str  # what is done to the data first
    method: str  # a baseline, or one of the default preset's losses
    seed: int


def runs_of(part: str) -> Iterator[Run]:
    factors: dict[str, tuple[Any, ...]] = {
        "suite": (SUITE, ["none"], ["sgcl", *BASELINES]),
        "noise": (["NGs", "UCI handwritten"], NOISE_COLUMNS, ["sgcl"]),
        "imbalance": (
            ["MNIST-USPS", "Synthetic3d", "BDGP", "NGs", "UCI handwritten"],
            ["imbalance"],
            ["sgcl", "k-means"],
        ),
        "ablation": (["MNIST-USPS", "reduced CCV"], ["none"], LOSSES),
    }
    for seed, (name, change, method) in product(SEEDS, product(*factors[part])):
        # Spectral clustering is slow on the large sets, and only its last step is random.
        if method != "spectral" or seed == SEEDS[0]:
            yield Run(name, change, method, seed)


def with_noise_view(data: Labelled, columns: int, seed: int) -> Labelled:
    noise = np.random.default_rng(seed).normal(size=(len(data.classes), columns))
    return Labelled([*data.views, noise], data.classes)


def imbalanced(data: Labelled, seed: int) -> Labelled:
    """Class sizes fall geometrically, in a random order of the classes, to a tenth of the largest."""
    shares = np.random.default_rng(seed).permutation(np.geomspace(1, 0.1, data.n_classes))
    sizes = np.rint(shares * np.bincount(data.classes).min()).astype(int)
    kept = [np.flatnonzero(data.classes == k)[:size] for k, size in enumerate(sizes)]
    return data.take(np.sort(np.concatenate(kept)))


def baseline(data: Labelled, method: str, seed: int) -> dict[str, Any]:
    start = time.process_time()
    joined = np.hstack([view.toarray() if sparse.issparse(view) else view for view in data.views])
    clusters = BASELINES[method](data.n_classes, seed).fit_predict(scale(joined).astype(np.float32))
    return data.scores(clusters) | {"cpu_seconds": round(time.process_time() - start, 1)}


def default_preset(data: Labelled, loss: str, seed: int, choose: bool) -> dict[str, Any]:
    start = time.process_time()
    model = gcfagg.GCFAgg(data.n_classes, loss=loss, random_state=seed, device="cpu").fit(data.views)
    row: dict[str, Any] = data.scores(model.labels_) | {"cpu_seconds": round(time.process_time() - start, 1)}
    row |= doubt(data, model) | {"view_weights": np.round(model.view_weights_, 2).tolist()}
    if loss == "sgcl":
        row["kmeans_on_consensus"] = data.scores(
            BASELINES["k-means"](data.n_classes, seed).fit_predict(model.consensus(data.views))
        )["ACC"]
    if choose:
        # Training never sees n_clusters, so this is what a fit with the range would give.
        head = model._model.head
        head.fit(model.embedding_, CANDIDATES, model.settings_["kmeans_starts"], seed)
        row |= {"classes": data.n_classes, "chosen": head.n_clusters}
    return row


def doubt(data: Labelled, model: gcfagg.GCFAgg) -> dict[str, float]:
    """How well low confidence picks out the wrongly clustered samples."""
    clusters = np.unique(model.labels_, return_inverse=True)[1]
    class_of_cluster = linear_sum_assignment(contingency_matrix(clusters, data.classes), maximize=True)[1]
    wrong = class_of_cluster[clusters] != data.classes
    if not wrong.any():
        return {}
    doubtful = np.argsort(model.confidence_, kind="stable")[: len(wrong) // 10]
    return {
        "errors_in_least_confident_tenth": round(wrong[doubtful].mean(), 4),
        "errors_in_the_rest": round(np.delete(wrong, doubtful).mean(), 4),
        "doubt_auc": round(roc_auc_score(wrong, -model.confidence_), 3),
    }


def measure(run: Run, folder: Path) -> dict[str, Any]:
    data = load_shuffled(folder, run.data, run.seed)
    if run.change in NOISE_COLUMNS:
        data = with_noise_view(data, NOISE_COLUMNS[run.change], run.seed)
    elif run.change == "imbalance":
        data = imbalanced(data, run.seed)
    if run.method in BASELINES:
        return baseline(data, run.method, run.seed)
    return default_preset(
        data, run.method, run.seed, choose=run.data in SUITE and run[1:] == ("none", "sgcl", 0)
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--results", type=Path, default=RESULTS / "accuracy.json")
    arguments = parser.parse_args()
    results = Results(arguments.results)
    for part in arguments.parts:
        for run in runs_of(part):
            if not results.where(**run._asdict()):
                results.add(
                    run._asdict() | measure(run, arguments.data) | {"threads": torch.get_num_threads()}
                )


if __name__ == "__main__":
    main()
