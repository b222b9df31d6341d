"""Writing what a fitted estimator found."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from .._data import Views
from .._store.atomic import atomic_path
from . import folder, messages
from .labels_file import save_labels

_STRUCTURE_SAMPLES = 700


def save(model: Any, data: Views, summary: dict[str, Any], out: Path) -> None:
    folder.write_together(
        out,
        {
            folder.LABELS: lambda path: save_labels(path, data, model.labels_, model.confidence_),
            folder.EMBEDDING: lambda path: np.save(path, model.embedding_),
            folder.MODEL: model.save,
            folder.SUMMARY: lambda path: path.write_text(json.dumps(summary, indent=2) + "\n"),
        },
    )
    (out / folder.REPORT).unlink(missing_ok=True)  # it describes the run that was just replaced


def save_report(model: Any, data: Views, summary: dict[str, Any], title: str, out: Path) -> None:
    # Imported late, so that --no-report does not wait for matplotlib.
    from .._drawing import sample_rows
    from .._report import Findings, render_report

    rows = sample_rows(model.labels_, _STRUCTURE_SAMPLES)
    findings = Findings(
        clusters=model.labels_,
        embedding=model.embedding_,
        confidence=model.confidence_,
        present=data.present,
        view_labels=model.view_labels(data),
        view_names=data.view_names,
        history=model.history_,
        labels=data.labels,
        structure=model.structure(data, rows) if hasattr(model, "structure") else None,
        structure_rows=rows,
        cluster_scores=model.cluster_scores_,
        cluster_score_name=model.cluster_score_name_,
    )
    counts = {"Samples": data.n_samples, "Views": data.n_views, "Clusters": model.n_clusters_}
    page = render_report(
        findings,
        title=f"Clusters of {title}",
        headlines={
            **{name: f"{count:,}" for name, count in counts.items()},
            **{name: f"{score:.4f}" for name, score in (summary["scores"] or {}).items()},
        },
        notes=[*data.notes, *messages.remarks(summary)],
        tables={
            "Views": {view["name"]: f"{view['n_columns']:,} columns" for view in summary["data"]["views"]},
            "Training": {"estimator": summary["estimator"], "preset": model.preset, **summary["training"]},
            "Settings": summary["settings"],
            "Versions": summary["versions"],
            "Kernels": summary["kernels"],
        },
    )
    with atomic_path(out / folder.REPORT) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
