"""The cost of preparing a wide sparse view, and batch= beside Harmony.

    python benchmarks/preparation.py DATA_FOLDER [--parts sparse batches]

The second part needs harmonypy, which is under the GPL and so serves here only.
Run it again to continue: finished runs are skipped. `publish.py` puts the results in the docs.
"""

import argparse
import logging
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
from timing import RESULTS

import gcfagg
from gcfagg._compare import Results
from gcfagg._prepare import Preparation, chosen_scalings

SPARSE_SHAPES = ((2000, 50_000, 0.01), (2000, 200_000, 0.001), (2000, 200_000, 0.01))
PLANTED = ("planted shift", "planted shift, unequal mix")
BATCH_SETS = ("cite_bmmc_batches", "snare_cortex", "dsa_har", *PLANTED)
CORRECTIONS = ("none", "batch=", "Harmony")
SEEDS = (0, 1, 2)
COMPONENTS = 64

Row = dict[str, Any]


def prepared(data: gcfagg.Views, seed: int = 0) -> list[np.ndarray]:
    preparation = Preparation.fit(data, chosen_scalings(data, "auto"), COMPONENTS, seed)
    return [preparation.rows(data, v, slice(None)) for v in range(data.n_views)]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return round(time.process_time() - start, 3)


def sparse_cost(folder: Path, rows: int, columns: int, density: float) -> Row:
    """Ours is all of choosing, fitting and transforming. The SVD keeps as many components."""
    rng, count = np.random.default_rng(0), int(rows * columns * density)
    places = rng.integers(rows, size=count), rng.integers(columns, size=count)
    view = sparse.csr_matrix((1 + rng.poisson(0.5, count).astype(np.float32), places), (rows, columns))
    data = gcfagg.Views([view, rng.normal(size=(rows, 2))])
    svd = TruncatedSVD(prepared(data)[0].shape[1], random_state=0)
    rounds = [
        (cpu_seconds(lambda: prepared(data)), cpu_seconds(lambda: svd.fit_transform(view))) for _ in SEEDS
    ]
    return dict(zip(("ours", "svd"), np.median(rounds, axis=0).tolist(), strict=True))


def batched(folder: Path, name: str) -> gcfagg.Views:
    with np.load(folder / "applied" / f"{'cite_pbmc10x' if name in PLANTED else name}.npz") as file:
        views = [file[key] for key in sorted(file) if key.startswith("view")]
        classes = np.unique(file["labels"], return_inverse=True)[1]
        if name not in PLANTED:
            return gcfagg.Views(views, labels=classes, batch=file["batch"])
    # Each of three sites captures its own share of every gene's and antibody's counts.
    rng = np.random.default_rng(0)
    mixes = rng.dirichlet(np.full(3, 1e6 if name == PLANTED[0] else 0.7), classes.max() + 1)
    sites = np.array([rng.choice(3, p=mixes[each]) for each in classes])
    captured = [np.minimum(rng.lognormal(-1, 1, (3, view.shape[1])), 1)[sites] for view in views]
    return gcfagg.Views(list(map(rng.binomial, views, captured)), labels=classes, batch=sites)


def harmonised(data: gcfagg.Views, seed: int) -> list[np.ndarray]:
    """Harmony's defaults, on the prepared views side by side."""
    import harmonypy

    logging.getLogger("harmonypy").disabled = True
    views = [view / view.shape[1] ** 0.5 for view in prepared(gcfagg.Views(data.views), seed)]
    batches = pd.DataFrame({"batch": np.asarray(data.batch).astype(str)})
    result = harmonypy.run_harmony(np.hstack(views).astype(float), batches, "batch", random_state=seed)
    points = np.asarray(result.Z_corr)
    points = points if len(points) == len(data) else points.T  # its releases differ
    return np.split(points, np.cumsum([view.shape[1] for view in views])[:-1], axis=1)


def mixing(points: np.ndarray, classes: np.ndarray, batch: np.ndarray) -> float:
    """How many of a sample's 15 neighbours are of other batches, relative to how many of its class are."""
    batch = np.unique(batch, return_inverse=True)[1]
    neighbours = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(return_distance=False)
    shares = pd.crosstab(classes, batch, normalize="index").to_numpy()[classes, batch]
    return float((batch[neighbours] != batch[:, None]).mean() / (1 - shares.mean()))


def batch_effect(folder: Path, data: str, correction: str, seed: int) -> Row:
    views = batched(folder, data)
    classes, batch = np.asarray(views.labels), np.asarray(views.batch)
    model = gcfagg.GCFAgg(int(classes.max()) + 1, random_state=seed, device="cpu")
    if correction == "Harmony":
        model.set_params(scaling="none").fit(harmonised(views, seed))
    else:
        model.fit(views.views, batch=batch if correction == "batch=" else None)
    row = {
        "ARI": adjusted_rand_score(classes, model.labels_),
        "mixing": mixing(model.embedding_, classes, batch),
    }
    if correction == "batch=":
        row["same_without_batch"] = (model.predict(views.views) == model.labels_).mean()
    return {name: round(float(value), 3) for name, value in row.items()}


# The measurement, its arguments' names, and their values in each run.
PARTS: dict[str, tuple[Callable[..., Row], tuple[str, ...], list[tuple[Any, ...]]]] = {
    "sparse": (sparse_cost, ("rows", "columns", "density"), list(SPARSE_SHAPES)),
    "batches": (batch_effect, ("seed", "data", "correction"), list(product(SEEDS, BATCH_SETS, CORRECTIONS))),
}


def results_of(part: str, folder: Path = RESULTS) -> Results:
    return Results(folder / f"preparation_{part}.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of the results files")
    arguments = parser.parse_args()
    for part in arguments.parts:
        (measure, names, runs), results = PARTS[part], results_of(part, arguments.results)
        for key in (dict(zip(names, values, strict=True)) for values in runs):
            if not results.where(**key):
                with threadpool_limits(1):
                    results.add(key | measure(arguments.data, **key))


if __name__ == "__main__":
    main()
