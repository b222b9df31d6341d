"""`gcfagg inspect`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from .._data.schema import Schema
from .._io import describe
from .._store.atomic import atomic_path
from .reading import input_paths, reading_options


def run(options: Namespace) -> None:
    if path := options.save_schema:
        _check_may_write(path, options)
    print(describe(options.data, partial(_save, path) if path else None, **reading_options(options)))
    if path:
        print(f"Wrote {path}. Edit it if need be, and give it to fit as --schema.")


def _check_may_write(path: Path, options: Namespace) -> None:
    """Never replace a data file, and replace a schema only with --overwrite, since it may hold edits."""
    if not path.exists():
        return
    data = input_paths(Namespace(**vars(options) | {"schema": None}))
    if any(map(path.samefile, data)):
        raise ValueError(f"{path} is an input: choose another --save-schema")
    if not options.overwrite:
        raise FileExistsError(f"{path} already exists: add --overwrite to replace it")


def _save(path: Path, schema: Schema) -> None:
    with atomic_path(path) as temporary:
        schema.save(temporary)
