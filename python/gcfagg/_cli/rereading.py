"""The data that a stored run was fitted on, read again and checked against the run."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._data import Views
from .._data.blank_rows import given_ids
from .._data.names import as_list
from .._engine.devices import working_on
from .._estimators import one_pass
from .._io import load
from .._io.options import BESIDE_VIEWS
from .._store.tables import as_written
from .demo import digits
from .reading import reading_options
from .stored_run import TOLERANCE, StoredRun

_NOT_IN_A_SCHEMA = (*BESIDE_VIEWS, "fold", "max_bytes")  # a schema lacks max_bytes and side files


def recorded_inputs(run: StoredRun, options: Namespace) -> dict[str, Any]:
    """The run's recorded reading options, with its paths as `data`. Options given now take precedence."""
    recorded = run.summary["data"]
    directory = Path(recorded.get("directory", ""))
    found: dict[str, Any] = {"data": [_located(path, directory) for path in recorded["paths"]]}
    for name, value in recorded["options"].items():
        if name in BESIDE_VIEWS:
            texts = [_side_file_located(text, directory) for text in as_list(value)]
            found[name] = texts if isinstance(value, list) else texts[0]
        elif name in _NOT_IN_A_SCHEMA:
            found[name] = value
    return found | reading_options(options) | ({"data": options.data} if options.data else {})


def _located(text: str, directory: Path) -> str:
    """Resolve a path against the fit's working directory, or else the current one, as projects get moved."""
    path = directory / Path(text).expanduser()
    return str(path.absolute()) if path.exists() else text


def _side_file_located(text: str, directory: Path) -> str:
    """Like `_located`, for an option whose value is a NAME, a FILE or a FILE:NAME."""
    for file in (text, text.rpartition(":")[0]):
        if (directory / Path(file).expanduser()).is_file():
            return _located(file, directory) + text[len(file) :]
    return text


def read_again(run: StoredRun, options: Namespace) -> Views:
    """Reload the fit's data, with its views matched to the model's.

    Raises ValueError or OSError if the data is missing or has changed.
    """
    model, recorded = run.model, run.summary["data"]
    data: Views
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the run has recorded them
        if options.data:
            given = reading_options(options)
            data = load(options.data, allow_nan=model.fill_nan, schema=model.schema_, **given)
        elif recorded.get("demo_missing_rate") is not None:
            data = digits(recorded["demo_missing_rate"])
        else:
            raise ValueError("The run does not say which files it read.")
        ids = [as_written(str(own).encode(errors="replace").decode()) for own in given_ids(data)]
        if ids != run.labels.id.tolist() or len(data) != len(run.embedding):
            raise ValueError("The data has other samples than the run, or has them in another order.")
        matched = model._matched(data, None)
        has_moved = np.zeros(len(data), bool)

        def compare(rows: slice, embedding: np.ndarray) -> None:
            has_moved[rows] = (abs(embedding - run.embedding[rows]) > TOLERANCE).any(axis=1)

        with working_on(model._model.device):
            one_pass.assigned([model._model], matched, keep=compare)
    if len(moved := np.flatnonzero(has_moved)):
        raise ValueError(
            f"The values of {len(moved):,} of the samples have changed since the fit, "
            f"such as those of {str(data.sample_ids[moved[0]])!r}."
        )
    encodings = dict(zip(data.view_names, map(data._encoding, range(data.n_views)), strict=True))
    return matched._with(
        view_names=model.view_names_,
        notes=recorded.get("notes", []),
        _encoded=[encodings.get(name) for name in matched.view_names],  # for the explanation
        _given=data._given,
    )
