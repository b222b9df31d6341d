"""`gcfagg predict`."""

import io
import sys
from argparse import Namespace
from typing import Any

import numpy as np

import gcfagg_ext

from .. import metrics
from .._data import Views
from .._estimators import load_model
from .._io import load
from . import folder, messages
from .labels_file import save_labels, write_labels
from .reading import input_paths, reading_options


def run(options: Namespace) -> None:
    model_path = options.model / folder.MODEL if options.model.is_dir() else options.model
    model = load_model(model_path, device=options.device)
    reading = {"labels": "none", **reading_options(options)}  # two candidates must not stop a prediction
    data = load(options.data, allow_nan=model.fill_nan, widths=model.view_widths_, **reading)
    for note in data.notes:
        print(note, file=sys.stderr)

    with gcfagg_ext.backend(options.backend):
        clusters = _print(model, data) if options.out is None else _save(model, data, options)
    if data.labels is not None:
        print(messages.scores_line(metrics.scores(data.labels, clusters)), file=sys.stderr)


def _print(model: Any, data: Views) -> np.ndarray:
    clusters, confidence = _assign(model, data)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    write_labels(sys.stdout, data, clusters, confidence)
    return clusters


def _save(model: Any, data: Views, options: Namespace) -> np.ndarray:
    if options.out.suffix.lower() == ".csv":
        out, names = options.out.parent, [options.out.name]
    else:
        out, names = options.out, [folder.LABELS, folder.EMBEDDING]
    folder.prepare_files(out, names, input_paths(options), overwrite=options.overwrite)
    clusters, confidence = _assign(model, data)
    writers = {names[0]: lambda path: save_labels(path, data, clusters, confidence)}
    if folder.EMBEDDING in names:
        writers[folder.EMBEDDING] = lambda path: np.save(path, model.transform(data))
    folder.write_together(out, writers)
    return clusters


def _assign(model: Any, data: Views) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's cluster and confidence."""
    probabilities = model.predict_proba(data)
    return probabilities.argmax(axis=1), probabilities.max(axis=1)
