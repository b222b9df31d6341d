"""The tables of docs/accuracy.md."""

from functools import cache
from statistics import median
from typing import Any

from suite import SUITE, Results
from timing import RESULTS

from .markdown import share, table

Rows = list[dict[str, Any]]
SCORES = ("ACC", "NMI", "PUR")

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
LOSSES = ("sgcl", "sgcl_without_s", "standard_with_s", "standard")


@cache
def runs(name: str, method: str = "sgcl", change: str = "none") -> Rows:
    return Results(RESULTS / "accuracy.json").where(data=name, method=method, change=change)


def middle(rows: Rows, *names: str) -> str:
    """The medians over seeds."""
    return " / ".join(share(median(row[name] for row in rows)) for name in names)


def spread(rows: Rows, name: str = "ACC") -> str:
    values = [row[name] for row in rows]
    return f"{share(min(values))}–{share(max(values))}"


def seconds(rows: Rows) -> str:
    return f"{median(row['cpu_seconds'] for row in rows):.1f}"


def suite_table() -> str:
    def row(name: str) -> list[str]:
        scores = [cell(runs(name), score) for score in SCORES for cell in (middle, spread)]
        return [name, *scores, seconds(runs(name))]

    return table(["Data", "ACC", "range", "NMI", "range", "PUR", "range", "CPU seconds"], map(row, SUITE))


def noise_table() -> str:
    changes = ("none", "narrow noise", "wide noise")
    rows = [
        [name, *(middle(runs(name, change=change), "ACC") for change in changes)]
        for name in SUITE
        if runs(name, change=changes[-1])
    ]
    return table(["Data", "As it is", "With 3 columns of noise", "With 100"], rows)


def imbalance_table() -> str:
    rows = [
        [name, middle(runs(name), "ACC"), middle(imbalanced, "ACC"), spread(imbalanced)]
        + [middle(runs(name, "k-means", change), "ACC") for change in ("none", "imbalance")]
        for name in SUITE
        if (imbalanced := runs(name, change="imbalance"))
    ]
    return table(["Data", "Balanced", "10:1", "range", "k-means, balanced", "k-means, 10:1"], rows)


def ablation_table() -> str:
    rows = [
        [name, f"`{loss}`", middle(runs(name, loss), *SCORES), spread(runs(name, loss))]
        for name in ("MNIST-USPS", "reduced CCV")
        for loss in LOSSES
    ]
    return table(["Data", "`loss`", "ACC / NMI / PUR", "Range of ACC"], rows)


def paper_table() -> str:
    rows = [
        [run["data"], f"`{run['loss']}`", PUBLISHED[run["data"], run["loss"]]]
        + [middle([run[way]], *SCORES) if way in run else "" for way in ("anchored", "file_order")]
        + [run["last_loss"]]
        for run in Results(RESULTS / "paper.json").where(seed=0)
    ]
    return table(["Data", "`loss`", "Published", "With anchors", "In file order", "Last loss"], rows)


def tables() -> dict[str, str]:
    return {
        "suite": suite_table(),
        "noise": noise_table(),
        "imbalance": imbalance_table(),
        "ablation": ablation_table(),
        "paper": paper_table(),
    }
