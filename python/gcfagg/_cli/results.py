"""Writes the results of a fit, and does a dry run of that before training."""

import json
import os
import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._data import Views
from .._data.blank_rows import padded
from .._estimators.levels import OtherLevels
from .._store.tables import save_table
from . import annotation, folder
from .csv_files import candidates_table, with_blank_rows
from .outcome import LARGE, Outcome, some_of_each_view
from .rehearsal import check_room, rehearse_writing
from .report import write_report
from .summary import summarise

_BYTES_IN_A_LINE = 24  # estimate for labels.csv


def save(outcome: Outcome, summary: dict[str, Any], options: Namespace, say: Callable[..., None]) -> None:
    """Write all results, the model first, so that it survives a failure in the report or annotated file."""
    if out := options.out:
        folder.replace_run(out, _of_fit(outcome, summary, out))
        if "embedding_" not in vars(outcome.model):
            outcome.model.embedding_ = np.load(out / folder.EMBEDDING, mmap_mode="r")
        folder.write_together(report(outcome, summary, options))
        say(f"Wrote {out}: {folder.held(out)}")
    if options.annotate:
        folder.write_together(annotated(outcome, options))
        say(f"Wrote {options.annotate}")


def rehearse(estimator: Any, data: Views, title: str, options: Namespace) -> None:
    """Run every writer of `save` on the real data with dummy clusters, and keep nothing.

    Large data is subsampled, except for the annotated file.
    """
    if not (options.out or options.annotate):
        return
    if not data.present.any(axis=0).all():  # a view that no sample has, which `fit` refuses at once
        return
    some = data[some_of_each_view(data)] if len(data) > LARGE else data
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # warnings that apply to the real results will be raised again
        outcome = Outcome.placeholder(estimator, some, title, len(data))
        summary, writers = summarise(outcome, options, 0), folder.Writers()
        if out := options.out:
            writers |= {out / name: Path.touch for name in (*folder.RESULTS, folder.CHECKPOINT)}
            writers |= _of_fit(outcome, summary, out) | report(outcome, summary, options)
        if out and some is not data:
            check_room(out, len(data) * (outcome.model.embedding_[0].nbytes + _BYTES_IN_A_LINE))
        if options.annotate:
            whole = outcome if some is data else Outcome.placeholder(estimator, data, title, len(data))
            writers |= annotated(whole, options)
        rehearse_writing(writers)


def _of_fit(outcome: Outcome, summary: dict[str, Any], out: Path) -> folder.Writers:
    model, data = outcome.model, outcome.data
    writers = tables(outcome, out) | model_and_summary(model, summary, out)
    if counts := outcome.listed_candidates():
        parts = candidates_table(data, OtherLevels(model, counts))
        writers[out / folder.CANDIDATES] = lambda path: save_table(path, parts)
    # Last, since it may move the embedding's file, which the other writers read.
    writers[out / folder.EMBEDDING] = lambda path: _save_embedding(path, model, data)
    return writers


def _save_embedding(path: Path, model: Any, data: Views) -> None:
    file = getattr(model.embedding_, "filename", None)
    if file is None:
        folder.save_array(path, padded(model.embedding_, data))
    elif data._given is None:
        del model.embedding_  # Windows cannot move a memory-mapped file
        os.replace(file, path)
    else:
        folder.save_with_blank_rows(path, file, data)


def tables(outcome: Outcome, out: Path) -> folder.Writers:
    """Writers for the tables that depend on the clusters, which `gcfagg edit` also rewrites."""
    writers: folder.Writers = {
        out / folder.LABELS: lambda path: save_table(path, with_blank_rows(outcome.labels, outcome.data)),
        out / folder.CLUSTERS: lambda path: save_table(path, outcome.clusters),
        out / folder.EXPLANATION: lambda path: save_table(path, outcome.features()),
    }
    if outcome.profile is not None:
        writers[out / folder.OUTCOMES] = lambda path: save_table(path, outcome.profile)
    return writers


def model_and_summary(model: Any, summary: dict[str, Any], out: Path) -> folder.Writers:
    return {
        out / folder.MODEL: model.save,
        out / folder.SUMMARY: lambda path: path.write_text(json.dumps(summary, indent=2) + "\n"),
    }


def report(outcome: Outcome, summary: dict[str, Any], options: Namespace) -> folder.Writers:
    if options.no_report:
        return {}
    return {options.out / folder.REPORT: lambda path: write_report(path, outcome, summary)}


def annotated(outcome: Outcome, options: Namespace) -> folder.Writers:
    return {options.annotate: lambda path: annotation.write(path, outcome, options)}
