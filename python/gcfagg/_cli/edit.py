"""`gcfagg edit`: read a run, edit its model, and write the run anew."""

import os
import shutil
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gcfagg_ext

from .. import metrics
from .._data import Views
from .._data.spelling import folded
from .._engine.devices import working_on
from .._estimators.clustering import neighbourhoods
from .._store.tables import save_table
from . import cell_file, demo, edits, explained, folder, messages, results
from .csv_files import clusters_table
from .fit import prepare_files
from .outcome import AT_AN_END, Outcome
from .reading import reading_options, title_of
from .rereading import read_again, recorded_inputs
from .stored_run import StoredRun, read_run
from .summary import of_clusters


def run(options: Namespace) -> None:
    say, out = messages.printer(quiet=options.quiet), options.out
    with gcfagg_ext.backend(options.backend), ExitStack() as claims:
        stored = read_run(options.run, options.device)
        _refuse_features_as_outcomes(stored.model, options.describe or [])
        model, new_numbers = edits.apply(stored.model, options)
        model.embedding_ = stored.embedding
        model.labels_, model.confidence_ = model._model.assign(stored.embedding)
        needs_data = bool(options.data or options.annotate or reading_options(options))
        options = Namespace(**vars(options) | recorded_inputs(stored, options))
        data, obstacle = _data_or_obstacle(stored, options, needs_data=needs_data)
        prepare_files(data, options, claims)

        if options.n_clusters and (stored.model._model.names or stored.summary.get("edits")):
            say(f"Took the level of {options.n_clusters} clusters, without the earlier edits and names.")
        say(*edits.renumbering(new_numbers))
        summary = _summary(stored, model, data, options)
        if data is None:
            writers = _from_the_folder(stored, model, out, say)
        else:
            writers = _from_the_data(stored, model, data, summary, options, say)
        writers |= results.model_and_summary(model, summary, out)
        unchanged = [folder.EMBEDDING, folder.CANDIDATES]
        if out.samefile(stored.path):
            folder.replace_run(out, writers, kept=unchanged)
        else:
            folder.replace_run(out, writers | _copies(stored, unchanged, out))
        (out / folder.CHECKPOINT).unlink(missing_ok=True)
    say(f"Wrote {out}: {folder.held(out)}")
    if options.annotate:
        say(f"Wrote {options.annotate}")
    if data is None:
        _warn_of_gaps(obstacle, summary, options)
    _warn_of_earlier_annotation(stored, options)


def _refuse_features_as_outcomes(model: Any, wanted: list[str]) -> None:
    features = {folded(column.name) for view in model._layout.columns for column in view}
    if used := [name for name in wanted if folded(name) in features]:
        raise ValueError(f"{used[0]!r} shaped these clusters. To keep it out, give --describe to a new fit.")


def _data_or_obstacle(stored: StoredRun, options: Namespace, *, needs_data: bool) -> tuple[Views | None, str]:
    try:
        return read_again(stored, options), ""
    except (ValueError, OSError) as error:
        obstacle = f"{explained(error).rstrip('.')}."
        if needs_data:
            raise ValueError(f"{obstacle} Give the files of the fit as --data.") from error
        return None, obstacle


def _summary(stored: StoredRun, model: Any, data: Views | None, options: Namespace) -> dict[str, Any]:
    """The edited run's run.json. The entries about training are copied unchanged."""
    summary: dict[str, Any] = stored.summary | {
        "clusters": stored.summary["clusters"] | of_clusters(model),
        "edits": list(filter(None, [*stored.summary.get("edits", []), edits.as_typed(options)])),
        "annotated": options.annotate and str(options.annotate.absolute()),
    }
    if data is not None:
        read_with = summary["data"]["options"] | reading_options(options)
        summary["data"] = summary["data"] | {"paths": options.data, "options": read_with}
        summary["data"]["directory"] = os.getcwd()
        summary["scores"] = None if data.labels is None else metrics.scores(data.labels, model.labels_)
    elif not np.array_equal(model.labels_, stored.clusters):
        summary["scores"] = None
    return summary


def _from_the_data(
    stored: StoredRun,
    model: Any,
    data: Views,
    summary: dict[str, Any],
    options: Namespace,
    say: Callable[..., None],
) -> folder.Writers:
    model.sample_ids_ = data.sample_ids
    warned = [text for text in stored.summary.get("warnings", []) if text != AT_AN_END]
    outcome = Outcome.of_fit(model, data, title_of(options.data) or demo.TITLE, warned)
    say(*messages.cluster_lines(outcome.clusters), *messages.profile_lines(outcome.profile))
    if summary["scores"]:
        say(messages.scores_line(summary["scores"]))
    writers = results.tables(outcome, options.out) | results.report(outcome, summary, options)
    if options.annotate:
        writers |= results.annotated(outcome, options)
    if options.annotate and options.annotate.suffix.lower() in cell_file.SUFFIXES:
        own = model._model
        with working_on(own.device):
            vars(model).update(neighbourhoods(own, model.embedding_, data.present, model.seed_))
    return writers


def _from_the_folder(stored: StoredRun, model: Any, out: Path, say: Callable[..., None]) -> folder.Writers:
    names, rows = model._model.names, stored.labels.index[stored.is_kept]
    found = {"cluster": model.labels_, "confidence": model.confidence_.round(6)}
    if names:
        found["name"] = np.array(model.cluster_names_, object)[model.labels_]
    labels = stored.labels.drop(columns="name", errors="ignore")
    for column, values in found.items():
        labels.loc[rows, column] = pd.Series(values, rows, object)
    clusters = clusters_table(model, stored.descriptions(model.labels_), names)
    say(*messages.cluster_lines(clusters))
    writers: folder.Writers = {
        out / folder.LABELS: partial(save_table, table=labels),
        out / folder.CLUSTERS: partial(save_table, table=clusters),
    }
    # These files refer to clusters by number, so they stay valid after a renaming.
    if np.array_equal(model.labels_, stored.clusters):
        writers |= _copies(stored, [folder.EXPLANATION, folder.OUTCOMES], out)
    return writers


def _copies(stored: StoredRun, names: list[str], out: Path) -> folder.Writers:
    held = [name for name in names if (stored.path / name).exists()]
    return {out / name: partial(shutil.copyfile, stored.path / name) for name in held}


def _warn_of_gaps(obstacle: str, summary: dict[str, Any], options: Namespace) -> None:
    wanted = [folder.EXPLANATION]
    if summary["data"].get("outcomes"):
        wanted.append(folder.OUTCOMES)
    if not options.no_report:
        wanted.append(folder.REPORT)
    gaps = [name for name in wanted if not (options.out / name).exists()]
    if folder.EXPLANATION in gaps:
        gaps.append("any scores, and the descriptions of changed clusters")
    if gaps:
        warnings.warn(
            f"{obstacle} Without the data of the fit, these were left out: {', '.join(gaps)}. To add them, "
            f"run `gcfagg edit {options.out} --out {options.out} --overwrite --data DATA...`.",
            stacklevel=1,
        )


def _warn_of_earlier_annotation(stored: StoredRun, options: Namespace) -> None:
    """Warn of a stale annotated file. It is left in place, since the user may have edited it."""
    earlier = Path(stored.summary.get("annotated") or "")
    if not earlier.is_file() or (options.annotate and options.annotate.samefile(earlier)):
        return
    if options.out.samefile(stored.path) or options.out.samefile(earlier.parent):
        warnings.warn(
            f"{earlier} has the clusters from before this edit. --annotate writes it anew.", stacklevel=1
        )
