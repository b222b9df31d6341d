"""report.html: from a fit's outcome to the findings that the page shows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import metrics
from .._estimators.levels import OtherLevels
from .._explain import Trait, member_value, sample_rows, thinned, trait, typical_rows
from .._io.infer.types import FEWEST_ROWS
from .._io.outcomes import OTHER
from .._prepare import describe
from .._report import Cluster, Feature, Findings, Level, View, render_report
from .measures import measures
from .outcome import LARGE, STABLE, Outcome, novel_rows, some_of_each_view

_MAPPED_SAMPLES, _FEWEST_MAPPED = 500, 3
_TYPICAL_SAMPLES, _UNUSUAL_SAMPLES = 3, 10
_HEAT_MAP_ROWS, _MOST_HEAT_MAP_ROWS = 24, 60
_SHOWN_VALUES = 6  # per categorical outcome


def write_report(path: Path, outcome: Outcome, summary: dict[str, Any]) -> None:
    path.write_text(render_report(_findings(outcome, summary)), encoding="utf-8", errors="replace")


def _findings(outcome: Outcome, summary: dict[str, Any]) -> Findings:
    model, data, novel = outcome.model, outcome.data, novel_rows(outcome.labels)
    rows = np.flatnonzero(thinned(model.labels_, np.ones(len(data), bool), LARGE))
    weights = np.bincount(model.labels_) / np.bincount(model.labels_[rows]).clip(min=1)
    mapped = np.concatenate(sample_rows(model.labels_, rows, _MAPPED_SAMPLES, _FEWEST_MAPPED))
    outcomes, n_more_outcomes = measures(outcome.profile, _SHOWN_VALUES)
    return Findings(
        title=f"Clusters of {outcome.title}",
        has_structure=getattr(model, "has_structure_", None),
        n_clusters=model.n_clusters_,
        clusters=list(_clusters(outcome, rows)),
        views=list(_views(outcome)),
        points=model.embedding_[mapped],
        point_clusters=model.labels_[mapped],
        structure=_structure(outcome, mapped) if hasattr(model, "structure") else None,
        history=model.history_,
        warnings=[*outcome.warned, *([] if summary["edits"] else outcome.cautions())],
        notes=[*data.notes, *outcome.notes()],
        candidates=model.cluster_scores_,
        score_name=model.cluster_score_name_,
        edits=summary["edits"],
        levels=_levels(outcome, rows),
        level_weights=weights[model.labels_[rows]] if len(rows) < len(data) else None,
        outcomes=outcomes,
        n_more_outcomes=n_more_outcomes,
        unusual=list(novel[["id", "cluster", "novelty"]][:_UNUSUAL_SAMPLES].itertuples(index=False)),
        n_unusual=len(novel),
        classes={} if data.labels is None else _classes(data.labels, model.labels_),
        scores=summary["scores"] or {},
        facts={
            "Training": {"estimator": summary["estimator"], "preset": model.preset, **summary["training"]},
            "Versions": summary["versions"],
            "Kernels": summary["kernels"],
            "Settings": summary["settings"],
        },
    )


def _clusters(outcome: Outcome, rows: np.ndarray) -> Iterator[Cluster]:
    model, data, explanation = outcome.model, outcome.data, outcome.explanation

    def feature(found: Trait) -> Feature:
        view = data.view_names[found.view]
        return Feature(
            name=found.feature, view=view, effect=found.effect, value=found.value, rest_value=found.rest_value
        )

    each = max(1, _HEAT_MAP_ROWS // len(outcome.traits))
    heat_map = list(dict.fromkeys((t.view, t.column) for found in outcome.traits for t in found[:each]))
    typical = typical_rows(model.embedding_[rows], model.labels_[rows], data.present[rows], _TYPICAL_SAMPLES)
    for code, own in enumerate(outcome.clusters.to_dict("records")):
        found = outcome.traits[code]
        yield Cluster(
            number=own["cluster"],
            name=own["name"],
            description="" if own.get("description") == own["name"] else own.get("description", ""),
            size=own["size"],
            stability=own["stability"],
            is_stable=own["stability"] >= STABLE,
            features=list(map(feature, found)),
            view_shares=explanation.view_shares[code].tolist(),
            typical={
                ("" if data._has_sample_ids else "row ") + str(data.sample_ids[row]): [
                    member_value(explanation, row, shown) for shown in found
                ]
                for row in rows[typical[code]]
            },
            profile=[feature(trait(explanation, code, *place)) for place in heat_map[:_MOST_HEAT_MAP_ROWS]],
        )


def _structure(outcome: Outcome, mapped: np.ndarray) -> np.ndarray:
    """S among the `mapped` rows. Further samples are passed in, from which missing views are imputed."""
    rows = np.union1d(mapped, some_of_each_view(outcome.data))
    return np.asarray(outcome.model.structure(outcome.data[rows], np.searchsorted(rows, mapped)))


def _levels(outcome: Outcome, rows: np.ndarray) -> list[Level]:
    """The levels of the clustering tree. An edited clustering is inserted after the most similar level."""
    present, found = outcome.model.labels_[rows], OtherLevels(outcome.model).labels(rows)
    levels = [Level(heading=f"k = {count}", labels=labels) for count, labels in found.items()]
    if not levels:
        return []
    place = max(range(len(levels)), key=lambda at: _likeness(levels[at].labels, present))
    if np.array_equal(levels[place].labels, present):
        levels[place] = replace(levels[place], is_present=True)
    else:
        levels.insert(place + 1, Level(heading="edited", labels=present, is_present=True))
    return levels


def _likeness(labels: np.ndarray, present: np.ndarray) -> tuple[bool, float]:
    return np.array_equal(labels, present), metrics.ari(labels, present)


def _views(outcome: Outcome) -> Iterator[View]:
    rows = some_of_each_view(outcome.data)
    alone = outcome.model.view_labels(outcome.data[rows])
    agreement = (alone == outcome.model.labels_[rows, None]).sum(axis=0) / np.maximum(
        (alone >= 0).sum(axis=0), 1
    )
    for view, share in enumerate(agreement.tolist()):
        yield View(
            name=outcome.data.view_names[view],
            n_columns=outcome.data.widths[view],
            n_missing=int((~outcome.data.present[:, view]).sum()),
            preparation=describe(outcome.model.settings_["scaling"][view]),
            agreement=share,
        )


def _classes(labels: np.ndarray, clusters: np.ndarray) -> dict[str, list[int]]:
    """Each class's count in each cluster. Rare classes, which may be people's names, are pooled."""
    (rows, names), (columns, numbers) = (pd.factorize(each, sort=True) for each in (labels, clusters))
    counts = np.bincount(rows * len(numbers) + columns, minlength=len(names) * len(numbers))
    table = pd.DataFrame(counts.reshape(len(names), -1))
    shown = np.where(table.sum(axis=1) < FEWEST_ROWS, OTHER, list(map(str, names)))
    return {str(name): own.sum().tolist() for name, own in table.groupby(shown, sort=False)}
