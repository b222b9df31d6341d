"""DSIMVC++ and DSIMVC on public data with views removed at random.

    python benchmarks/missing_views.py DATA_FOLDER [--parts default safety paper]

All three parts take about an hour of one core.
Run it again to continue: finished runs are skipped. `publish.py` puts the results in the docs.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from suite import Labelled, Results, load_labelled, load_shuffled
from timing import RESULTS

import gcfagg
from gcfagg._engine import imputation as samples

DATA_SETS = ("BDGP", "MNIST-USPS", "UCI handwritten", "Synthetic3d", "NGs", "Cora")
METHODS = ("DSIMVCPlusPlus", "DSIMVC")
RATES = (0.1, 0.3, 0.5, 0.7)
SEEDS = (0, 1, 2)  # each makes a mask and trains a model
SAFETY_DATA_SETS = ("Synthetic3d", "BDGP")
SAFEGUARDS = ("learned g", "g = 1", "complete samples alone")
SWAPPED_SHARE = 0.5

Row = dict[str, Any]


def mask(data: Labelled, rate: float, seed: int) -> np.ndarray:
    return gcfagg.datasets.make_mask(len(data.classes), len(data.views), rate, random_state=seed)


def timed_scores(data: Labelled, model: Any, present: np.ndarray, **fit_options: Any) -> Row:
    start = time.process_time()
    model.fit(data.views, present=present, **fit_options)
    seconds = round(time.process_time() - start, 1)
    return data.scores(model.labels_) | {"cpu_seconds": seconds, "threads": torch.get_num_threads()}


def default_preset(folder: Path, data: str, method: str, rate: float, seed: int) -> Row:
    labelled = load_shuffled(folder, data, seed)
    model = getattr(gcfagg, method)(labelled.n_classes, random_state=seed, device="cpu")
    return timed_scores(labelled, model, mask(labelled, rate, seed))


def paper_preset(folder: Path, data: str, method: str, rate: float, seed: int) -> Row:
    labelled = load_labelled(folder, data)
    checkpoint = RESULTS.parents[1] / "build" / f"{method}-{data}-{rate}-{seed}.safetensors"
    checkpoint.parent.mkdir(exist_ok=True)
    resumed = checkpoint.exists()
    model = getattr(gcfagg, method)(labelled.n_classes, preset="paper", random_state=seed, verbose=True)
    present = mask(labelled, rate, seed)
    row = timed_scores(labelled, model, present, checkpoint=checkpoint, resume=True, checkpoint_seconds=240)
    checkpoint.unlink()
    return row | {"cpu_seconds": None} if resumed else row


def wrong_donors(data: Labelled, present: np.ndarray, swapped: np.ndarray, seed: int) -> Callable[..., Any]:
    """A `find_donors` that gives each swapped sample the same complete samples of one other class."""
    find_donors, is_complete = samples.find_donors, present.all(axis=1)

    def find_and_swap(*arguments: Any, **options: Any) -> np.ndarray:
        donors, rng = find_donors(*arguments, **options), np.random.default_rng([seed, 1])
        for row in np.flatnonzero(swapped):
            other = (data.classes[row] + rng.integers(1, data.n_classes)) % data.n_classes
            candidates = np.flatnonzero(is_complete & (data.classes == other))
            donors[row, ~present[row]] = rng.choice(candidates, donors.shape[2])
        return donors

    return find_and_swap


def safety(folder: Path, data: str, safeguard: str, rate: float, seed: int) -> Row:
    """Labels are used to spoil the imputations, and to score."""
    labelled = load_shuffled(folder, data, seed)
    present = mask(labelled, rate, seed)
    imputed = ~present.all(axis=1)
    swapped = imputed & (np.random.default_rng([seed, 2]).random(len(present)) < SWAPPED_SHARE)
    settings = {"weight_every": None} if safeguard == "g = 1" else None
    model = gcfagg.DSIMVCPlusPlus(labelled.n_classes, settings=settings, random_state=seed, device="cpu")
    if safeguard == "complete samples alone":
        model.fit(labelled.take(np.flatnonzero(~imputed)).views)
        return labelled.scores(model.predict(labelled.views, present=present))
    with mock.patch.object(samples, "find_donors", wrong_donors(labelled, present, swapped, seed)):
        weights = model.fit(labelled.views, present=present).sample_weights_.astype(float)
    return labelled.scores(model.labels_) | {
        "swapped_weight": round(weights[swapped].mean(), 4),
        "other_weight": round(weights[imputed & ~swapped].mean(), 4),
        "auc": round(roc_auc_score(swapped[imputed], -weights[imputed]), 3),
    }


def runs(**factors: Any) -> Iterator[Row]:
    return (dict(zip(factors, values, strict=True)) for values in product(*factors.values()))


# The measurement, and its arguments for each run.
PARTS: dict[str, tuple[Callable[..., Row], list[Row]]] = {
    "default": (default_preset, list(runs(method=METHODS, seed=SEEDS, rate=RATES, data=DATA_SETS))),
    "safety": (safety, list(runs(seed=SEEDS, data=SAFETY_DATA_SETS, safeguard=SAFEGUARDS, rate=[0.5]))),
    "paper": (paper_preset, list(runs(method=METHODS[:1], seed=[0], rate=[0.5, 0.1], data=["BDGP"]))),
}


def results_of(part: str, folder: Path = RESULTS) -> Results:
    return Results(folder / f"missing_views_{part}.json")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of the results files")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.optim.Adam([torch.zeros(1)])  # imports much of torch, which no fit should be charged for
    for part in arguments.parts:
        (measure, keys), results = PARTS[part], results_of(part, arguments.results)
        for key in keys:
            if not results.where(**key):
                results.add(key | measure(arguments.data, **key))


if __name__ == "__main__":
    main()
