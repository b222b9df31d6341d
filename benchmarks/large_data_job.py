"""One measurement of large_data.py, in a process of its own. It prints a line of JSON.

python benchmarks/large_data_job.py JOB FOLDER [DEVICE]
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import timing
import torch
from sklearn.metrics import adjusted_rand_score

import gcfagg

CLUSTERS, COMPONENTS = 20, 30
SCANPY_SECONDS = 90
Work = Callable[[], object]  # returns labels, or None if they are in a run's folder


def mapped_views(folder: Path) -> list[np.ndarray]:
    return [np.load(path, mmap_mode="r") for path in sorted(folder.glob("view*.npy"))]


def fit(folder: Path, device: str) -> Work:
    if "WORLD_SIZE" in os.environ:
        torch.distributed.init_process_group("gloo")
    views = mapped_views(folder)
    # A tiny fit first, so that imports made on first use are not counted.
    gcfagg.GCFAgg(2, settings={"steps": 1}, device=device).fit([view[:64] for view in views])
    model = gcfagg.GCFAgg(CLUSTERS, random_state=0, device=device)

    def work() -> object:
        model.fit(views).save(folder / "model.safetensors")
        return model.labels_

    return work


def predict(folder: Path, device: str) -> Work:
    model, views = gcfagg.GCFAgg.load(folder / "model.safetensors", device=device), mapped_views(folder)
    model.predict([view[:64] for view in views])
    return lambda: model.predict(views)


def command(folder: Path, device: str) -> Work:
    from gcfagg._cli import main

    def work() -> None:
        words = [*sorted(folder.glob("view*.npy")), "-k", CLUSTERS, "--seed", 0, "--device", device]
        if main(["fit", *map(str, words), "--out", str(folder / "run"), "--overwrite", "--quiet"]):
            raise SystemExit("gcfagg fit failed")

    return work


def components(folder: Path) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA(COMPONENTS, copy=False).fit_transform(np.hstack(mapped_views(folder)))


def kmeans(folder: Path, device: str) -> Work:
    from sklearn.cluster import MiniBatchKMeans

    return lambda: MiniBatchKMeans(CLUSTERS, n_init=10, random_state=0).fit_predict(components(folder))


def leiden(folder: Path, device: str) -> Work:
    import scanpy

    def clustered(points: np.ndarray) -> object:
        cells = scanpy.AnnData(points)
        scanpy.pp.neighbors(cells, use_rep="X")
        scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, directed=False)
        return cells.obs["leiden"].cat.codes.to_numpy()

    clustered(np.random.default_rng(0).random((9000, COMPONENTS), np.float32))  # compiles its search

    def work() -> object:
        signal.alarm(SCANPY_SECONDS)  # which ends the process
        return clustered(components(folder))

    return work


def measured(work: Work) -> tuple[object, dict[str, float | None]]:
    """`added_mib` counts the mapped pages that were read. `own_mib` is the peak of all anonymous memory."""
    before = timing.status_mib("RssAnon")
    outcomes, owned, done = [], [before], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            owned.append(timing.status_mib("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    added = timing.added_mib(lambda: outcomes.append(work()))
    seconds = time.perf_counter() - start
    done.set()
    memory = {"added_mib": added, "own_mib": round(max(owned)), "added_own_mib": round(max(owned) - before)}
    return outcomes[0], {"seconds": round(seconds, 2), **memory}


def main(job: str, name: str, device: str = "cpu") -> None:
    folder, jobs = Path(name), {each.__name__: each for each in (fit, predict, command, kmeans, leiden)}
    labels, figures = measured(jobs[job](folder, device))
    if labels is None:
        labels = pd.read_csv(folder / "run/labels.csv", usecols=["cluster"]).cluster
    if os.environ.get("RANK", "0") == "0":
        score = adjusted_rand_score(np.load(folder / "classes.npy"), labels)
        print(json.dumps(figures | {"ARI": round(score, 4)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
