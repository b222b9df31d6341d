"""The tables of docs/accuracy.md. A figure is the median over seeds, or NaN where no run has finished."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from accuracy import ALL_PEERS, LOSS_DATA, LOSSES, NOISE_HOSTS, OURS, THINNED, Run
from suite import APPLIED, NOISE_COLUMNS, SUITE
from timing import RESULTS

from gcfagg._compare import Results

from .markdown import share, table

# The better of two implementations of Leiden stands for it.
PEERS = {"k-means": ["k-means"], "Spectral": ["spectral"], "Leiden": ["leiden", "igraph"]}

# ACC in Yan et al., CVPR 2023, and its supplement.
PUBLISHED = {
    ("MNIST-USPS", "sgcl"): 0.9956,
    ("MNIST-USPS", "sgcl_without_s"): 0.9698,
    ("MNIST-USPS", "standard_with_s"): 0.9768,
    ("MNIST-USPS", "standard"): 0.9562,
    ("Hdigit", "sgcl"): 0.9744,
    ("Synthetic3d", "sgcl"): 0.9700,
    ("Prokaryotic", "sgcl"): 0.6225,
}


@cache
def results(file: str) -> Results:
    return Results(RESULTS / f"{file}.jsonl")


def values(field: str, name: str, file: str | None = None, **key: Any) -> list[float]:
    run = Run(name, **key)._asdict()
    del run["seed"]
    rows = results(file or ("peers" if run["method"] in ALL_PEERS else "accuracy")).where(**run)
    return [row[field] for row in rows if field in row]


def middle(field: str, name: str, file: str | None = None, **key: Any) -> float:
    return float(np.median(values(field, name, file, **key) or np.nan))


def peer(field: str, name: str, methods: Iterable[str] = ALL_PEERS, **key: Any) -> float:
    return float(np.fmax.reduce([middle(field, name, method=method, **key) for method in methods]))


def shown(value: Any, digits: int = 3) -> str:
    return "–" if np.isnan(value) else "−" * bool(round(value, digits) < 0) + share(abs(value), digits)


def number(value: float, digits: int = 1) -> str:
    return "–" if np.isnan(value) else f"{value:.{digits}f}"


def spread(field: str, name: str, **key: Any) -> str:
    found = values(field, name, **key)
    return f"{shown(min(found))}–{shown(max(found))}" if len(found) > 1 else "–"


def best_in_bold(scores: Iterable[float], digits: int = 3) -> list[str]:
    best = shown(np.fmax.reduce(scores := list(scores)), digits)
    return [f"**{text}**" if text == best else text for text in (shown(x, digits) for x in scores)]


def beside_peers(field: str, name: str) -> list[float]:
    return [middle(field, name), *(peer(field, name, methods) for methods in PEERS.values())]


def seconds(name: str) -> list[float]:
    """Ours and Leiden's, from one run."""
    return [middle("cpu_seconds", name, "accuracy", method=method) for method in (OURS, "leiden")]


def applied_table() -> str:
    scores, times = [beside_peers("ARI", name) for name in APPLIED], list(map(seconds, APPLIED))
    rows = [
        [name, *best_in_bold(own), spread("ARI", name), *map(number, time)]
        for name, own, time in zip(APPLIED, scores, times, strict=True)
    ]
    rows.append(["Mean", *best_in_bold(np.mean(scores, axis=0)), "", *map(number, np.mean(times, axis=0))])
    return table(["ARI", "Ours", *PEERS, "Our range", "Our CPU s", "Leiden's"], rows)


def suite_table() -> str:
    def row(name: str) -> list[str]:
        published = share(PUBLISHED[name, "sgcl"]) if (name, "sgcl") in PUBLISHED else ""
        counts = (number(middle(field, name, told="nothing"), 0) for field in ("clusters", "classes"))
        cells = [name, *best_in_bold(beside_peers("ACC", name), 4), published, spread("ACC", name)]
        return [*cells, shown(middle("NMI", name)), number(middle("cpu_seconds", name)), "/".join(counts)]

    header = ["ACC", "Ours", *PEERS, "Published", "Our range", "Our NMI", "Our CPU s", "Auto k/classes"]
    return table(header, map(row, SUITE))


def losses_table() -> str:
    def cell(name: str, loss: str) -> str:
        return f"{shown(middle('ACC', name, method=loss))} ({spread('ACC', name, method=loss)})"

    rows = [[name, *(cell(name, loss) for loss in LOSSES)] for name in LOSS_DATA]
    return table(["ACC", *(f"`{loss}`".replace(OURS, "sgcl") for loss in LOSSES)], rows)


def harder_table() -> str:
    def row(name: str) -> list[str]:
        scores = [middle("ACC", name), middle("ACC", name, change="imbalance")]
        scores += [peer("ACC", name, change="imbalance")]
        noisy = [
            shown(middle("ACC", name, change=change)) * (name in NOISE_HOSTS) for change in NOISE_COLUMNS
        ]
        return [name, *map(shown, scores), *noisy]

    return table(
        ["ACC", "As it is", "10:1", "Best peer at 10:1", "3 columns of noise", "100"], map(row, THINNED)
    )


def paper_table() -> str:
    def accuracy(runs: list[dict[str, Any]], way: str) -> str:
        found = [run[way]["ACC"] for run in runs if way in run]
        extremes = f" ({share(min(found))}–{share(max(found))})" if len(found) > 1 else ""
        return share(float(np.mean(found))) + extremes if found else ""

    rows = []
    for (name, loss), published in PUBLISHED.items():
        if runs := results("paper").where(data=name, loss=loss):
            cells = [accuracy(runs, way) for way in ("anchored", "file_order")]
            rows.append([name, f"`{loss}`", share(published), *cells, len(runs)])
    return table(["Data", "`loss`", "Published", "With anchors", "In file order", "Seeds"], rows)


def seeds_line() -> str:
    def seeds(names: Iterable[str], **key: Any) -> int:
        return min(len(values("ACC", name, **key)) for name in names)

    counts = {
        "ours": seeds(APPLIED | SUITE),
        "k-means and Leiden": seeds(APPLIED | SUITE, method="igraph"),
        "spectral": seeds(APPLIED | SUITE, method="spectral"),
        "auto k": seeds(SUITE, told="nothing"),
        "10:1": seeds(THINNED, change="imbalance"),
        "losses": seeds(LOSS_DATA, method="standard"),
    }
    return f"Seeds run: {', '.join(f'{name} {count}' for name, count in counts.items())}."


def tables() -> dict[str, str]:
    return {
        "seeds": seeds_line(),
        "applied": applied_table(),
        "suite": suite_table(),
        "losses": losses_table(),
        "harder": harder_table(),
        "paper": paper_table(),
    }
