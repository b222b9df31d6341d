"""The tables of `python -m gpucheck`. Any of its files may be absent, and any case or contender in them."""

from typing import Any

from timing import RESULTS

from .markdown import Row, share
from .speed import measured_table, medians, number, read, spread, title

OUT_OF_MEMORY = "out of memory"
FILES = "gpu_*.json"
_RIVALS = {"released": "Released", "usual": "Usual", "eager": "Eager", "sdpa": "SDPA", "compiled": "Compiled"}
_GRAPHS = {"ours, graph": "Ours as a graph", "compiled, graph": "Compiled as a graph"}
_PRECISIONS = {"float32": "float32", "tf32": "TF32", "bfloat16": "bfloat16"}


def _entry(case: Any, name: str) -> str:
    if name in case["ms"]:
        return spread(case["ms"][name]) if name == "ours" else number(case["ms"][name]["median"])
    why = case["absent"].get(name, "")
    return why if why == OUT_OF_MEMORY else why.partition(" ")[0].rstrip(":")


def _lead(ms: dict[str, float], ours: str, rivals: list[str]) -> str:
    best = min((ms[name] for name in rivals if name in ms), default=None)
    return f"**{best / ms[ours]:.2f}**" if best and ours in ms else ""


def operations_table(source: Any) -> str:
    cases = source["results"]
    tried = {name for case in cases for name in (*case["ms"], *case["absent"])}
    rivals = [name for name in _RIVALS if name in tried]
    graphs = list(_GRAPHS) if tried & set(_GRAPHS) else []

    def row(case: Any) -> Row:
        ms = medians(case)
        # Until the compiled rival has run, the best of the others would flatter us.
        cells = [_entry(case, name) for name in ("ours", *rivals)]
        cells += [_lead(ms, "ours", rivals) if "compiled" in ms else ""]
        if graphs:
            cells += [_entry(case, name) for name in graphs]
            cells += [_lead(ms, graphs[0], [*rivals, graphs[1]]) if graphs[1] in ms else ""]
        return [title(case), f"{case['n']:,}", _PRECISIONS[case["precision"]], *cells]

    header = ["Operation", "n", "Precision", "Ours, ms", *map(_RIVALS.get, rivals), "× best"]
    header += [*_GRAPHS.values(), "× best"] if graphs else []
    ordered = sorted(cases, key=lambda case: (case["operation"], case["width"], case["n"]))
    return measured_table(source, header, map(row, ordered))


def fits_table(source: Any) -> str:
    ways = {"graph": "the step as a graph", "eager": "eager steps", "cpu": "on that machine's CPU"}
    rows = [
        [
            case["estimator"],
            f"{case['missing_rate']:.0%}",
            ways[way],
            spread(ms, 1e3),
            share(case["ACC"][way], 3),
        ]
        for case in source["results"]
        for way, ms in case["ms"].items()
    ]
    return measured_table(source, ["A whole fit of the digits", "Incomplete", "With", "Seconds", "ACC"], rows)


def tables() -> dict[str, str]:
    kinds = {"gpu_headline": operations_table, "gpu_fits": fits_table}
    kinds |= {"gpu_losses": operations_table, "gpu_operations": operations_table}
    parts = []
    for name, table in kinds.items():
        if (RESULTS / f"{name}.json").exists():
            source = read(name)
            rehearsal = "**A rehearsal on the CPU, which says nothing of a GPU:**\n\n"
            parts.append(rehearsal * (source["kernels"] != "cuda") + table(source))
    return {"gpu": "\n\n".join(parts) or "**No GPU speed has been measured.**"}
