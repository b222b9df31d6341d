"""Reading new samples as a model's training data was read, and telling how they differ from it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._data import Views
from .._data.cells import USUAL, Request, is_cells, is_named, unpack
from .._data.errors import listing
from .._data.names import as_list
from .._explain import drift
from .._io import as_views, has_column
from .._prepare import BY_ROW_TOTAL
from .absent_features import overlap_notes

_UNRECORDED_BLANKS = 0.9  # a column's assumed share of blanks in training, if it had an unrecorded number


def read(estimator: Any, views: Any, present: Any, batch: Any, request: Request = USUAL) -> Views:
    layout = estimator._layout
    if isinstance(views, list | tuple) and len(views) == len(layout.widths) and any(v is None for v in views):
        views = dict(zip(layout.view_names, views, strict=True))
    if isinstance(views, Mapping) and not is_cells(views):
        views = {name: view for name, view in views.items() if view is not None}
    if batch is None and any(has_column(views, name) for name in layout.batch_columns):
        batch = layout.batch_column
    if is_cells(views):
        request = _as_in_fit(views, request, layout.view_names, layout.schema.options)
    return as_views(
        views,
        present,
        allow_nan=estimator.fill_nan,
        batch=batch,
        schema=layout.schema,
        keep=layout.names,
        request=request,
    )


def differences(estimator: Any, data: Views, given: Views) -> Iterator[str]:
    """Warnings of absent features, absent views and drift. `data` is `given`, matched to the model."""
    if not given._has_view_names:
        data = data._with(view_names=estimator.view_names_)
    model, judged = estimator._model, drift.judged_rows(data)
    yield from overlap_notes(model, data)
    for v, (name, prepared) in enumerate(zip(data.view_names, model.preparation.views, strict=True)):
        reference = model.references[v] if model.references else {}
        if "unknown" in reference:
            usual = reference["unknown"]
        else:
            usual = _unrecorded_blanks(data, v, prepared.column_means, estimator.n_filled_)
        found = list(drift.emptied_columns(judged, v, usual))
        if reference and prepared.scaling in BY_ROW_TOTAL:
            transformed = list(drift.transformed_counts(judged, v, reference))
            found += transformed or drift.moved_columns(judged, v, reference, prepared.column_means)
        elif reference:
            found += drift.moved_columns(judged, v, reference)
        if found:
            yield f"In view '{name}', {'; and '.join(found)}. The clusters may be wrong, however confident."
    if not model.settings.imputes or given.n_views < data.n_views:  # such a model expects rows of NaN
        for name, columns, has in zip(data.view_names, data.column_names, data.present.T, strict=True):
            if not has.any():
                which = f" ({listing(map(repr, columns), 5)})" if columns else ""
                yield f"View '{name}'{which} is empty or absent, so the clusters rest on the other views."


def _as_in_fit(cells: Any, asked: Request, view_names: list[str], options: dict[str, Any]) -> Request:
    """Default the request's views and layers to those used in fit, as far as `cells` has them."""
    layer = asked.layer
    if not layer and (remembered := as_list(options.get("layer"))):
        if not hasattr(cells, "mod"):  # an AnnData's layers have no MODALITY: prefix
            remembered = [name.rpartition(":")[2] for name in remembered]
        layer = [name for name in remembered if is_named(name, _layers(cells))]
    if asked.views:
        return Request(asked.views, layer)
    found = {own.name for own in unpack(cells, Request(view_names, layer)).sources if own.value is not None}
    chosen = [name for name in view_names if name in found]
    return Request(chosen if chosen == view_names or options.get("views") else (), layer)


def _layers(cells: Any) -> list[str]:
    """The names of all layers and of "raw": LAYER in an AnnData, and MODALITY:LAYER in a MuData."""
    parts = {f"{name}:": part for name, part in cells.mod.items()} if hasattr(cells, "mod") else {"": cells}
    return [
        prefix + layer
        for prefix, part in parts.items()
        for layer in (*part.layers, None if part.raw is None else "raw")
        if layer is not None
    ]


def _unrecorded_blanks(data: Views, view: int, column_means: np.ndarray, n_filled: int) -> np.ndarray:
    """Guess each feature's share of blanks in training. Formats 1 and 2 only say whether there were any."""
    had_some = np.full(len(column_means), n_filled > 0)
    for column, features in drift.features_of_columns(data, view):
        if column.type in ("category", "words"):
            had_some[features] = column.type == "words" or column_means[features].sum() < 1 - 1e-6
    return had_some * _UNRECORDED_BLANKS
