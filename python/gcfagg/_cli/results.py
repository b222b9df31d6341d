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
        writers = _tables_and_model(outcome, summary, out)
        folder.write_together(writers)
        for path in {out / name for name in folder.RESULTS} - set(writers):  # of the run just replaced
            path.unlink(missing_ok=True)
        folder.write_together(_report(outcome, summary, options))
        say(f"Wrote {out}: {', '.join(file for file in folder.RESULTS if (out / file).exists())}")
    if options.annotate:
        folder.write_together(_annotated(outcome, options))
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
            writers |= _tables_and_model(outcome, summary, out) | _report(outcome, summary, options)
        if options.annotate:
            writers |= _annotated(outcome, options)
        rehearse_writing(writers)


def _tables_and_model(outcome: Outcome, summary: dict[str, Any], out: Path) -> folder.Writers:
    model, data = outcome.model, outcome.data
    writers: folder.Writers = {
        out / folder.LABELS: lambda path: save_table(path, with_blank_rows(outcome.labels, data)),
        out / folder.CLUSTERS: lambda path: save_table(path, outcome.clusters),
        out / folder.EXPLANATION: lambda path: save_table(path, outcome.features()),
        out / folder.EMBEDDING: lambda path: folder.save_array(path, padded(model.embedding_, data)),
        out / folder.MODEL: model.save,
        out / folder.SUMMARY: lambda path: path.write_text(json.dumps(summary, indent=2) + "\n"),
    }
    if model.cluster_scores_:
        writers[out / folder.CANDIDATES] = lambda path: save_table(
            path, with_blank_rows(outcome.candidates(), data)
        )
    return writers


def _report(outcome: Outcome, summary: dict[str, Any], options: Namespace) -> folder.Writers:
    if options.no_report:
        return {}
    return {options.out / folder.REPORT: lambda path: write_report(path, outcome, summary)}


def _annotated(outcome: Outcome, options: Namespace) -> folder.Writers:
    return {options.annotate: lambda path: annotation.write(path, outcome, options)}
