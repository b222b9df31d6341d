"""Writing what a fit found, and rehearsing that before the fit."""

import json
import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._data import Views
from .._data.blank_rows import padded
from .._store.tables import save_table
from . import annotation, folder
from .csv_files import with_blank_rows
from .outcome import Outcome
from .rehearsal import rehearse_writing
from .report import write_report
from .summary import summarise


def save(outcome: Outcome, summary: dict[str, Any], options: Namespace, say: Callable[..., None]) -> None:
    """The model comes first, so that a fault in the report or the annotated file does not cost it."""
    if out := options.out:
        folder.replace_run(out, _of_fit(outcome, summary, out))
        folder.write_together(report(outcome, summary, options))
        say(f"Wrote {out}: {folder.held(out)}")
    if options.annotate:
        folder.write_together(annotated(outcome, options))
        say(f"Wrote {options.annotate}")


def rehearse(estimator: Any, data: Views, title: str, options: Namespace) -> None:
    """Run every writer of `save` on the real data with made-up clusters, and keep nothing."""
    if not (options.out or options.annotate):
        return
    if not data.present.any(axis=0).all():  # a view that no sample has, which `fit` refuses at once
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # those that hold for the real results will come again
        outcome = Outcome.placeholder(estimator, data, title)
        summary, writers = summarise(outcome, options, 0), folder.Writers()
        if out := options.out:
            writers |= {out / name: Path.touch for name in (*folder.RESULTS, folder.CHECKPOINT)}
            writers |= _of_fit(outcome, summary, out) | report(outcome, summary, options)
        if options.annotate:
            writers |= annotated(outcome, options)
        rehearse_writing(writers)


def _of_fit(outcome: Outcome, summary: dict[str, Any], out: Path) -> folder.Writers:
    model, data = outcome.model, outcome.data
    writers = tables(outcome, out) | model_and_summary(model, summary, out)
    writers[out / folder.EMBEDDING] = lambda path: folder.save_array(path, padded(model.embedding_, data))
    if model.cluster_scores_:
        writers[out / folder.CANDIDATES] = lambda path: save_table(
            path, with_blank_rows(outcome.candidates(), data)
        )
    return writers


def tables(outcome: Outcome, out: Path) -> folder.Writers:
    """Those that an edit changes."""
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
