"""From the variables of some files to checked views, with their labels, batches and mask."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from .._data import Views, names
from .._data.alignment import gather, positions
from .._data.blank_rows import given_ids, without_blank_rows
from .._data.errors import DataError, listing, option
from .._data.matrices import is_numeric
from .._data.measurements import measurements
from .._data.schema import Schema, TableSchema, view_columns
from .._data.validation import find_missing
from . import outcomes
from .labels import as_labels, choose, label_counts
from .masks import apply_mask
from .options import BESIDE_VIEWS, NONE, Options
from .orientation import orient
from .variable import Variable, having, require
from .views import check_no_labels_among, find_views, named_views, unstack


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
    used: dict[str, list[Variable]]  # by role: the variables that gave labels, batches, the mask and so on
    ignored: list[Variable]

    def missed(self) -> list[Variable]:
        """The ignored variables that may have been meant as views: whole files, and per-sample values."""
        n = len(given_ids(self.data))
        return [
            v
            for v in self.ignored
            if v.is_file or v.role == "classes" or (is_numeric(v.value) and n > 1 and n in v.value.shape)
        ]


def assemble(
    variables: list[Variable],
    tables: list[TableSchema],
    options: Options,
    notes: list[str],
    *,
    allow_nan: bool | None,
) -> Reading:
    by_name = {role: _asked(variables, options, role) for role in BESIDE_VIEWS}
    used = {role: [v for own in found for v in own] for role, found in by_name.items()}
    described = having(variables, "describe")  # includes a schema's outcomes, and continuous "labels"
    used["labels"] = [v for v in used["labels"] if v not in described]
    used["describe"] = list(dict.fromkeys(used["describe"] + described))
    taken = {v.name for asked in used.values() for v in asked}
    free = [v for v in variables if v.name not in taken and not options.is_side_file(v.path)]
    counts = label_counts(used["labels"] or having(free, "labels"))
    if options.views:
        views = named_views(variables, options.views)
    else:
        views = [v for v in find_views(free, counts, options.widths) if v.name not in taken]
        check_no_labels_among(views)
    rest = [v for v in free if v not in {view.cell or view for view in views}]
    if not (views := unstack(views)):
        _refuse_no_view(rest, notes)

    data = _joined(_in_rows(views, counts or label_counts(having(rest, "classes")), options), notes)
    tables = [own for own in tables if not own.views() or not set(own.views()).isdisjoint(data.view_names)]
    data.schema = Schema(tables, data.schema.widths, options.for_new_files())
    if options.id_column != NONE and not data._has_sample_ids:
        used["ids"] = _take_ids(data, having(rest, "ids"))
    if options.mask != NONE:
        others = [v for v in having(rest, "", "mask", "view") if v.origin != "modality"]
        every_view = _every_view(views, free, counts, options)
        used["mask"] = apply_mask(data, used["mask"], others, every_view, options.fold)
    data = measurements(data, _asked_measurements(data, options))
    data = without_blank_rows(find_missing(data, allow_nan=allow_nan))
    if options.labels != NONE:
        candidates = used["labels"] or having(rest, "labels", "classes")
        data.labels, used["labels"] = choose(candidates, data, "labels", asked=bool(used["labels"]))
    _take_batches(data, by_name["batch"])
    data.outcomes = outcomes.of_variables(used["describe"], data)

    beside = [v for own in used.values() for v in own]
    views = [view for view in views if view.name in data.view_names]
    _check_matched_by_id(views, beside)
    _record_roles(data, used, options)
    return Reading(data, views, used, [v for v in rest if v not in beside])


def _asked(variables: list[Variable], options: Options, role: str) -> list[list[Variable]]:
    """The variables for each name that the role's option gives: directly, as a file, or as FILE:VARIABLE."""
    if role not in options.side_files:
        find = outcomes.named if role == "describe" else partial(require, option_name=role)
        return [find(variables, wanted) for wanted in options.wanted(role)]
    path, inner = options.side_files[role]
    held = [v for v in variables if v.path == path]
    if inner:
        return [require(held, wanted, role) for wanted in options.wanted_in_side_file(role)]
    named = [v for v in held if role in (v.role, v.key.casefold())]
    return [named or (having(held, "classes") if role == "labels" else []) or held]


def _take_batches(data: Views, asked: list[list[Variable]]) -> None:
    chosen = [choose(variables, data, "batch", asked=True) for variables in asked if variables]
    chosen.sort(key=lambda found: found[1][0].key or found[1][0].name)
    columns = [values for values, _ in chosen if values is not None]
    if not columns:
        return
    data.batch = columns[0] if len(columns) == 1 else np.array(columns, object).T
    if all(held[0].is_table and held[0].key for _, held in chosen):
        keys = [held[0].key for _, held in chosen]
        data._batch_column = data.schema.options["batch"] = keys[0] if len(keys) == 1 else keys


