"""What `fit`, `demo`, `edit` and `predict` tell the user."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from .._data import Views
from .._data.errors import listing
from .._data.figures import share_text
from .measures import measures
from .outcome import STABLE, Outcome, novel_rows

_LISTED_CLUSTERS, _LISTED_CANDIDATES, _LISTED_VALUES = 40, 12, 3


def printer(*, quiet: bool) -> Callable[..., None]:
    def say(*lines: str) -> None:
        if lines and not quiet:
            print(*lines, sep="\n", flush=True)

    return say


def data_lines(data: Views, title: str) -> list[str]:
    views = ", ".join(f"{name} ({width:,})" for name, width in zip(data.view_names, data.widths, strict=True))
    return [f"Read {title}: {len(data):,} samples. Views (columns): {views}.", *data.notes]


def outcome_lines(outcome: Outcome, summary: Mapping[str, Any]) -> Iterator[str]:
    for view in summary["data"]["views"]:
        yield f"Prepared {view['name']}: {view['preparation']}."
    yield from outcome.notes()
    if outcome.model.cluster_scores_:
        yield from _choice_lines(outcome.model)
    sizes = outcome.clusters["size"]
    seconds = summary["training"]["seconds"]
    yield f"Found {len(sizes)} clusters of {sizes.min():,} to {sizes.max():,} samples in {seconds:.1f} s:"
    yield from cluster_lines(outcome.clusters)
    yield from profile_lines(outcome.profile)
    yield from outcome.cautions()
    yield from novelty_lines(outcome.labels, "the rest")
    if summary["scores"]:
        yield scores_line(summary["scores"])


def _choice_lines(model: Any) -> Iterator[str]:
    scores, chosen = model.cluster_scores_, model.n_clusters_
    if isinstance(model.n_clusters, str) or len(scores) > _LISTED_CANDIDATES:
        others = sorted(set(scores) - {chosen}, key=lambda count: -scores[count])[:3]
        yield f"Chose {chosen} clusters, from {min(scores)} to {max(scores)}. Next best: {listing(others)}."
        return
    yield f"Chose {chosen} clusters, by {model.cluster_score_name_} (higher is better):"
    for count, score in scores.items():
        yield f"{count:>9}  {score:7.4f}{'  <- chosen' if count == chosen else ''}"


def cluster_lines(clusters: pd.DataFrame) -> Iterator[str]:
    yield "  cluster    samples  stability  what sets it apart"
    for row in clusters[:_LISTED_CLUSTERS].to_dict("records"):
        words = ": ".join(filter(None, dict.fromkeys([row["name"], row.get("description")])))
        yield f"{row['cluster']:>9}  {row['size']:>9,}  {share_text(row['stability']):>9}  {_one_line(words)}"
    if len(clusters) > _LISTED_CLUSTERS:
        yield f"  and {len(clusters) - _LISTED_CLUSTERS:,} more"
    if unstable := clusters.cluster[clusters.stability < STABLE].tolist():
        yield f"Unstable clusters, which change when the clustering is repeated: {listing(unstable)}."


def profile_lines(profile: pd.DataFrame | None) -> Iterator[str]:
    if profile is None:
        return
    found, n_more = measures(profile, _LISTED_VALUES)
    clusters = profile.drop_duplicates("cluster")[:_LISTED_CLUSTERS].to_dict("records")
    for measure in found:
        yield f"{_one_line(measure.name)}: {measure.overall_text or 'unknown'} in all."
        yield "  cluster      known       here       lift  95% interval"
        for row, own in zip(clusters, measure.estimates, strict=False):
            figures = f"{own.count:>9,}  {own.mean_text:>9}  {own.lift_text:>9}  {own.interval_text:<12}"
            yield f"{row['cluster']:>9}  {figures}  {_one_line(row.get('name', ''))}".rstrip()
    if n_more:
        yield f"Rarer values, whose rates are in outcomes.csv: {n_more}."


def _one_line(text: str) -> str:
    return " ".join(text.split())


def novelty_lines(labels: pd.DataFrame, others: str) -> Iterator[str]:
    if len(novel := novel_rows(labels)):
        yield (
            f"Samples unlike {others} (novelty above 1), whose clusters mean little: {len(novel):,} of "
            f"{len(labels):,}. The strangest: {', '.join(map(str, novel.id[:5]))}."
        )


def scores_line(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items())
