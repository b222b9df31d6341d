"""`gcfagg predict`."""

import io
import sys
import warnings
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import gcfagg_ext

from .. import metrics
from .._data import Views
from .._estimators import load_model
from .._estimators.profiling import profile_of
from .._store.atomic import atomic_path
from .._store.tables import save_table, write_table
from . import folder, messages
from .csv_files import labels_table, with_blank_rows
from .reading import input_paths, read_for_model
from .rehearsal import rehearse_writing

_OUTCOMES_HEADER = b"cluster,column,value,mean,low,high,lift,"


def run(options: Namespace) -> None:
    model_path = options.model / folder.MODEL if options.model.is_dir() else options.model
    model = load_model(model_path, device=options.device)
    data = read_for_model(model, options)
    for note in data.notes:
        print(note, file=sys.stderr)

    with gcfagg_ext.backend(options.backend):
        labels = _print(model, data) if options.out is None else _save(model, data, options)
    for line in messages.novelty_lines(labels, "those in training"):
        warnings.warn(line, stacklevel=1)
    for line in messages.profile_lines(_profile(model, data, labels)):
        print(line, file=sys.stderr)
    if data.labels is not None:
        print(messages.scores_line(metrics.scores(data.labels, labels.cluster)), file=sys.stderr)


def _profile(model: Any, data: Views, labels: pd.DataFrame) -> pd.DataFrame | None:
    return None if data.outcomes is None else profile_of(model, data.outcomes, labels.cluster.to_numpy())


def _print(model: Any, data: Views) -> pd.DataFrame:
    labels = labels_table(data, model.assign(data))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    write_table(sys.stdout, with_blank_rows(labels, data))
    return labels


def _save(model: Any, data: Views, options: Namespace) -> pd.DataFrame:
    if options.out.suffix.lower() == ".csv":
        out, names = options.out.parent, [options.out.name]
    else:
        out, names = options.out, [folder.LABELS, folder.EMBEDDING]
        if data.outcomes is not None:
            names.append(folder.OUTCOMES)
    with folder.claimed(out, names[0], input_paths(options)), ExitStack() as renames:
        folder.prepare_files(out, names, input_paths(options), overwrite=options.overwrite)
        rehearse_writing({out / name: Path.touch for name in names})
        file = renames.enter_context(atomic_path(out / folder.EMBEDDING)) if len(names) > 1 else None
        labels = labels_table(data, model.assign(data, embedding_file=file))
        if file and data._given is not None:
            folder.save_with_blank_rows(file, file, data)
        writers: folder.Writers = {out / names[0]: partial(save_table, table=with_blank_rows(labels, data))}
        if folder.OUTCOMES in names[1:]:
            writers[out / folder.OUTCOMES] = partial(save_table, table=_profile(model, data, labels))
        folder.write_together(writers)
        if options.overwrite and names[1:] == [folder.EMBEDDING]:
            _remove_earlier_outcomes(out)
    return labels


def _remove_earlier_outcomes(out: Path) -> None:
    """Remove a stale outcomes.csv from an earlier `predict`, but not that of a fit or a user's own file."""
    path = out / folder.OUTCOMES
    if path.is_file() and not (out / folder.SUMMARY).exists():
        with path.open("rb") as file:
            is_ours = file.read(len(_OUTCOMES_HEADER)) == _OUTCOMES_HEADER
        if is_ours:
            path.unlink()
