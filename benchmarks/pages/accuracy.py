"""The tables of docs/accuracy.md. A figure is the median over seeds, or NaN where no run has finished."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import missing_views
import numpy as np
from accuracy import ALL_PEERS, COMPLETE, LOSS_DATA, LOSSES, NOISE_HOSTS, OURS, THINNED, WITHOUT, Run
from suite import APPLIED, NOISE_COLUMNS, NOISES, SUITE
from timing import RESULTS

from gcfagg._compare import Results

from .markdown import share, table

SCORES = ("ACC", "NMI", "PUR")
# The better of two implementations of Leiden stands for it.
PEERS = {"k-means": ["k-means"], "Spectral": ["spectral"], "Leiden": ["leiden", "igraph"]}

# Yan et al., CVPR 2023, and its supplement.
PUBLISHED = {
    ("MNIST-USPS", "sgcl"): ".9956 / .9871 / .9956",
    ("MNIST-USPS", "sgcl_without_s"): ".9698 / .9327 / .9698",
    ("MNIST-USPS", "standard_with_s"): ".9768 / .9527 / .9768",
    ("MNIST-USPS", "standard"): ".9562 / .9386 / .9562",
    ("Hdigit", "sgcl"): ".9744 / .9305 / .9744",
    ("Synthetic3d", "sgcl"): ".9700 / .8713 / .9700",
    ("Prokaryotic", "sgcl"): ".6225 / .3778 / .7314",
}
SUITE_AIMS = dict(zip(SUITE, (0.9956, 0.99, 0.98, 0.66, 0.987, 0.978, 0.975, 0.65, 0.445, 0.95), strict=True))
MISSING_AIMS = {"BDGP": 0.956, "Synthetic3d": 0.94, "Cora": 0.6}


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
    best = round(np.fmax.reduce(scores := list(scores)), digits)
    return [f"**{shown(x, digits)}**" if round(x, digits) == best else shown(x, digits) for x in scores]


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
        published = PUBLISHED.get((name, "sgcl"), "").partition(" ")[0]
        counts = (number(middle(field, name, told="nothing"), 0) for field in ("clusters", "classes"))
        cells = [name, *best_in_bold(beside_peers("ACC", name), 4), published, spread("ACC", name)]
        return [*cells, shown(middle("NMI", name)), number(middle("cpu_seconds", name)), "/".join(counts)]

    header = ["ACC", "Ours", *PEERS, "Published", "Our range", "Our NMI", "Our CPU s", "Auto k/classes"]
    return table(header, map(row, SUITE))


def count(of: Iterable[tuple[float, float]]) -> str:
    """How often the first of a pair is at least the second."""
    pairs = np.array(list(of))
    return "–" if np.isnan(pairs).any() else f"{np.sum(pairs[:, 0] >= pairs[:, 1] - 1e-9)} of {len(pairs)}"


def aims_table() -> str:
    def chosen(field: str, name: str) -> float:
        return middle(field, name, told="nothing")

    def always(name: str, **key: Any) -> tuple[float, float]:
        found = values("has_structure", name, **key) or [np.nan]
        return min(found), max(found)

    ours = np.array([middle("ARI", name) for name in APPLIED])
    best = np.mean([peer("ARI", name) for name in APPLIED])
    behind = np.max([peer("ARI", name, PEERS["Leiden"]) for name in APPLIED] - ours)
    thinning = np.mean([middle("ACC", name) - middle("ACC", name, change="imbalance") for name in THINNED])
    missing = [shown(middle("ACC", name, rate=0.5, method="dsimvc++")) for name in MISSING_AIMS]
    aucs = [middle("auc", name, rate=0.5, method="with g") for name in missing_views.SAFETY_DATA_SETS]
    errors = [abs(chosen("clusters", name) / chosen("classes", name) - 1) for name in SUITE]
    ratio = np.divide(*np.sum(list(map(seconds, APPLIED)), axis=0))
    rows = [
        [f"Mean ARI on the applied sets (each one's best peer: {shown(best)})", ".555", shown(ours.mean())],
        ["Furthest behind Leiden on one of them", "≤ .03", shown(behind)],
        ["CPU time on them, over Leiden's", "≤ 3", number(ratio)],
        ["Suite sets at their aim of ACC", "10", count((middle("ACC", n), x) for n, x in SUITE_AIMS.items())],
        ["Mean loss of ACC with classes thinned to 10:1", "≤ .05", shown(thinning)],
        [
            f"ACC with half the samples incomplete: {', '.join(MISSING_AIMS)}",
            ", ".join(map(shown, MISSING_AIMS.values())),
            ", ".join(missing),
        ],
        ["AUC of g for wrong donors, at worst", ".8", shown(np.min(aucs))],
        ["Suite sets with auto k within 30% of the classes", "8", count((0.3, error) for error in errors)],
        ["Suite sets with `has_structure_` on every seed", "10", count((always(n)[0], 1) for n in SUITE)],
        [
            "Noises (normal, uniform, skewed) without it",
            "3",
            count((0, always(n, told="nothing")[1]) for n in NOISES),
        ],
    ]
    return table(["Measure", "Aim", "Reached"], rows)


def gain(field: str, name: str, method: str) -> float:
    """Of the default over `method`, seed by seed."""
    rows = [
        results("accuracy").where(data=name, change="none", rate=0, told="k", method=m)
        for m in (OURS, method)
    ]
    ours, other = ({row["seed"]: row[field] for row in each} for each in rows)
    return float(np.median([ours[seed] - other[seed] for seed in ours.keys() & other.keys()] or np.nan))


def parts_table() -> str:
    def row(method: str) -> list[str]:
        names = APPLIED | SUITE if method == "no_network" else COMPLETE
        gains = {name: gain("ARI" if name in APPLIED else "ACC", name, method) for name in names}
        means = [np.mean([gains[name] for name in group if name in gains]) for group in (APPLIED, SUITE)]
        counts = [count((sign * x, 0.01) for x in gains.values()) for sign in (1, -1)]
        return [f"`{method}`", *map(shown, means), *counts]

    header = ["The default's gain over", "Applied, ARI", "Suite, ACC", "Ahead by .01 on", "Behind by .01 on"]
    return table(header, map(row, WITHOUT))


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
    def scores(row: dict[str, float] | None) -> str:
        return "/".join(share(row[name]) for name in SCORES) if row else ""

    rows = [
        [run["data"], f"`{run['loss']}`", PUBLISHED[run["data"], run["loss"]].replace(" ", "")]
        + [scores(run.get(way)) for way in ("anchored", "file_order")]
        + [run["last_loss"]]
        for run in results("paper").where(seed=0)
    ]
    return table(["Data", "`loss`", "Published", "With anchors", "In file order", "Last loss"], rows)


def seeds_line() -> str:
    def seeds(names: Iterable[str], **key: Any) -> int:
        return min(len(values("ACC", name, **key)) for name in names)

    counts = {
        "ours": seeds(APPLIED | SUITE),
        "k-means and Leiden": seeds(APPLIED | SUITE, method="igraph"),
        "spectral": seeds(APPLIED | SUITE, method="spectral"),
        "auto k": seeds(SUITE, told="nothing"),
        "10:1": seeds(THINNED, change="imbalance"),
        "parts": seeds(COMPLETE, method="sgcl_without_s"),
        "attention_s": seeds(COMPLETE, method="attention_s"),
        "losses": seeds(LOSS_DATA, method="standard"),
    }
    return f"Seeds run: {', '.join(f'{name} {count}' for name, count in counts.items())}."


def tables() -> dict[str, str]:
    return {
        "seeds": seeds_line(),
        "aims": aims_table(),
        "applied": applied_table(),
        "suite": suite_table(),
        "parts": parts_table(),
        "losses": losses_table(),
        "harder": harder_table(),
        "paper": paper_table(),
    }


def readme_tables() -> dict[str, str]:
    def means(field: str, names: Iterable[str]) -> list[str]:
        return best_in_bold(np.mean([beside_peers(field, name) for name in names], axis=0))

    ours, leiden = map(number, np.mean(list(map(seconds, APPLIED)), axis=0))
    rows = [
        ["Ten applied sets (single-cell, omics, sensors, text), mean ARI", *means("ARI", APPLIED)],
        ["Ten benchmarks from the papers, mean ACC", *means("ACC", SUITE)],
        ["CPU seconds for an applied set, with preparation", ours, "", "", leiden],
    ]
    return {"peers": table(["", "gcfagg", *(f"PCA + {name}" for name in PEERS)], rows)}
