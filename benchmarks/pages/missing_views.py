"""The tables of docs/missing-views.md."""

from itertools import product
from statistics import fmean

from missing_views import DATA_SETS, METHODS, RATES, SAFEGUARDS, SAFETY_DATA_SETS

from .accuracy import middle, number, peer, results, shown, values
from .markdown import share, table

# ACC at each of RATES. The page says where they come from.
PUBLISHED = {
    "BDGP": {
        "DSIMVC++": (0.9836, 0.9698, 0.9557, 0.9332),
        "DSIMVC": (0.9827, 0.9693, 0.9529, 0.9214),
        "DIMVC-HIA": (0.984, 0.963, 0.952, 0.923),
    },
    "MNIST-USPS": {"DSIMVC": (0.980, 0.971, 0.964, 0.928), "DIMVC-HIA": (0.991, 0.975, 0.965, 0.937)},
    "UCI handwritten": {"DSIMVC": (0.756, 0.731, 0.710, 0.654), "DIMVC-HIA": (0.969, 0.964, 0.952, 0.941)},
    "Synthetic3d": {"DSIMVC++": (0.7785, 0.7530, 0.7612, 0.7197), "DSIMVC": (0.7613, 0.7378, 0.7247, 0.7043)},
    "NGs": {"DSIMVC++": (0.6358, 0.6136, 0.4598, 0.4410), "DSIMVC": (0.5564, 0.5178, 0.4672, 0.4090)},
    "Cora": {"DSIMVC++": (0.4699, 0.4484, 0.4338, 0.3554), "DSIMVC": (0.4402, 0.4106, 0.3764, 0.3243)},
}


def mean(found: list[float]) -> str:
    spread = f" ({share(min(found), 3)}–{share(max(found), 3)})" if len(found) > 1 else ""
    return share(fmean(found), 3) + spread if found else "–"


def default_table() -> str:
    lines = []
    for name in DATA_SETS:
        for method in METHODS:
            cells = [mean(values("ACC", name, method=method, rate=rate)) for rate in RATES]
            lines.append([name * (method == METHODS[0]), f"**{method.upper()}**", *cells])
        lines.append(
            ["", "Best peer", *(shown(peer("ACC", name, rate=rate)) * (rate == 0.5) for rate in RATES)]
        )
        lines += [
            ["", f"{method}, published", *(share(x, 3) for x in row)]
            for method, row in PUBLISHED[name].items()
        ]
    return table(["Data", "Method", *(f"Rate {rate}" for rate in RATES)], lines)


def time_table() -> str:
    lines = []
    for name in DATA_SETS:
        seconds = [middle("cpu_seconds", name, method=method, rate=0.5) for method in METHODS]
        seconds.append(middle("cpu_seconds", name))
        lines.append([name, *map(number, [*seconds, seconds[0] / seconds[2]])])
    return table(["Data", *map(str.upper, METHODS), "GCFAgg, no view missing", "DSIMVC++ ÷ GCFAgg"], lines)


def safety_table() -> str:
    lines = []
    for name, safeguard in product(SAFETY_DATA_SETS, SAFEGUARDS):
        fields = ("swapped_weight", "other_weight", "auc", "ACC")
        cells = [mean(values(field, name, rate=0.5, method=safeguard)) for field in fields]
        lines.append([name, safeguard, *cells])
    return table(["Data", "Fit", "g, swapped", "g, others", "AUC", "ACC"], lines)


def paper_table() -> str:
    lines = []
    for rate in (0.1, 0.5):
        rows = results("missing_views_paper").where(rate=rate)
        published = share(PUBLISHED["BDGP"]["DSIMVC++"][RATES.index(rate)], 3)
        lines.append([rate, *(mean([row[name] for row in rows]) for name in ("ACC", "NMI")), published])
    return table(["Rate", "ACC", "NMI", "Published ACC"], lines)


def tables() -> dict[str, str]:
    return {
        "default": default_table(),
        "time": time_table(),
        "safety": safety_table(),
        "paper": paper_table(),
    }
