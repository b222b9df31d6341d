"""The tables of NT-Xent, SupCon, CLIP and InfoNCE."""

from typing import Any

from .markdown import Row, table
from .speed import TITLES, measured_table, medians, number, read, spread

_RIVALS = ("usual", "eager", "compiled")
_TIMES = ["Ours, ms", "Usual", "Eager", "Compiled", "× best", "× usual"]


def _times(timed: Any) -> Row:
    ms = medians(timed)
    leads = min(ms[name] for name in _RIVALS) / ms["ours"], ms["usual"] / ms["ours"]
    rivals = (number(ms[name]) for name in _RIVALS)
    return [spread(timed["ms"]["ours"]), *rivals, f"**{leads[0]:.2f}**", f"{leads[1]:.2f}"]


def tables(source: Any = None) -> dict[str, str]:
    source = source or read("contrastive")
    results = source["results"]
    losses = [[TITLES[case["operation"]], f"{case['n']:,}", *_times(case)] for case in results["losses"]]
    memory = results["added_mib"]
    sizes = [
        [way.capitalize(), *(number(mib[way]) for mib in memory.values())] for way in ("ours", "compiled")
    ]
    steps = [
        [f"{step['parameters'] / 1e6:.1f}", f"{step['n']:,}", *_times(step)] for step in results["steps"]
    ]
    return {
        "losses": measured_table(source, ["Loss", "n", *_TIMES], losses),
        "memory": table([f"Added MiB at n = {results['memory_size']:,}", *map(TITLES.get, memory)], sizes),
        "steps": table(["Parameters, millions", "n", *_TIMES], steps),
    }
