"""`gcfagg predict`."""

import io
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gcfagg_ext

from .. import metrics
from .._data import Views
from .._data.blank_rows import padded
from .._estimators import load_model
from .._store.tables import save_table, write_table
from . import folder, messages
from .csv_files import labels_table, with_blank_rows
from .reading import input_paths, read_for_model
from .rehearsal import rehearse_writing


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
    if data.labels is not None:
        print(messages.scores_line(metrics.scores(data.labels, labels.cluster)), file=sys.stderr)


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
    with folder.claimed(out, names[0], input_paths(options)):
        folder.prepare_files(out, names, input_paths(options), overwrite=options.overwrite)
        rehearse_writing({out / name: Path.touch for name in names})
        labels = labels_table(data, model.assign(data))
        writers: folder.Writers = {
            out / names[0]: lambda path: save_table(path, with_blank_rows(labels, data))
        }
        if folder.EMBEDDING in names:
            writers[out / folder.EMBEDDING] = lambda path: folder.save_array(
                path, padded(np.asarray(model.transform(data)), data)
            )
        folder.write_together(writers)
    return labels
