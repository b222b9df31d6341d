"""The paper's DSIMVC++ on BDGP with views removed at random, and the test of g that accuracy.py runs.

    python benchmarks/missing_views.py DATA_FOLDER

Takes half an hour of one core. Run it again to continue: finished runs are skipped, and others resume.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from suite import labelled
from timing import RESULTS

import gcfagg
from gcfagg._compare import Results, Trial
from gcfagg._engine import imputation

DATA_SETS = ("BDGP", "MNIST-USPS", "UCI handwritten", "Synthetic3d", "NGs", "Cora")
METHODS = ("dsimvc++", "dsimvc")
RATES = (0.1, 0.3, 0.5, 0.7)
SAFETY_DATA_SETS = ("Synthetic3d", "BDGP")
SAFEGUARDS: dict[str, dict[str, Any]] = {  # and their settings
    "with g": {},
    "the paper's g": {"weight_source": "learned"},
    "g = 1": {"weight_every": None},
    "complete samples alone": {},
}
SWAPPED_SHARE = 0.5
PAPER_RESULTS = RESULTS / "missing_views_paper.jsonl"

Row = dict[str, Any]


def wrong_donors(classes: np.ndarray, present: np.ndarray, swapped: np.ndarray, seed: int) -> Callable:
    """A `find_donors` that gives each swapped sample the same complete samples of one other class."""
    find_donors, is_complete, n_classes = imputation.find_donors, present.all(axis=1), classes.max() + 1

    def find_and_swap(*arguments: Any, **options: Any) -> np.ndarray:
        donors, rng = find_donors(*arguments, **options), np.random.default_rng([seed, 1])
        for row in np.flatnonzero(swapped):
            other = (classes[row] + rng.integers(1, n_classes)) % n_classes
            candidates = np.flatnonzero(is_complete & (classes == other))
            donors[row, ~present[row]] = rng.choice(candidates, donors.shape[2])
        return donors

    return find_and_swap


def safety(trial: Trial, safeguard: str) -> Row:
    """Labels are used to spoil the imputations, and to score."""
    data, seed = trial.data, trial.seed
    imputed = ~data.present.all(axis=1)
    if safeguard == "complete samples alone":
        model = gcfagg.DSIMVCPlusPlus(trial.n_classes, random_state=seed, device="cpu")
        return trial.scores(model.fit(data[~imputed]).predict(data))
    swapped = imputed & (np.random.default_rng([seed, 2]).random(len(data)) < SWAPPED_SHARE)
    with mock.patch.object(
        imputation, "find_donors", wrong_donors(trial.classes, data.present, swapped, seed)
    ):
        row = trial.run("dsimvc++", settings=SAFEGUARDS[safeguard], device="cpu")
    weights = trial.model.sample_weights_.astype(float)
    return row | {
        "swapped_weight": round(weights[swapped].mean(), 4),
        "other_weight": round(weights[imputed & ~swapped].mean(), 4),
        "auc": round(roc_auc_score(swapped[imputed], -weights[imputed]), 3),
    }


def paper_preset(data: gcfagg.Views, rate: float) -> Row:
    """In the file's order, and with checkpoints, unlike a `Trial`."""
    checkpoint = RESULTS.parents[1] / "build" / f"missing-views-{rate}.safetensors"
    checkpoint.parent.mkdir(exist_ok=True)
    classes = np.asarray(data.labels)
    model = gcfagg.DSIMVCPlusPlus(len(set(classes)), preset="paper", random_state=0, verbose=True)
    present = gcfagg.datasets.make_mask(len(data), data.n_views, rate, random_state=0)
    model.fit(data, present=present, checkpoint=checkpoint, resume=True, checkpoint_seconds=240)
    checkpoint.unlink()
    return gcfagg.metrics.scores(classes, model.labels_)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--results", type=Path, default=PAPER_RESULTS)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    results = Results(arguments.results)
    for rate in (0.5, 0.1):
        key = {"method": "DSIMVCPlusPlus", "seed": 0, "rate": rate, "data": "BDGP"}
        if not results.where(**key):
            results.add(key | paper_preset(labelled(arguments.data, "BDGP"), rate))


if __name__ == "__main__":
    main()
