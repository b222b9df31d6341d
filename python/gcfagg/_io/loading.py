"""`load`, the entry point for files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._data.errors import DataError, listing, option
from .._data.schema import Schema, read_schema
from .assembly import Reading, assemble
from .files import Paths, list_files, read_files
from .memory import Views
from .options import BESIDE_VIEWS, Options
from .tables import check_all_known, check_kept
from .variable import Variable, having, matching
from .written import Originals

Name = str | os.PathLike[str] | bool | None


def load(
    path_or_paths: Paths,
    views: str | Sequence[str] | None = None,
    labels: Name = None,
    *,
    schema: Schema | str | os.PathLike[str] | None = None,
    batch: Name | Sequence[str] = None,
    describe: Name | Sequence[str] = None,
    groups: Mapping[str, str | Sequence[str]] | Sequence[str] | None = None,
    mask: Name = None,
    fold: int | None = None,
    layer: str | Sequence[str] | None = None,
    id_column: str | bool | None = None,
    ignore_columns: str | Sequence[str] | None = None,
    keep_columns: str | Sequence[str] | None = None,
    header: bool | str | None = None,
    decimal: str | None = None,
    day_first: bool | str | None = None,
    last_year: int | None = None,
    encoding: str | None = None,
    samples_in: str | None = None,
    widths: Sequence[int] | None = None,
    max_bytes: int | str | None = None,
    allow_nan: bool | None = None,
) -> Views:
    """Read one or more views of the same samples from files, and join them by sample id.

    It reads CSV, Excel, Parquet, AnnData, MuData, Cell Ranger, MATLAB, HDF5 and numpy files.

    Arguments that are left as None are inferred. Where the files are ambiguous, a ValueError lists the
    candidates and the argument to set. Name a table's column by its heading, as "first" or "last", or as
    "column3" if it has no heading. That means the column in every table, and FILE:COLUMN means that of one.

    Args:
        path_or_paths: A file, a folder, or a list of them.
        views: The files, sheets, modalities, variables or cell items (`X{2}`) to use as views, in order.
        labels: The variable, column, file or FILE:NAME with the known classes, for scoring only; or "none".
        schema: The `schema` of earlier data or a model's `schema_`, or its file. These files are then read as
            those were. Other arguments take precedence.
        batch: The column, variable or file with the patients, sites or the like, or several columns. It is
            not a feature.
        describe: Outcomes, such as churn or revenue: a column, variable, file or FILE:COLUMN, or several
            columns. They stay out of the fit, may have blanks, and are what a model's `profile` reports.
        groups: Views to make of one table's columns, as {"spend": ["food", "rent"], "use": "calls_*"}.
        mask: The variable, file or FILE:NAME with 1 where a sample has a view; or "none".
        fold: Which mask to use, from 1, where there are several.
        layer: The layer of single-cell files to read in place of X, or "raw"; or MODALITY:LAYER.
        id_column: The column of sample ids, or one for each table, as "accounts:owner,people:id". With
            "none", rows are matched by position.
        ignore_columns: Columns to leave out.
        keep_columns: Columns to use as features although they look like ids, labels or codes. It also keeps
            columns and views that are named like hashtags, control probes or an aligner's counters.
        header: Whether the tables have a header row.
        decimal: The tables' decimal mark, "." or ",". The other mark may then group thousands.
        day_first: Whether 01/02/2024 is in February. It is needed only if no date in the column shows that.
        last_year: The last year that two digits can mean: with 2030, 14/03/41 is in 1941.
        encoding: The tables' text encoding, if not UTF-8 or UTF-16.
        samples_in: "rows", or "columns" for a table that has a row for each feature, such as a gene.
        widths: The views' expected numbers of features, which decide the layout when samples are very few.
        max_bytes: Refuse files that declare more than this when unpacked, in bytes or as "16G". The default
            is 4 GiB.
        allow_nan: Accept rows that are only partly NaN, for an estimator to impute. By default they are
            accepted in tables only.

    Returns:
        A `Views` with an [n, d] matrix for each view, which every estimator takes. Its `schema` says how the
        tables were read.

    Examples:
        >>> from pathlib import Path
        >>> import gcfagg
        >>> _ = Path("blood.csv").write_text("id,iron,zinc\\na,1.5,2.5\\nb,0.5,3.5")
        >>> _ = Path("urine.csv").write_text("id,pH\\nb,6.5")
        >>> data = gcfagg.load(["blood.csv", "urine.csv"])
        >>> data
        <Views: 2 samples; blood: 2, urine: 1>
        >>> data.present.tolist()  # sample a lacks the second view
        [[True, False], [True, True]]
    """
    reading = read(**locals())
    if "views" not in reading.data.schema.options and (missed := reading.missed()):
        reading.data.notes.append(f"Not used: {listing(missed)}.")
    return Views._of(**vars(reading.data))


def read(path_or_paths: Paths, *, allow_nan: bool | None, schema: Any = None, **given: Any) -> Reading:
    """Like `load`, but the result also records where each part of the data came from."""
    notes: list[str] = []
    files = list_files(path_or_paths, notes)
    options = Options.parse(given, Schema() if schema is None else read_schema(schema))
    paths = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else path_or_paths
    options.named_files.extend(Path(path).expanduser() for path in paths)
    for role in BESIDE_VIEWS:
        if role not in options.remembered:  # a schema must not cause other files to be opened
            _add_side_file(files, options, role)
    originals = Originals(partial(read_files, files, replace(options, limit=copy(options.limit)), []))
    variables, tables = read_files(files, options, notes)
    check_kept(tables, variables, options)
    options = _without_absent(options, variables)
    described = [table.schema() for table in tables if not options.is_side_file(table.sheet.path)]
    reading = assemble(variables, described, options, list(dict.fromkeys(notes)), allow_nan=allow_nan)
    check_all_known(tables, reading.data.view_names, options.schema)
    reading.data._originals = originals if tables else None
    reading.data._files = [path.absolute() for path in files]
    return reading


def _without_absent(options: Options, variables: list[Variable]) -> Options:
    """Drop the schema's options that name something these files lack.

    New files may have other names, and need not have labels, batches or a mask.
    """
    absent: dict[str, Any] = {}
    for name in options.remembered.intersection(BESIDE_VIEWS):
        if not all(matching(variables, wanted) for wanted in options.wanted(name)):
            absent[name] = None
    if "views" in options.remembered and not all(matching(variables, name) for name in options.views):
        absent["views"] = []
    if "fold" in options.remembered and not having(variables, "mask"):
        absent["fold"] = None
    return replace(options, **absent)


def _add_side_file(files: list[Path], options: Options, role: str) -> None:
    """If the option for `role` names a file, add it to `files` as a side file, which gives no views."""
    if not options.wanted(role):
        return
    wanted, *others = options.wanted(role)
    before, _, after = wanted.rpartition(":")
    for text, inner in ((wanted, ""), (before, after)):
        outside = Path(text).expanduser()
        given = [path for path in files if path.resolve() == outside.resolve() or text == path.name]
        if not given and role != "describe":  # describe="churn" usually means a column, not churn.csv
            given = [path for path in files if text == path.stem and len(files) > 1]
        if given and inner and not options.is_side_file(given[0]):
            return  # one variable of a data file
        if given or outside.is_file():
            if not all(inner and other.startswith(f"{before}:") for other in others):
                raise DataError(f"{option(role)} names several things, so each must be {text}:COLUMN.")
            path = given[0] if given else outside
            files += [] if given else [path]
            options.side_files[role] = path, inner
            return
