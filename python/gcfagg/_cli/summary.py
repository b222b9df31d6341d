"""run.json: a run's settings, versions and scores. Keys may be added, but never change their meaning."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

import gcfagg_ext

from .. import metrics
from .._prepare import describe
from .info import versions
from .outcome import Outcome, novel_rows
from .reading import reading_options

FORMAT_VERSION = 1


def summarise(outcome: Outcome, options: Namespace, seconds: float) -> dict[str, Any]:
    model, data = outcome.model, outcome.data
    n_missing = (~data.present).sum(axis=0).tolist()
    choice = {
        "score": model.cluster_score_name_,
        "candidates": [{"n_clusters": int(k), "score": float(s)} for k, s in model.cluster_scores_.items()],
    }
    return {
        "format": "gcfagg-run",
        "format_version": FORMAT_VERSION,
        "data": {
            "paths": getattr(options, "data", []),
            "directory": os.getcwd(),
            "demo_missing_rate": getattr(options, "missing_rate", None),
            "options": reading_options(options),
            "n_samples": data.n_samples,
            "n_incomplete": int((~data.present.all(axis=1)).sum()),
            "n_filled_cells": int(model.n_filled_),
            "views": [
                {"name": name, "n_columns": width, "n_missing": missing, "preparation": describe(scaling)}
                for name, width, missing, scaling in zip(
                    data.view_names, data.widths, n_missing, model.settings_["scaling"], strict=True
                )
            ],
            "outcomes": [] if data.outcomes is None else list(data.outcomes),
            "notes": list(data.notes),
        },
        "estimator": type(model).__name__,
        "parameters": model.get_params(),
        "settings": model.settings_,
        "training": {
            "seed": model.seed_,
            "device": model.device_,
            "backend": options.backend,
            "processes": int(os.environ.get("WORLD_SIZE", 1)),
            "seconds": round(seconds, 2),
        },
        "clusters": {
            **of_clusters(model),
            "choice": choice if model.cluster_scores_ else None,
            "has_structure": bool(model.has_structure_),
            "n_novel": len(novel_rows(outcome.labels)),
        },
        "edits": [],
        "annotated": options.annotate and str(options.annotate.absolute()),
        "warnings": [*outcome.warned, *outcome.cautions()],
        "scores": None if data.labels is None else metrics.scores(data.labels, model.labels_),
        "versions": versions(),
        "kernels": {name: str(value) for name, value in gcfagg_ext.info().items()},
    }


def of_clusters(model: Any) -> dict[str, Any]:
    """The entries of run.json's `clusters` that an edit changes."""
    found = {
        "n_clusters": int(model.n_clusters_),
        "sizes": np.bincount(model.labels_, minlength=model.n_clusters_).tolist(),
        "mean_confidence": float(model.confidence_.mean()),
        "names": model.cluster_names_,
    }
    if hasattr(model, "stability_"):  # absent from model files of format 1
        found["stability"] = np.nan_to_num(model.stability_).astype(float).round(4).tolist()
    return found
