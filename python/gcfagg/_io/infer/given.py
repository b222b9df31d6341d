"""What the user said of the columns, in options and in a schema."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase

from ..._data.errors import DataError, listing, option
from ..._data.schema import Column, TableSchema
from ..._data.spelling import folded, is_text
from ..options import NONE
from .table import Job, Table


def name_columns(job: Job) -> None:
    for table in job.tables:
        if table.sheet.header and not job.options.inherited:
            table.sheet.header = _distinct(table.sheet.header, table.sheet.above or [""] * table.sheet.width)
        table.columns = Table.of(table.sheet).columns


def _distinct(header: list[str], above: list[str]) -> list[str]:
    """A heading that repeats is told apart by the one above it, as under merged cells, or by a number."""
    repeated = {name for name, count in Counter(header).items() if count > 1 and is_text(name)}
    is_title = len(set(above) - {""}) < 2
    if not repeated and is_title:
        return header
    names, seen, group = [], Counter[str](), ""
    for name, top in zip(header, above, strict=True):
        group = "" if is_title else top or group
        name = f"{group} {name}".strip() if name in repeated else name or top
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if seen[name] > 1 and is_text(name) else name)
    return names


def apply_options(job: Job) -> None:
    options = job.options
    for name, role in (("labels", "labels"), ("batch", "batch")):
        path, wanted = options.side_files.get(name, (None, getattr(options, name)))
        for table in job.tables if wanted and wanted != NONE else []:
            if path in (None, table.sheet.path):
                table.decide(table.named(wanted), role, f"named in {name}")
    for wanted in options.ignore_columns:
        _decide_everywhere(job, wanted, "ignore_columns", "ignored")
    for table in job.tables:
        if ignored := table.having("ignored"):
            job.notes.append(
                f"{table.sheet.title}: left out {listing(map(table.word, ignored), 40)}, as asked."
            )
    if options.id_column not in (None, NONE):
        whole = str(options.id_column)
        for wanted in [whole] if any(table.named(whole) for table in job.tables) else whole.split(","):
            _decide_everywhere(job, wanted.strip(), "id_column", "key")
    for wanted in options.keep_columns:
        _decide_everywhere(job, wanted, "keep_columns", "feature")
    for table in job.tables:
        for wanted in (name for group in options.groups.values() for name in group):
            table.decide(table.named(wanted), "feature", "named in groups")


def _decide_everywhere(job: Job, wanted: str, name: str, role: str) -> None:
    found = {table: table.named(wanted) for table in job.tables}
    if found and not any(found.values()) and name not in job.options.remembered:
        known = dict.fromkeys(heading for table in job.tables for heading in table.sheet.header or [])
        raise DataError(
            f"{option(name)} names '{wanted}', but no table has that column. "
            f"The choices are {listing(['first', 'last', *known])}."
        )
    for table, places in found.items():
        if role != "key" or not table.having("key"):
            table.decide(places[:1] if role == "key" else places, role, f"named in {name}")


def apply_schema(job: Job) -> None:
    """New files often have new names, so a table is known by its columns first."""
    unclaimed = list(job.options.schema.tables)
    for table in job.tables:
        fits = [(_likeness(table, known), known in unclaimed, known) for known in job.options.schema.tables]
        likeness, _, known = max(fits, key=lambda fit: fit[:2], default=((0, False), False, None))
        if known is None or not likeness[0] or job.options.is_side_file(table.sheet.path):
            continue
        unclaimed = [other for other in unclaimed if other is not known]
        if job.options.groups:  # one wide table may stand for several
            others = (c for other in job.options.schema.tables if other is not known for c in other.columns)
            known = replace(known, columns=[*known.columns, *others], groups={}, other_columns="infer")
        places = _places(table, known)
        found = {j: stored for j, stored in zip(places, known.columns, strict=True) if j is not None}
        table.known, table.known_places = known, list(found)
        for j, stored in found.items():
            own = table.columns[j]
            table.columns[j] = replace(stored, role=own.role, reason=own.reason)
            if stored.role == "key" and (table.having("key") or job.options.id_column == NONE):
                table.decide([j], "ignored", "the schema's key, where another is given")
            elif stored.role:
                table.decide([j], stored.role, stored.reason or "given in the schema")
        if not job.options.groups:
            _take_views(table, known, places)


def _likeness(table: Table, known: TableSchema) -> tuple[float, bool]:
    """Zero if the table is another one. Without a header, only the number of columns can tell."""
    sheet, is_namesake = table.sheet, folded(known.name) == folded(table.sheet.name)
    if known.other_columns == "infer" and is_namesake:
        return 1, True
    if not known.has_header or sheet.header is None:
        return float(
            known.has_header == bool(sheet.header) and len(known.columns) == sheet.width
        ), is_namesake
    ours, share = {folded(column.name) for column in table.columns}, 0.0
    for columns in list(known.views().values()) or [[c for c in known.columns if c.role != "key"]]:
        theirs = {folded(column.name) for column in columns if column.type != "text"}
        share = max(share, len(ours & theirs) / max(1, len(theirs)))
    every = {folded(column.name) for column in known.columns}
    is_counted = all(name.isdigit() for name in ours & every)
    if share > 0.5 or (is_namesake and share and not is_counted):
        return share + len(ours & every) / len(ours | every), is_namesake
    return 0, is_namesake


def _places(table: Table, known: TableSchema) -> list[int | None]:
    """Where the table has each of the schema's columns. A name that repeats is matched in order."""
    places: list[int | None] = [None] * len(known.columns)
    for spell in (str, _loosely):
        free: dict[str, list[int]] = {}
        for j in sorted(set(range(table.sheet.width)).difference(places), reverse=True):
            free.setdefault(spell(table.columns[j].name), []).append(j)
        for k, column in enumerate(known.columns):
            if places[k] is None and free.get(spell(column.name)):
                places[k] = free[spell(column.name)].pop()
    return places


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", folded(name or "column1"))


