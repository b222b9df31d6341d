"""From the variables of some files to checked views, labels and a mask."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from .._data import Views
from .._data.alignment import Ids, align, positions, presence
from .._data.blank_rows import given_ids, without_blank_rows
from .._data.errors import DataError, listing, option
from .._data.matrices import count_not_finite, is_numeric
from .._data.measurements import measurements
from .._data.schema import Schema, TableSchema, view_columns
from .._data.validation import find_missing, gather
from .labels import as_labels, choose_batch, choose_labels, could_be_labels, is_named_labels, label_counts
from .masks import asked_mask, could_be_mask, is_folds, unasked_mask
from .options import NONE, Options
from .orientation import orient
from .variable import Variable, require
from .views import check_no_labels_among, find_views, is_ids, named_views, unstack


class OnlyMasksError(DataError):
    """The files hold masks and no views."""

    def __init__(self, masks: list[Variable]) -> None:
        self.masks = masks
        super().__init__(
            f"{masks[0].path} is only a mask: it holds {listing(masks)} and no views. Give the data file, "
            f"and this one as {option('mask')}."
        )


@dataclass
class Reading:
    """The data, and where each part of it came from."""

    data: Views
    views: list[Variable]
    turned: list[bool]
    labels: list[Variable] = field(default_factory=list)
    batch: list[Variable] = field(default_factory=list)
    mask: Variable | None = None
    ignored: list[Variable] = field(default_factory=list)


def assemble(
    variables: list[Variable],
    tables: list[TableSchema],
    options: Options,
    notes: list[str],
    *,
    allow_nan: bool | None,
) -> Reading:
    asked_labels = _asked(variables, options, "labels")
    asked_masks = _asked(variables, options, "mask")
    asked_batch = _asked(variables, options, "batch")
    taken = {v.name for v in asked_labels + asked_masks + asked_batch}
    free = [v for v in variables if v.name not in taken and not options.is_side_file(v.path)]
    counts = label_counts(asked_labels or [v for v in free if is_named_labels(v)])

    if options.views:
        views = named_views(variables, options.views)
    else:
        views = [v for v in find_views(free, counts, options.widths) if v.name not in taken]
        check_no_labels_among(views)
    rest = [v for v in free if v not in {view.cell or view for view in views}]
    views = unstack(views)
    if not views:
        _refuse_no_view(rest, notes)

    values, turned = orient(views, counts or label_counts(list(filter(could_be_labels, rest))), options)
    values, ids = _match_rows(views, values, options, notes)
    data = gather(
        values,
        [view.name for view in views],
        has_view_names=all(view.cell is None for view in views),
        ids=ids,
        columns=[view.columns for view in views],
    )
    data._encoded = [view.encoded and view.encoded.spread(view.ids, ids) for view in views]
    data._headers = {view.name: view.header for view in views if view.header}
    data._has_tables = any(view.from_table for view in views)
    data._modalities = [view.name for view in views if view.is_modality]
    data.schema = Schema(_tables_used(tables, data), data.schema.widths, options.for_new_files())
    data.notes = notes
    data.present &= presence([view.ids for view in views], ids) if ids else True
    reading = Reading(data, views, turned)
    id_holders = [] if options.id_column == NONE else _take_ids(data, [v for v in rest if is_ids(v)])
    if options.mask != NONE:
        _apply_mask(reading, asked_masks, rest, _every_view(views, free, counts, options), options)
    data = _keep_usable(reading, options, allow_nan=allow_nan)
    if options.labels != NONE:
        candidates = [v for v in rest if could_be_labels(v) and v not in (reading.mask, *id_holders)]
        data.labels, reading.labels = choose_labels(
            asked_labels or candidates, data, asked=bool(asked_labels)
        )
    if asked_batch:
        data.batch, reading.batch = choose_batch(asked_batch, data), asked_batch
        data._batch_column = asked_batch[0].key if asked_batch[0].is_side_column else None
    _check_matched_by_id(reading)
    reading.ignored = [v for v in rest if v not in (*reading.labels, reading.mask, *id_holders)]
    if not options.views and (unused := [v for v in reading.ignored if may_be_missed(v, data)]):
        data.notes.append(f"Not used: {listing(unused)}.")
    _record_roles(reading, options)
    return reading


def _tables_used(tables: list[TableSchema], data: Views) -> list[TableSchema]:
    return [
        table for table in tables if not table.views() or not set(table.views()).isdisjoint(data.view_names)
    ]


def _record_roles(reading: Reading, options: Options) -> None:
    """Where a column's role says it, the schema needs no option, which would override an edit."""
    schema, chosen = reading.data.schema, [id(variable.column) for variable in reading.labels]
    if reading.data._batch_column:
        schema.options["batch"] = reading.data._batch_column
    if options.keep_columns and not schema.tables:
        schema.options["keep_columns"] = options.keep_columns
    for column in (column for table in schema.tables for column in table.columns):
        if column.role == "labels" and chosen and id(column) not in chosen:
            column.role, column.reason = "ignored", "classes, but not the labels"
        if column.role in ("labels", "batch") and schema.options.get(column.role) != NONE:
            schema.options.pop(column.role, None)


