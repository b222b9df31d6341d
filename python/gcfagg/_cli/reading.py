"""What the options say about the data, for every command that reads files."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, combinations
from pathlib import Path
from typing import Any

from .._data import Views
from .._io import load
from .._io.loading import read
from .arguments import READING_OPTIONS, flag

# New files may have other names, come from another program or be complete, and still hold the same columns.
_MAY_NOT_SUIT = (["views"], ["encoding", "decimal", "day_first"], ["mask", "fold"])


def reading_options(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in READING_OPTIONS}  # demo has none
    return {name: value for name, value in given.items() if value is not None}


def input_paths(options: Namespace) -> list[Path]:
    """Every file or folder that the user named as input, also in FILE:NAME."""
    side_files = [text for name in ("labels", "batch", "mask") if (text := getattr(options, name, None))]
    texts = [*getattr(options, "data", []), *side_files, *(text.rpartition(":")[0] for text in side_files)]
    return [path for text in texts if text and (path := Path(text).expanduser()).exists()]


def read_for_fit(options: Namespace) -> Views:
    return load(options.data, allow_nan=getattr(options, "fill_nan", None), **reading_options(options))


def read_for_model(model: Any, options: Namespace) -> Views:
    """New data, read as the training data was. If it cannot be, then by fewer of those options."""
    remembered, failures = _remembered(model._reading, reading_options(options)), []
    for attempt in _attempts(remembered):
        try:
            data = _read_new(model, options, attempt)
        except ValueError as error:
            failures.append(error)
        else:
            return data._with(notes=[f"Read as in fit: {_as_flags(attempt)}."] * bool(attempt) + data.notes)
    if remembered:
        raise ValueError(f"{failures[0]} The model was fitted with {_as_flags(remembered)}.") from failures[0]
    raise failures[0]


def _remembered(fitted: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options of fit that hold for new files too. A column that held the classes is still no feature."""
    kept = {name: value for name, value in fitted.items() if name not in {"labels", *given}}
    if fitted.get("labels", "none").casefold() != "none" and not {"labels", "ignore_columns"} & set(given):
        kept["ignore_columns"] = [*kept.get("ignore_columns", []), fitted["labels"]]
    return kept


def _attempts(remembered: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """All of the options first, and none last."""
    tried, sizes = [], range(len(_MAY_NOT_SUIT) + 1)
    doubts = [list(chain(*chosen)) for size in sizes for chosen in combinations(_MAY_NOT_SUIT, size)]
    for dropped in [*doubts, list(remembered)]:
        attempt = {name: value for name, value in remembered.items() if name not in dropped}
        if attempt not in tried:
            tried.append(attempt)
            yield attempt


def _read_new(model: Any, options: Namespace, remembered: dict[str, Any]) -> Views:
    reading = {"labels": "none", **remembered, **reading_options(options)}  # two candidates must not stop it
    absent_ok = [*remembered.get("ignore_columns", []), *remembered.get("keep_columns", [])]
    if (column := model._schema.batch_column) and "batch" not in reading:
        reading["batch"], absent_ok = column, [*absent_ok, column]
    data = read(
        options.data, allow_nan=model.fill_nan, absent_ok=absent_ok, **model._schema.reading_hints, **reading
    ).data
    model._matched(data, None)
    return data


def _as_flags(options: dict[str, Any]) -> str:
    if groups := options.get("groups"):
        options = options | {"groups": [f"{name}={','.join(columns)}" for name, columns in groups.items()]}
    words = [
        [flag(name), *map(str, value if isinstance(value, list) else [value])]
        for name, value in options.items()
    ]
    return " ".join(map(shlex.join, words))
