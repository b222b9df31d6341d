"""Turns the command-line options into input paths and loaded data."""

import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._data import Views
from .._data.errors import DataError
from .._data.names import as_list
from .._io import load
from .._io.files import list_files
from .._io.options import BESIDE_VIEWS
from .arguments import READING_OPTIONS, flag


def reading_options(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in READING_OPTIONS}  # `demo` lacks these options
    return {name: value for name, value in given.items() if value is not None}


def input_paths(options: Namespace) -> list[Path]:
    """Every input file or folder that the options name, also as FILE:NAME, and the folders' data files."""
    side_files = [
        text for name in (*BESIDE_VIEWS, "schema") for text in as_list(getattr(options, name, None))
    ]
    texts = [*getattr(options, "data", []), *side_files, *(text.rpartition(":")[0] for text in side_files)]
    named = [path for text in texts if text and (path := Path(text).expanduser()).exists()]
    for folder in [path for path in named if path.is_dir()]:
        with suppress(DataError):  # it holds no data
            named += list_files(folder, [])
    return named


def title_of(paths: list[str]) -> str:
    return ", ".join(Path(path).absolute().name for path in paths)


def read_for_fit(options: Namespace) -> Views:
    return load(options.data, allow_nan=getattr(options, "fill_nan", None), **reading_options(options))


def read_for_model(model: Any, options: Namespace) -> Views:
    """New data, read by the model's schema. Labels and outcomes are read only if they are asked for."""
    given = {"schema": model.schema_, "labels": "none", "describe": "none", **reading_options(options)}
    data = load(options.data, allow_nan=model.fill_nan, **given)
    model._matched(data, None)
    flags = [
        _as_typed(name, as_list(value))
        for name, value in data.schema.options.items()
        if name in READING_OPTIONS and name not in given
    ]
    if flags:
        data.notes.insert(0, f"Read as in fit: {' '.join(flags)}.")
    return data


def _as_typed(name: str, values: list[Any]) -> str:
    if READING_OPTIONS[name].get("action") == "append":
        return " ".join(shlex.join([flag(name), value]) for value in values)
    return shlex.join([flag(name), *map(str, values)])
