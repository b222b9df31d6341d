"""What `fit`, `demo` and `predict` tell the user."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._data import Views


def printer(*, quiet: bool) -> Callable[..., None]:
    def say(*lines: str) -> None:
        if not quiet:
            print(*lines, sep="\n", flush=True)

    return say


def data_lines(data: Views, title: str) -> list[str]:
    views = ", ".join(f"{name} ({width:,})" for name, width in zip(data.view_names, data.widths, strict=True))
    return [f"Read {title}: {data.n_samples:,} samples. Views (columns): {views}.", *data.notes]


def outcome_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    clusters = summary["clusters"]
    count, sizes = clusters["n_clusters"], clusters["sizes"]
    if choice := clusters["choice"]:
        yield f"Chose {count} clusters, by {choice['score']} (higher is better):"
        for candidate in choice["candidates"]:
            mark = "  <- chosen" if candidate["n_clusters"] == count else ""
            yield f"{candidate['n_clusters']:>6}  {candidate['score']:7.4f}{mark}"
    seconds = summary["training"]["seconds"]
    yield f"Found {count} clusters of {min(sizes):,} to {max(sizes):,} samples in {seconds:.1f} s."
    yield from remarks(summary)
    if summary["scores"]:
        yield scores_line(summary["scores"])


def remarks(summary: Mapping[str, Any]) -> Iterator[str]:
    """What the user should know before trusting the clusters."""
    clusters = summary["clusters"]
    if n_filled := summary["data"]["n_filled_cells"]:
        yield f"Empty cells filled with their column's mean: {n_filled:,}."
    if n_empty := clusters["sizes"].count(0):
        yield f"Clusters that received no sample: {n_empty}."
    if clusters["choice"]:
        tried = [candidate["n_clusters"] for candidate in clusters["choice"]["candidates"]]
        if clusters["n_clusters"] == max(tried) or clusters["n_clusters"] == min(tried) > 2:
            yield "The chosen number of clusters is at an end of the range: try a wider one."


def scores_line(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items())