def _refuse_no_view(rest: list[Variable], notes: list[str]) -> NoReturn:
    if masks := having(rest, "mask"):
        raise OnlyMasksError(masks)
    others = (
        f" It holds {listing(rest)}. To use any of those, list them in {option('views')}." if rest else ""
    )
    raise DataError(" ".join([f"The data has no view.{others}", *notes]))


def _in_rows(views: list[Variable], counts: set[int], options: Options) -> list[Variable]:
    """Orient the views. A table without rows gets a blank one for each sample of another view."""
    filled = [view for view in views if not view.is_table or view.value.shape[0]]
    if not filled:
        raise DataError(f"The data has no samples: there are no rows in {listing(v.name for v in views)}.")
    found = dict(zip(filled, orient(filled, counts, options), strict=True))
    other = next((view for view in found.values() if view.ids), found[filled[0]])
    for view in (view for view in views if view not in found):
        rows = np.full(other.value.shape[0], -1)
        blank = np.full((len(rows), view.value.shape[1]), np.nan, np.float32)
        found[view] = replace(
            view, value=blank, ids=other.ids, encoded=view.encoded and view.encoded.spread(rows)
        )
    return [found[view] for view in views]


def _joined(views: list[Variable], notes: list[str]) -> Views:
    data = gather(views, has_view_names=all(view.cell is None for view in views))
    data.notes, data._has_tables = [*notes, *data.notes], any(view.is_table for view in views)
    data._headers = {view.name: view.columns for view in views if view.origin == "table" and view.columns}
    for v, view in enumerate(views):
        if view.origin == "table" and names.only_count(view.columns or []):
            data.column_names[v] = None
    return data


def _take_ids(data: Views, candidates: list[Variable]) -> list[Variable]:
    for variable in candidates:
        ids = as_labels(variable.value)
        if ids is not None and len(ids) == data.n_samples:
            own = [x if isinstance(x, str) else int(x) if math.isfinite(x) else "" for x in ids.tolist()]
            if len(set(own)) > len(own) / 2:  # with more repeats than that, they are groups
                if "" in own:
                    raise DataError(
                        f"{variable.path}, {variable.name}, row {own.index('')} (counting from 0): the "
                        f"sample id is empty. Fill it in, or give 'none' for {option('id_column')}."
                    )
                positions(own, variable.name)
                data.sample_ids, data._has_sample_ids = np.array(own, object), True
                return [variable]
    return []


def _every_view(views: list[Variable], free: list[Variable], counts: set[int], options: Options) -> list[str]:
    """The names of the views that a mask's columns stand for, before `views=` selected or reordered them."""
    if options.views:
        try:
            views = views[0].cell.items() if views[0].cell else find_views(free, counts, options.widths)
        except DataError:  # the views are ambiguous without views=
            return []
    return [view.name for view in views]


def _asked_measurements(data: Views, options: Options) -> list[str]:
    """The views and columns that an option or a schema names, to keep even if they look like bookkeeping."""
    keep = [*options.keep_columns, *(name.partition(":")[2] for name in options.keep_columns)]
    for view, columns in options.groups.items():
        keep += [view, *columns]
    for view, stored in view_columns(options.schema).items():
        keep += [view, *(column.name for column in stored)]
    return keep + (data.view_names if options.views else [])


def _check_matched_by_id(views: list[Variable], beside: list[Variable]) -> None:
    """Refuse labels, masks and the like without ids if the views list their samples in different orders."""
    orders = [view.ids for view in views if view.ids is not None]
    without = [variable.name for variable in beside if variable.ids is None]
    if without and any(order != orders[0] for order in orders):
        raise DataError(
            f"{without[0]} has no sample ids, and the views list theirs in different orders. "
            "Give it an id column."
        )


def _record_roles(data: Views, used: dict[str, list[Variable]], options: Options) -> None:
    """Update the schema with the roles that the columns ended up with.

    An option that repeats a column's role is removed, since it would override a user's edit of that role.
    """
    schema, chosen = data.schema, [id(variable.column) for variable in used["labels"]]
    if options.keep_columns and not schema.tables:
        schema.options["keep_columns"] = options.keep_columns
    for column in (column for table in schema.tables for column in table.columns):
        if column.role == "labels" and chosen and id(column) not in chosen:
            column.role, column.reason = "ignored", "classes, but not the labels"
        if column.role in BESIDE_VIEWS and schema.options.get(column.role) != NONE:
            schema.options.pop(column.role, None)
