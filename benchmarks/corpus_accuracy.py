"""Accuracy on the corpus of 39 labelled sets, and what each rule of the default earns there.

    python benchmarks/corpus_accuracy.py DATA_FOLDER [--shard 1/2]     # writes results/corpus.jsonl

DATA_FOLDER holds corpus/, whose catalog.json lists the sets and the peers' scores. Finished sets are skipped,
so remove the file once the recipe has changed. `publish.py` puts the results in the docs.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from timing import RESULTS

from gcfagg import DSIMVCPlusPlus, GCFAgg, Views
from gcfagg._compare import Results
from gcfagg._estimators import fitting
from gcfagg._estimators.parameters import Counts
from gcfagg._graph import clusters, levels, partition, sample_graph, trees
from gcfagg._graph.labels import contingency, recurrence
from gcfagg._prepare import preparation

SEEDS = (0, 1, 2)
ABLATED_SEEDS = SEEDS[:2]
# Held out while the design was made, and used in one revision since. No other set shares their origins.
CHECKING = (
    *("aloi10", "credit_approval", "dermatology", "freebase", "glass", "hmp_16s", "infant_gut"),
    *("mice_protein", "olive", "patchseq_warm", "scgem", "tara_oceans", "three_sources"),
)


def _graph_merit_times(factor: float) -> AbstractContextManager[Any]:
    build = levels.Levels.__init__

    def biased(self: levels.Levels, *arguments: Any) -> None:
        build(self, *arguments)
        self.graph_bonus = factor

    return patch.object(levels.Levels, "__init__", biased)


def _without_discriminant() -> AbstractContextManager[Any]:
    return patch.object(
        levels.Levels, "partition", lambda _, labels, k: partition.Partition(labels, np.array(k))
    )


# What is taken out of the last stage, which then runs again on the same embedding.
STAGE_ABLATIONS = {
    "the spectral proposal": lambda: _graph_merit_times(np.inf),
    "the tree's proposal": lambda: _graph_merit_times(0),
    "the far links, in the spectral proposal": lambda: patch.object(levels, "_REACH_SHARE", 0),
    "the cut, in choosing a proposal": lambda: patch.object(levels, "_CUT_EXPONENT", 0),
    "the graph's pieces": lambda: patch.object(trees, "_GAP", np.inf),
    "the EM steps": lambda: patch.object(levels, "_SETTLING_ROUNDS", 0),
    "the discriminant, in assigning": _without_discriminant,
    "neighbours in the joined views": lambda: patch.object(sample_graph, "_EMBEDDING_SHARE", 1),
    "neighbours in single views": lambda: patch.object(sample_graph, "_VIEWS_SHARE", 0),
}
FIT_ABLATIONS: dict[str, dict[str, Any]] = {
    "the network": {"settings": {"steps": 0}},
    "S in the loss": {"loss": "sgcl_without_s"},
    "view weights": {"view_weights": "equal"},
}


def labelled(folder: Path, entry: dict[str, Any]) -> Views:
    """With shuffled rows. A table's views are DataFrames, one for each group of its columns."""
    order = np.random.default_rng(0).permutation(entry["samples"])
    if entry["column_groups"]:
        table = pd.read_csv(folder / entry["file"]).iloc[order].reset_index(drop=True)
        views, labels = (
            [table[names] for names in entry["column_groups"].values()],
            table[entry["label_column"]],
        )
    else:
        with np.load(folder / entry["file"]) as file:
            views, labels = (
                [file[f"view{v}"][order] for v in range(len(entry["views"]))],
                file["labels"][order],
            )
    return Views(views, labels=np.asarray(labels))


def fitted(data: Views, count: int, seed: int, **options: Any) -> Any:
    estimator = GCFAgg if data.is_complete else DSIMVCPlusPlus
    return estimator(count, random_state=seed, device="cpu", fill_nan=True, **options).fit(
        data._with(labels=None)
    )


def ablated(
    data: Views, count: int, seed: int, model: Any, stage: tuple[Any, ...]
) -> Iterator[tuple[str, Any]]:
    """Each ablation's labels. One that changes nothing for this set is not run."""
    with patch.object(clusters, "_REPEATS", 1):
        for name, taken_out in STAGE_ABLATIONS.items():
            with taken_out():
                yield name, fitting.cluster(*stage)[1]["labels_"]
    is_idle = {"S in the loss": not data.is_complete, "view weights": min(model.view_weights_) == 1}
    for name, options in FIT_ABLATIONS.items():
        yield name, (model if is_idle.get(name) else fitted(data, count, seed, **options)).labels_
    has_tables = set(model.settings_["scaling"]) & set(preparation.WEIGHED_SCALINGS)
    with patch.object(preparation, "WEIGHED_SCALINGS", ()):
        yield "weights of discrete columns", (fitted(data, count, seed) if has_tables else model).labels_


def measure(data: Views, count: int, *, with_ablations: bool) -> dict[str, Any]:
    def score(labels: np.ndarray) -> float:
        return round(adjusted_rand_score(data.labels, labels), 4)

    runs, models = [], []
    for seed in SEEDS:
        with patch.object(fitting, "cluster", wraps=fitting.cluster) as last_stage:
            start = time.process_time()
            models.append(model := fitted(data, count, seed))
            seconds = time.process_time() - start
        stage = last_stage.call_args.args
        # Nothing before the last stage depends on the number of clusters.
        chosen = fitting.cluster(stage[0], stage[1], stage[2], Counts([], is_open=True), stage[4])[1]
        run = {
            "told": score(model.labels_),
            "auto": score(chosen["labels_"]),
            "chosen": chosen["n_clusters_"],
        }
        run |= {"cpu_seconds": round(seconds, 2), "has_structure": model.has_structure_}
        if with_ablations and seed in ABLATED_SEEDS:
            run["without"] = {
                name: score(labels) for name, labels in ablated(data, count, seed, model, stage)
            }
        runs.append(run)
    return {"runs": runs, "pairs": [_agreement(*pair) for pair in combinations(models, 2)]}


def _agreement(model: Any, other: Any) -> dict[str, float]:
    """What one fit said of its own trust, and what a fit with another seed found."""
    shared = contingency(model.labels_, other.labels_, None)
    matched = shared[linear_sum_assignment(shared, maximize=True)].sum() / shared.sum()
    found = {
        "ARI": adjusted_rand_score(model.labels_, other.labels_),
        "confidence": model.confidence_.mean(),
        "same_cluster": matched,
        "stability": model.stability_.mean(),
        "jaccard": recurrence(model.labels_, model.n_clusters_, [other.labels_]).mean(),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="every Nth set, from the Ith")
    parser.add_argument("--no-ablations", action="store_true")
    parser.add_argument("--results", type=Path, default=RESULTS / "corpus.jsonl")
    arguments = parser.parse_args()
    folder, results = arguments.data / "corpus", Results(arguments.results)
    shard, n_shards = map(int, arguments.shard.split("/"))
    warnings.simplefilter("ignore")
    for entry in json.loads((folder / "catalog.json").read_text())[shard - 1 :: n_shards]:
        if not results.where(data=entry["name"]):
            found = measure(
                labelled(folder, entry), entry["classes"], with_ablations=not arguments.no_ablations
            )
            facts = {name: entry[name] for name in ("samples", "classes", "kind")}
            results.add({"data": entry["name"], **facts, "peers": entry["ari"]["peers"], **found})
            print(entry["name"], [run["told"] for run in found["runs"]], flush=True)


if __name__ == "__main__":
    main()
