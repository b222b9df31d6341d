"""How the time of a default fit grows with the number of views, on complete and on incomplete data.

    python benchmarks/many_views.py

The data are generated Gaussian clusters. In the incomplete data, half of the samples keep 1 to V − 1 views.
DSIMVC runs only if `--methods` names it: its loss is a sum over all pairs of views, so it takes minutes.
"""

import json
import time
from statistics import median
from typing import Any

import timing

import gcfagg
from gcfagg import datasets

CLUSTERS, WIDTH = 5, 20
MISSING_RATES = {"GCFAgg": 0.0, "DSIMVCPlusPlus": 0.5, "DSIMVC": 0.5}


def run(method: str, n_views: int, n_samples: int, seeds: int, settings: dict[str, int]) -> dict[str, Any]:
    """The median time and accuracy over the seeds."""
    seconds, scores = [], []
    for seed in range(seeds):
        views, classes = datasets.make_views(n_samples, CLUSTERS, widths=[WIDTH] * n_views, random_state=seed)
        present = datasets.make_mask(n_samples, n_views, MISSING_RATES[method], random_state=seed)
        model = getattr(gcfagg, method)(CLUSTERS, settings=settings, random_state=seed, device="cpu")
        start = time.perf_counter()
        model.fit(views, present=present)
        seconds.append(time.perf_counter() - start)
        scores.append(gcfagg.metrics.ari(classes, model.labels_))
    return {
        "method": method,
        "missing_rate": MISSING_RATES[method],
        "samples": n_samples,
        "views": n_views,
        "seconds": round(median(seconds), 3),
        "ARI": round(median(scores), 4),
    }


def main() -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("--methods", nargs="+", choices=MISSING_RATES, default=["GCFAgg", "DSIMVCPlusPlus"])
    parser.add_argument("--views", type=int, nargs="+", default=[3, 10, 30])
    parser.add_argument("--samples", type=int, nargs="+", default=[500, 2000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in place of the default preset's")
    arguments = parser.parse_args()
    settings = {} if arguments.steps is None else {"steps": arguments.steps}
    rows = []
    for method in arguments.methods:
        run(method, 2, 100, 1, {"steps": 1})  # so that imports made on first use are not counted
        for n_samples in arguments.samples:
            for n_views in arguments.views:
                rows.append(run(method, n_views, n_samples, arguments.seeds, settings))
                print(json.dumps(rows[-1]), flush=True)
                timing.save(arguments.results or timing.RESULTS / "many_views.json", rows)


if __name__ == "__main__":
    main()
