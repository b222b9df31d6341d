"""The tables of steps and whole fits."""

from statistics import fmean
from typing import Any

from timing import RESULTS

from .markdown import Row, share, table
from .speed import measured_table, medians, number, read, spread

NAMES = {"GCFAgg": "GCFAgg", "DSIMVCPlusPlus": "DSIMVC++, half incomplete"}


def steps_table(results: Any) -> str:
    ms, steps, flops = medians(results), results["steps_per_turn"], results["flops"]
    flops_per_ms = flops["peak"] / min(results["ms"][f"peak, {way}"]["p10"] for way in ("ours", "torch"))
    rows = [
        [
            name,
            *(spread(results["ms"][f"{method} steps, {way}"], steps) for way in ("ours", "torch")),
            f"**{ms[f'{method} steps, torch'] / ms[f'{method} steps, ours']:.1f}**",
            number(flops[method] / flops_per_ms),
        ]
        for method, name in NAMES.items()
    ]
    floor = f"Floor at {flops_per_ms / 1e6:.0f} GFLOP/s, ms"
    return table(["Default step", "Native, ms", "Torch step, ms", "Ratio", floor], rows)


def fits_table(source: Any) -> str:
    results = source["results"]
    ms = medians(results)

    def row(work: str, ours: str, rival: str, theirs: str) -> Row:
        scores = [share(fmean(results["ACC"][key])) for key in (ours, theirs) if key in results["ACC"]]
        times = [f"{results['ms'][key]['median'] / 1e3:.2f}" for key in (ours, theirs)]
        return [work, rival, *times, f"**{ms[theirs] / ms[ours]:.1f}**", " / ".join(scores)]

    rows = [
        row(name, f"{method} fit, ours", "the same with torch steps", f"{method} fit, torch")
        for method, name in NAMES.items()
    ]
    search = min(
        (key for key in ms if key.startswith("neighbours") and key != "neighbours, ours"), key=ms.__getitem__
    )
    peer = "blocked torch" if "torch" in search else "scikit-learn"
    rows += [
        row("One GCFAgg fit", "GCFAgg fit, ours", "two at once", "two fits"),
        row("`neighbours`, 20,000 × 64, k = 20", "neighbours, ours", peer, search),
    ]
    return measured_table(source, ["Work", "Against", "Ours, s", "That, s", "Ratio", "Mean ACC"], rows)


def tables() -> dict[str, str]:
    if not (RESULTS / "whole_fits.json").exists():
        return dict.fromkeys(("steps", "fits"), "Not measured: run `benchmarks/whole_fits.py`.")
    source = read("whole_fits")
    return {"steps": steps_table(source["results"]), "fits": fits_table(source)}
