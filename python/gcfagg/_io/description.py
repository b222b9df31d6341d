"""The text of `gcfagg inspect`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._data.errors import aligned, listing, option, shape_text
from .._data.schema import Schema
from .assembly import OnlyMasksError, Reading
from .files import Paths
from .loading import read


def describe(path_or_paths: Paths, save: Callable[[Schema], None] | None = None, **options: Any) -> str:
    """What `load` finds with the same arguments, and what it ignores. `save` is given the schema."""
    try:
        reading = read(path_or_paths, allow_nan=True, **options)
    except OnlyMasksError as error:
        if save:
            raise
        return "\n".join([str(error), *(f"  {item}" for mask in error.masks for item in mask.items())])
    data = reading.data
    if save:
        save(data.schema)
    ids = listing(data.sample_ids, 3) if data._has_sample_ids else "none; rows are matched by position"
    lines = [
        f"{data.n_samples} samples, {data.n_views} view{'s' if data.n_views > 1 else ''}",
        "",
        *_view_table(reading),
        "",
        *([str(data.schema), ""] if data.schema.tables else []),
        f"Labels:         {_labels(reading)}",
        *_batch(reading),
        *([] if data.outcomes is None else [f"Outcomes:       {listing(data.outcomes, 40)}"]),
        f"Missing views:  {_missing(reading)}",
        f"Sample ids:     {ids}",
        f"Ignored:        {_ignored(reading)}",
        *(f"Note: {note}" for note in data.notes),
    ]
    if count := sum(data._nan_cells):
        cure = "will fill them" if data._has_tables else f"needs {option('fill_nan')}"
        lines.append(f"Note: {count} scattered cells are empty or NaN, so fitting {cure}.")
    return "\n".join(lines)


def _view_table(reading: Reading) -> list[str]:
    data = reading.data
    rows = [("View", "Features", "Stored as", "Samples in", "Missing")]
    for v, source in enumerate(reading.views):
        kind = "sparse " if sparse.issparse(source.value) else ""
        shape = source.value.shape[::-1] if source.is_turned and source.is_table else source.value.shape
        rows.append(
            (
                source.name,
                str(data.widths[v]),
                f"{shape_text(shape)} {kind}{source.value.dtype.name}",
                "columns" if source.is_turned else "rows",
                str(np.count_nonzero(~data.present[:, v])),
            )
        )
    return aligned(rows)


def _labels(reading: Reading) -> str:
    if reading.data.labels is None:
        return "none"
    sizes = Counter(reading.data.labels.tolist()).values()
    spread = f"{min(sizes)} to {max(sizes)}" if min(sizes) < max(sizes) else min(sizes)
    sources = listing((v.name for v in reading.used["labels"]), 3)
    return f"{len(sizes)} classes of {spread} samples, from {sources}"


def _batch(reading: Reading) -> list[str]:
    if reading.data.batch is None:
        return []
    sources = listing(v.name for v in reading.used["batch"])
    return [f"Batches:        {len(set(map(str, reading.data.batch.tolist())))}, from {sources}"]


def _ignored(reading: Reading) -> str:
    tables = reading.data.schema.tables
    columns = [
        f"{table.name}:{own.name}" for table in tables for own in table.columns if own.role == "ignored"
    ]
    variables = [v for v in reading.ignored if v.name not in columns]
    return listing([*variables, *columns], len(variables) + 40) or "nothing"


def _missing(reading: Reading) -> str:
    data = reading.data
    if data.is_complete:
        return "none"
    cause = "absent ids or rows of NaN" if data._has_sample_ids else "rows of NaN"
    cause = f"the mask {reading.used['mask'][0].name}" if reading.used["mask"] else cause
    return (
        f"{np.count_nonzero(~data.present.all(axis=1))} of {data.n_samples} samples lack a view, by {cause}"
    )
