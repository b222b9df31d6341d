"""Whole default fits of the digits: with the step as a CUDA graph, with eager steps, and on the CPU.

`python -m gpucheck` runs this. The results file is rewritten after each estimator.
"""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any
from unittest import mock

import timing
import torch
from pages import gpu

import gcfagg
import gcfagg_ext
from gcfagg._engine import captured

MISSING_RATES = {"GCFAgg": 0.0, "DSIMVCPlusPlus": 0.5}


def measure(estimator: str, arguments: Namespace) -> dict[str, Any]:
    device, settings = arguments.device, {} if arguments.steps is None else {"steps": arguments.steps}
    views, classes = gcfagg.datasets.load_digit_views()
    views, classes = [view[: arguments.samples] for view in views], classes[: arguments.samples]
    present = gcfagg.datasets.make_mask(len(classes), len(views), MISSING_RATES[estimator], random_state=0)
    views, models = gcfagg.datasets.apply_mask(views, present), {}

    def fit(way: str) -> None:
        where = "cpu" if way == "cpu" else str(device)
        devices, recorded = {device.type} if way == "graph" else set(), mock.Mock(wraps=captured._recorded)
        with mock.patch.multiple(captured, DEVICE_TYPES=devices, _recorded=recorded):
            model = getattr(gcfagg, estimator)(10, settings=settings, random_state=0, device=where)
            models[way] = model.fit(views)
        if way == "graph" and not recorded.called:
            raise SystemExit(f"{estimator} captured no graph")

    ways = ["graph", "eager"] + ["cpu"] * (device.type != "cpu")
    ms = timing.interleaved({way: partial(fit, way) for way in ways}, 0, device, arguments.rounds)
    accuracy = {way: round(gcfagg.metrics.accuracy(classes, models[way].labels_), 4) for way in ways}
    first_losses = [models[way].history_["loss"][0] for way in ("graph", "eager")]
    torch.testing.assert_close(
        *first_losses, rtol=1e-3, atol=0, msg=f"replays differ from steps: {first_losses}"
    )
    return {"estimator": estimator, "missing_rate": MISSING_RATES[estimator], "ms": ms, "ACC": accuracy}


def main(argv: Sequence[str] | None = None) -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu rehearses")
    parser.add_argument("--steps", type=int, help="in place of the default preset's")
    parser.add_argument("--samples", type=int, help="use only the first so many")
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    arguments = parser.parse_args(argv)
    path = arguments.results or timing.RESULTS / "gpu_fits.json"
    warnings.filterwarnings("error", "The training step could not be captured")
    results = []
    with gcfagg_ext.backend("native"):
        for estimator in MISSING_RATES:
            results.append(measure(estimator, arguments))
            source = timing.save(path, results, arguments.device)
    print(gpu.fits_table(source))


if __name__ == "__main__":
    main()
