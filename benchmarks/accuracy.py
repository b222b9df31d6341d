"""The default preset's accuracy on public data, beside simple peers, through the code of `gcfagg compare`.

    python benchmarks/accuracy.py DATA_FOLDER [--shard 1/2] [--minutes 12]   # writes results/accuracy.jsonl
    python benchmarks/accuracy.py DATA_FOLDER --peers                        # writes results/peers.jsonl

Finished runs are skipped, so remove the file once the recipe has changed. The runs that matter most come
first, and shards may run side by side. `publish.py` puts the results in the docs.
"""

import argparse
import json
import random
import time
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import missing_views
import numpy as np
import suite
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix
from suite import APPLIED, NOISE_COLUMNS, NOISES, SUITE
from timing import RESULTS

from gcfagg._compare import PEERS, Results, Trial
from gcfagg._compare.methods import nearest_partition, neighbour_graph

OURS = "default"  # the estimator that `fit` takes: GCFAgg, or DSIMVC++ where views are missing
THINNED = ("MNIST-USPS", "Synthetic3d", "BDGP", "NGs", "UCI handwritten")
NOISE_HOSTS = ("NGs", "UCI handwritten")
LOSSES = (OURS, "sgcl_without_s", "standard_with_s", "standard")
LOSS_DATA = ("MNIST-USPS", "reduced CCV")


class Run(NamedTuple):
    data: str
    change: str = "none"  # what is done to the data first
    rate: float = 0.0  # the share of samples that lose views
    method: str = OURS
    told: str = "k"  # or "nothing"
    seed: int = 0


def grid(**factors: Any) -> list[Run]:
    return [Run(**dict(zip(factors, values, strict=True))) for values in product(*factors.values())]


# Each part's delay, its number of seeds, and its runs. A seed's turn comes at (seed + ½) × delay.
Parts = dict[str, tuple[float, int, list[Run]]]
PARTS: Parts = {
    "applied": (1, 5, grid(data=APPLIED)),
    "suite": (1, 5, grid(data=SUITE)),
    # Times are compared only within one run on one machine.
    "time": (2, 3, grid(data=APPLIED, method=["leiden"])),
    "imbalance": (2, 5, grid(data=THINNED, change=["imbalance"])),
    "missing": (2, 5, grid(data=missing_views.DATA_SETS, rate=[0.5], method=["dsimvc++"])),
    "auto": (2, 5, grid(data=[*SUITE, *NOISES], told=["nothing"])),
    "safety": (3, 3, grid(data=missing_views.SAFETY_DATA_SETS, rate=[0.5], method=missing_views.SAFEGUARDS)),
    "noise": (4, 5, grid(data=NOISE_HOSTS, change=NOISE_COLUMNS)),
    "losses": (6, 5, grid(data=LOSS_DATA, method=LOSSES)),
    "rates": (
        8,
        3,
        grid(data=missing_views.DATA_SETS, rate=missing_views.RATES, method=missing_views.METHODS),
    ),
}
_QUICK_PEERS = ("k-means", "leiden", "igraph")
PEER_PARTS: Parts = {
    "applied": (1, 5, grid(data=APPLIED, method=_QUICK_PEERS)),
    "suite": (1, 5, grid(data=SUITE, method=_QUICK_PEERS)),
    "spectral": (2, 3, grid(data=APPLIED | SUITE, method=["spectral"])),
    "imbalance": (1, 5, grid(data=THINNED, change=["imbalance"], method=_QUICK_PEERS)),
    "missing": (2, 3, grid(data=missing_views.DATA_SETS, rate=[0.5], method=_QUICK_PEERS)),
}


def in_order(parts: Parts) -> list[Run]:
    turns = [
        ((seed + 0.5) * delay, run._replace(seed=seed))
        for delay, seeds, runs in parts.values()
        for seed, run in product(range(seeds), runs)
    ]
    return list(dict.fromkeys(run for _, run in sorted(turns, key=lambda turn: turn[0])))


def igraph_leiden(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """The Leiden that scanpy calls. It is under the GPL, so only the benchmarks may use it."""
    import igraph

    links = neighbour_graph(points).tocoo()
    once = links.row < links.col
    graph = igraph.Graph(n=len(points), edges=np.column_stack([links.row, links.col])[once])
    graph.es["weight"] = links.data[once]

    def partition(resolution: float) -> np.ndarray:
        igraph.set_random_number_generator(random.Random(seed))
        return np.array(graph.community_leiden("modularity", "weight", resolution).membership)

    return nearest_partition(partition, n_clusters)


ALL_PEERS = PEERS | {"igraph": igraph_leiden}


@lru_cache(maxsize=1)
def trial_of(folder: Path, name: str, change: str, rate: float, seed: int) -> Trial:
    kinds = suite.SOURCES[name].kinds if name in suite.SOURCES else "auto"
    return Trial(suite.changed(folder, name, change, seed), seed, rate, kinds)


def measure(run: Run, folder: Path) -> dict[str, Any]:
    trial = trial_of(folder, run.data, run.change, run.rate, run.seed)
    if run.method in missing_views.SAFEGUARDS:
        return missing_views.safety(trial, run.method)
    if run.method in ALL_PEERS:
        return trial.run(run.method, peers=ALL_PEERS)
    method = run.method if run.method != OURS else "gcfagg" if trial.data.is_complete else "dsimvc++"
    row = trial.run(method, "auto" if run.told == "nothing" else None, device="cpu")
    return row | {"classes": trial.n_classes, "has_structure": trial.model.has_structure_} | doubt(trial)


def doubt(trial: Trial) -> dict[str, float]:
    """How well low confidence picks out the wrongly clustered samples."""
    clusters = np.unique(trial.clusters, return_inverse=True)[1]
    matched, classes = linear_sum_assignment(contingency_matrix(clusters, trial.classes), maximize=True)
    class_of_cluster = np.full(clusters.max() + 1, -1)
    class_of_cluster[matched] = classes
    wrong = class_of_cluster[clusters] != trial.classes
    return {"doubt_auc": round(roc_auc_score(wrong, -trial.model.confidence_), 3)} if wrong.any() else {}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--peers", action="store_true", help="needs igraph")
    parser.add_argument("--parts", nargs="+", choices=PARTS | PEER_PARTS, default=PARTS | PEER_PARTS)
    parser.add_argument("--only", nargs="+", metavar="DATA", help="these data sets alone")
    parser.add_argument("--seeds", type=int, default=5, help="at most this many")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="every Nth run, from the Ith")
    parser.add_argument("--minutes", type=float, default=np.inf, help="start no run after so much CPU time")
    parser.add_argument("--results", type=Path, help="another file for the results")
    arguments = parser.parse_args()
    parts, file = (PEER_PARTS, "peers.jsonl") if arguments.peers else (PARTS, "accuracy.jsonl")
    results = Results(arguments.results or RESULTS / file)
    shard, n_shards = map(int, arguments.shard.split("/"))
    for run in in_order({name: parts[name] for name in parts if name in arguments.parts})[
        shard - 1 :: n_shards
    ]:
        if time.process_time() > 60 * arguments.minutes:
            break
        is_asked = run.seed < arguments.seeds and run.data in (arguments.only or [run.data])
        if is_asked and not results.where(**run._asdict()):
            results.add(run._asdict() | measure(run, arguments.data) | {"threads": torch.get_num_threads()})
            print(json.dumps(results.rows[-1]), flush=True)


if __name__ == "__main__":
    main()