def _take_views(table: Table, known: TableSchema, places: list[int | None]) -> None:
    """A view may be absent as a whole, but not in part."""
    place_of = {id(column): j for column, j in zip(known.columns, places, strict=True)}
    if known.other_columns == "infer" and not known.groups:
        absent = [column.name for column in known.columns if place_of[id(column)] is None]
        _refuse_mismatch(table, absent, [])
        return
    for view, columns in known.views().items():
        absent = [c.name for c in columns if place_of[id(c)] is None and c.role == "feature"]
        found = [j for c in columns if (j := place_of[id(c)]) is not None and table.columns[j].is_in_view]
        if found:
            _refuse_mismatch(table, absent, table.undecided() if absent else [])
            table.views[view if known.groups else table.sheet.name] = found


def _refuse_mismatch(table: Table, absent: list[str], unknown: list[int]) -> None:
    faults = []
    if absent:
        faults.append(f"lacks the columns {listing(map(repr, absent))}")
    if unknown:
        faults.append(f"has the unknown columns {listing(repr(table.columns[j].name) for j in unknown)}")
    if faults:
        cure = (
            ""
            if absent or table.sheet.kind == "DataFrame"
            else f" Leave those out with {option('ignore_columns')}."
        )
        raise DataError(f"{table.sheet.where} does not match the schema: it {' and '.join(faults)}.{cure}")


def close_roles(job: Job) -> None:
    """Whatever is no key, labels or batch is a feature, unless a schema or the groups leave it out."""
    for table in job.tables:
        others = table.known.other_columns if table.known else "infer"
        if not table.is_view or others == "ignore":
            table.decide(table.undecided(), "ignored", "not in the schema" if table.is_view else "in no view")
        _refuse_mismatch(table, [], table.undecided() if others == "refuse" else [])
        table.decide(table.undecided(), "feature", "")
    for name, patterns in job.options.groups.items():
        _find_group(job, name, patterns)
    for table in job.tables:
        features = [j for j, column in enumerate(table.columns) if column.is_in_view]
        if not table.views and features:
            table.views[table.sheet.name] = features
        if others_left := set(table.having("feature")).difference(*table.views.values()):
            words = listing(map(table.word, sorted(others_left)), 40)
            job.notes.append(f"{table.sheet.title}: left out {words}, as in no group.")
            for j in others_left:
                table.columns[j] = Column(table.columns[j].name, "ignored", reason="in no group")


def _find_group(job: Job, name: str, patterns: list[str]) -> None:
    found = {table: [_matching(table, pattern) for pattern in patterns] for table in job.tables}
    holders = [table for table, matches in found.items() if all(matches)]
    if len(holders) != 1:
        absent = [p for i, p in enumerate(patterns) if not any(matches[i] for matches in found.values())]
        known = dict.fromkeys(table.word(j) for table in job.tables for j in table.having("feature"))
        fault = "its columns must be in one table, and only one. Write them as TABLE:COLUMN"
        if absent:
            fault = f"no table has a feature {absent[0]!r}. The choices are {listing(known, 30)}"
        raise DataError(f"In {option('groups')}, for the view {name!r}: {fault}.")
    holders[0].views[name] = list(dict.fromkeys(j for matches in found[holders[0]] for j in matches))


def _matching(table: Table, pattern: str) -> list[int]:
    if named := [j for j in table.named(pattern) if table.columns[j].is_in_view]:
        return named
    pattern = folded(pattern.removeprefix(f"{table.sheet.name}:"))
    return [
        j for j, own in enumerate(table.columns) if own.is_in_view and fnmatchcase(folded(own.name), pattern)
    ]
