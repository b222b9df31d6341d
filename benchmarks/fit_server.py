"""Fits MNIST-USPS whenever whole_fits.py asks.

It reads a line of "METHOD STEPS SEED", and answers with the fit's ACC.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import gcfagg


def fit(data: Any, method: str, seed: int) -> float:
    """For DSIMVC++, half the samples lack one of their two views."""
    rng = np.random.default_rng(seed)
    rows, options = rng.permutation(data.n_samples), {}
    if method != "GCFAgg":
        options["present"] = np.ones((len(rows), 2), bool)
        options["present"][np.arange(len(rows) // 2), rng.integers(2, size=len(rows) // 2)] = False
    model = getattr(gcfagg, method)(10, random_state=seed, device="cpu")
    labels = model.fit([view[rows] for view in data.views], **options).labels_
    return gcfagg.metrics.scores(np.asarray(data.labels)[rows], labels)["ACC"]


def main() -> None:
    data = gcfagg.load(Path(sys.argv[1]))
    for method, steps, seed in map(str.split, sys.stdin):
        unfused = mock.patch("gcfagg._engine.native.covers", return_value=False)
        with unfused if steps == "torch" else nullcontext():
            print(fit(data, method, int(seed)), flush=True)


if __name__ == "__main__":
    main()
