"""Applies the options of `gcfagg edit`. They all use the cluster numbers from before any merge or split."""

import shlex
from argparse import Namespace
from typing import Any

from .._estimators.editing import number_of


def apply(model: Any, options: Namespace) -> tuple[Any, list[list[int]]]:
    """Return the edited model and, for each cluster before merging and splitting, its new numbers."""
    if options.n_clusters:
        model = model.recut(options.n_clusters)
    merges = [[number_of(model, cluster) for cluster in group] for group in options.merge]
    names = [(number_of(model, cluster), name) for cluster, name in options.name]
    splits = [(number_of(model, cluster), into) for cluster, into in options.split]

    now = list(range(model.n_clusters_))
    for group in merges:
        first, *others = sorted({now[cluster] for cluster in group})
        if others:
            model = model.merge([first, *others])
            now = [first if own in others else own - sum(gone < own for gone in others) for own in now]
    model = model.rename(_once_each(names, now, "--name"))
    further: dict[int, range] = {}
    for cluster, into in sorted(_once_each(splits, now, "--split").items()):
        further[cluster] = range(model.n_clusters_, model.n_clusters_ + into - 1)
        try:
            model = model.split(cluster, into)
        except ValueError as error:
            if now.index(cluster) == cluster:
                raise
            raise ValueError(f"After merging, cluster {now.index(cluster)} is {cluster}. {error}") from error
    return model, [[own, *further.get(own, ())] for own in now]


def _once_each(given: list[tuple[int, Any]], now: list[int], option: str) -> dict[int, Any]:
    """Map each cluster's number after merging to its value of `option`. Conflicting values raise."""
    found: dict[int, Any] = {}
    for cluster, value in given:
        if (earlier := found.setdefault(now[cluster], value)) != value:
            raise ValueError(
                f"{option} gives both {earlier!r} and {value!r} for cluster {cluster}, or one merged with it."
            )
    return found


def as_typed(options: Namespace) -> str:
    words = ["-k", str(options.n_clusters)] if options.n_clusters else []
    for group in options.merge:
        words += ["--merge", ",".join(map(str, group))]
    for cluster, into in options.split:
        words += ["--split", f"{cluster}:{into}" if into > 2 else str(cluster)]
    for cluster, name in options.name:
        words += ["--name", f"{cluster}={name}"]
    return shlex.join(words)


def renumbering(new_numbers: list[list[int]]) -> list[str]:
    """One line that maps old cluster numbers to new ones, or no line if no number changed."""
    sources: dict[str, list[str]] = {}
    for cluster, numbers in enumerate(new_numbers):
        sources.setdefault(" and ".join(map(str, numbers)), []).append(str(cluster))
    moves = [f"{' + '.join(old)} -> {new}" for new, old in sources.items() if old != [new]]
    return [f"New numbers: {'; '.join(moves)}."] if moves else []