def _keep_usable(reading: Reading, options: Options, *, allow_nan: bool | None) -> Views:
    """Leave out bookkeeping that nobody asked for, and blank rows."""
    keep = [
        *options.keep_columns,
        *(name.partition(":")[2] for name in options.keep_columns),
        *options.groups,
    ]
    keep += [name for group in options.groups.values() for name in group]
    keep += [
        name for view, own in view_columns(options.schema).items() for name in (view, *(c.name for c in own))
    ]
    data = measurements(reading.data, keep + (reading.data.view_names if options.views else []))
    reading.data = without_blank_rows(find_missing(data, allow_nan=allow_nan))
    kept = [v for v, view in enumerate(reading.views) if view.name in data.view_names]
    reading.views, reading.turned = [reading.views[v] for v in kept], [reading.turned[v] for v in kept]
    return reading.data


def may_be_missed(variable: Variable, data: Views) -> bool:
    """A whole file, or numbers for each sample: the user may have meant it as a view."""
    n = len(given_ids(data))
    return (
        variable.is_file
        or (variable.is_side_column and not variable.is_labels)
        or (is_numeric(variable.value) and n > 1 and n in variable.value.shape)
    )


def _asked(variables: list[Variable], options: Options, name: str) -> list[Variable]:
    """The variables that labels=, batch= or mask= names: directly, as a file, or as FILE:VARIABLE."""
    wanted = getattr(options, name)
    if wanted in (None, NONE):
        return []
    if name not in options.side_files:
        return require(variables, wanted, name)
    path, inner = options.side_files[name]
    held = [v for v in variables if v.path == path]
    if inner:
        return require(held, inner, name)
    if name == "batch":
        return [v for v in held if v.key.casefold() == "batch"] or held
    if name == "labels":
        return [v for v in held if is_named_labels(v)] or [v for v in held if could_be_labels(v)] or held
    return [v for v in held if could_be_mask(v) or is_folds(v)] or held


def _refuse_no_view(rest: list[Variable], notes: list[str]) -> NoReturn:
    if masks := [v for v in rest if could_be_mask(v) or is_folds(v)]:
        raise OnlyMasksError(masks)
    others = (
        f" It holds {listing(rest)}. To use any of those, list them in {option('views')}." if rest else ""
    )
    raise DataError(" ".join([f"The data has no view.{others}", *notes]))


def _match_rows(
    views: list[Variable], values: list[Any], options: Options, notes: list[str]
) -> tuple[list[Any], Ids | None]:
    ids = [view.ids for view in views if view.ids is not None]
    if not ids:
        return values, None
    if len(ids) == len(views) and all(view.has_checked_ids and view.ids is ids[0] for view in views):
        return values, ids[0]
    if len(ids) == len(views):
        is_guessed = any(view.has_guessed_ids for view in views) and not options.inherited
        return align(values, ids, [view.name for view in views], is_guessed=is_guessed)
    without = listing(view.name for view in views if view.ids is None)
    if any(own != ids[0] for own in ids):
        raise DataError(
            f"The rows of {without} have no ids, and the other views list theirs in different orders. Give "
            f"every table an id column, and name it with {option('id_column')} if it is not found."
        )
    notes.append(f"The rows of {without} have no ids, so they are matched to the others by position.")
    return values, ids[0]


def _check_matched_by_id(reading: Reading) -> None:
    """Once the views disagree on the order of the samples, a position means nothing."""
    orders = [view.ids for view in reading.views if view.ids is not None]
    if any(order != orders[0] for order in orders):
        for variable in (*reading.labels, *reading.batch, reading.mask):
            if variable and variable.ids is None:
                raise DataError(
                    f"{variable.name} has no sample ids, and the views list theirs in different orders. "
                    "Give it an id column."
                )


def _take_ids(data: Views, candidates: list[Variable]) -> list[Variable]:
    """Use a variable of distinct ids, where the views bring none of their own."""
    for variable in [] if data._has_sample_ids else candidates:
        ids = as_labels(variable.value)
        if ids is not None and len(ids) == data.n_samples and not could_be_mask(variable):
            own = (ids.astype(np.int64) if is_numeric(ids) else ids).tolist()
            if len(set(own)) > len(own) / 2:  # with more repeats than that, they are classes or groups
                positions(own, variable.name)
                data.sample_ids, data._has_sample_ids = np.array(own, object), True
                return [variable]
    return []


def _every_view(views: list[Variable], free: list[Variable], counts: set[int], options: Options) -> list[str]:
    """The views that a mask's columns stand for, which `views=` may have thinned or reordered."""
    if options.views:
        try:
            views = views[0].cell.items() if views[0].cell else find_views(free, counts, options.widths)
        except DataError:  # views= settled what is ambiguous here
            return []
    return [view.name for view in views]


def _apply_mask(
    reading: Reading, asked: list[Variable], rest: list[Variable], every_view: list[str], options: Options
) -> None:
    data = reading.data
    candidates = [v for v in rest if not v.is_modality and (could_be_mask(v) or not could_be_labels(v))]
    if options.fold is not None and not asked:
        asked = [v for v in candidates if could_be_mask(v) or is_folds(v)]
        if not asked:
            raise DataError(
                f"{option('fold')} chooses among masks, but there are none. Give {option('mask')}."
            )
    if len(asked) > 1:
        raise DataError(
            f"Several things could be the mask: {listing(asked)}. "
            f"Name one with {option('mask')}, as FILE:VARIABLE."
        )
    if asked:
        data.present &= asked_mask(asked[0], data, every_view, options.fold)
        reading.mask = asked[0]
    elif candidates:
        has_nan_rows = any((count_not_finite(view)[0] == view.shape[1]).any() for view in data.views)
        if found := unasked_mask(candidates, data, every_view, has_nan_rows=has_nan_rows):
            data.present, reading.mask = data.present & found[0], found[1]
            data.notes.append(f"{reading.mask.name} is applied as the mask of missing views.")
