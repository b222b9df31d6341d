"""The tables of speed and memory."""

import json
from collections.abc import Iterable
from typing import Any

from timing import RESULTS

from .markdown import Row, share, table

TITLES = {"sgcl": "SgCL", "spectral": "Spectral loss", "structure": "S and S R", "aggregate": "S R alone"}
TITLES |= {"nt_xent": "NT-Xent", "supcon": "SupCon", "clip": "CLIP", "info_nce": "InfoNCE"}
BASELINES = ("released", "eager", "compiled")


def read(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text())


def measured_table(source: Any, header: Row, rows: Iterable[Row]) -> str:
    conditions = "`{command}`: {hardware}, {kernels} kernels, {threads} threads, torch {torch}."
    return f"{table(header, rows)}\n\n{conditions.format(**source)}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:#.2g}"


def spread(times: dict[str, float], unit: float = 1) -> str:
    return "{} ({}–{})".format(*(number(times[key] / unit) for key in ("median", "p10", "p90")))


def medians(timed: Any) -> dict[str, float]:
    return {name: times["median"] for name, times in timed["ms"].items()}


def title(case: Any) -> str:
    return f"{TITLES[case['operation']]}, width {case['width']:,}"


def operations_table(source: Any) -> str:
    def row(case: Any) -> Row:
        ms, mib = medians(case), case["added_mib"]
        ours, best = ms["ours"], min(BASELINES, key=ms.__getitem__)
        return [
            title(case),
            f"{case['n']:,}",
            spread(case["ms"]["ours"]),
            *(number(ms[name]) for name in BASELINES),
            f"**{ms[best] / ours:.2f}**",
            f"{ms['released'] / ours:.1f}",
            f"{ours / ms['products']:.2f}",
            "/".join(f"{mib[name]:,.0f}" for name in ("ours", *BASELINES)),
        ]

    header = ["Operation", "n", "Ours, ms", "Released", "Eager", "Compiled", "× best", "× released"]
    header += ["÷ products", "Peak MiB, same order"]
    return measured_table(source, header, map(row, source["results"]))


def threads_sentence(source: Any) -> str:
    cases = [ms for case in source["results"] if "ours, one thread" in (ms := medians(case))]

    def gains(way: str) -> str:
        ratios = [ms[f"{way}, one thread"] / ms[way] for ms in cases]
        return f"{min(ratios):.1f} to {max(ratios):.1f}"

    return f"Two threads speed the losses up {gains('ours')} times, and plain products {gains('products')}."


def shapes_table(source: Any) -> str:
    cases = {
        (case["operation"], case["n"], case["views"], case["width"]): medians(case)
        for case in source["results"]
    }

    def row(shape: tuple[int, ...]) -> Row:
        both = [cases[(operation, *shape)] for operation in ("sgcl", "spectral")]  # type: ignore[index]
        return [*shape, *(f"{ms['eager'] / ms['ours']:.2f}" for ms in both)]

    header = ["n", "Views", "Width", "SgCL: × eager", "Spectral: × eager"]
    return measured_table(source, header, [row(key[1:]) for key in cases if key[0] == "sgcl"])


def training_table(source: Any) -> str:
    results = source["results"]
    times, ms, recipe = results["ms"], medians(results), results["estimated_recipe_ms"]
    steps = {
        "released step": "released",
        "fallback step": "our fallback",
        "ours step": "our kernels",
    }
    rows: list[Row] = [
        [
            f"The paper's step: {label}",
            f"{spread(times[key])} ms",
            f"{ms['released step'] / ms[key]:.2f}",
        ]
        for key, label in steps.items()
    ]
    for key, label in {"released": "released", "ours": "our kernels"}.items():
        ratio = recipe["released"] / recipe[key]
        rows.append(
            [
                f"Its whole recipe (estimate): {label}",
                f"{number(recipe[key] / 1e3)} s",
                f"{ratio:.2f}",
            ]
        )
    return measured_table(source, ["Work on MNIST-USPS", "Time", "× released"], rows)


def streaming_table(source: Any) -> str:
    results = source["results"]
    added, ms = results["added_mib"], medians(results)
    rows = [
        [f"{int(n):,}", *(number(mib[n]) if n in mib else "" for mib in added.values())]
        for n in added["streamed"]
    ]
    return (
        measured_table(source, ["n", *(f"{way.capitalize()}, MiB" for way in added)], rows)
        + f"\n\nAt n = {results['n']:,}, with D = 1,024 and two views of width 128, the same work takes "
        f"{spread(results['ms']['streamed'])} ms streamed and {spread(results['ms']['dense'])} ms dense: "
        f"{ms['streamed'] / ms['dense']:.2f} times as long."
    )


def large_data_table(source: Any) -> str:
    def cell(row: Any, job: str) -> str:
        if row.get(job) is None:
            return f"over {row['limit']:.0f} s" if job in row else ""
        return (
            f"{number(row[job]['seconds'])} s, {row[job]['added_own_mib']:,} MiB, {share(row[job]['ARI'], 3)}"
        )

    jobs = {"fit": "`fit`", "predict": "`predict`", "command": "`gcfagg fit`"}
    jobs |= {"kmeans": "PCA + MiniBatchKMeans", "leiden": "PCA + scanpy's Leiden"}
    rows = [[f"{row['samples']:,}", *(cell(row, job) for job in jobs)] for row in source["results"]]
    return measured_table(source, ["Samples", *jobs.values()], rows)


def ranks_table(source: Any) -> str:
    (row,) = (row for row in source["results"] if "2 ranks" in row)
    header = ["Processes of one thread", "Seconds", "Added MiB on rank 0", "With mapped pages", "ARI"]
    rows = [
        [
            ranks,
            *(number(own[key]) for key in ("seconds", "added_own_mib", "added_mib")),
            share(own["ARI"], 3),
        ]
        for ranks, own in ((1, row["1 ranks"]), (2, row["2 ranks"]))
    ]
    return table(header, rows)


def many_views_table(source: Any) -> str:
    times: dict[tuple[str, int], dict[int, float]] = {}
    for row in source["results"]:
        times.setdefault((row["method"], row["samples"]), {})[row["views"]] = row["seconds"]
    counts = sorted(next(iter(times.values())))
    rows = [
        [
            method,
            f"{n:,}",
            *(number(own[count]) for count in counts),
            number(own[counts[-1]] / own[counts[0]]),
        ]
        for (method, n), own in times.items()
    ]
    header = [
        "Estimator",
        "Samples",
        *(f"{count} views" for count in counts),
        f"{counts[-1]} over {counts[0]}",
    ]
    return measured_table(source, header, rows)


def benchmark_tables() -> dict[str, str]:
    return {
        "operations": operations_table(read("operations_cpu")),
        "threads": threads_sentence(read("operations_cpu")),
        "shapes": shapes_table(read("shapes_cpu")),
        "training": training_table(read("training")),
    }


def scaling_tables() -> dict[str, str]:
    return {
        "streaming": streaming_table(read("streaming")),
        "large_data": large_data_table(read("large_data")),
        "many_views": many_views_table(read("many_views")),
        "ranks": ranks_table(read("large_data")),
    }
