"""Rules that name the columns, apply the options to them, and group the features into views."""

from __future__ import annotations

from collections import Counter
from fnmatch import fnmatchcase
from itertools import product

from ..._data.errors import DataError, listing, option
from ..._data.schema import Column
from ..._data.spelling import folded, is_text
from ..options import NONE
from .table import KEPT, Job, Table


def name_columns(job: Job) -> None:
    for table in job.tables:
        if table.sheet.header and not job.options.inherited:
            table.sheet.header = _distinct(table.sheet.header, table.sheet.above or [""] * table.sheet.width)
        table.columns = Table.of(table.sheet).columns


def _distinct(header: list[str], above: list[str]) -> list[str]:
    """Make repeated headings unique, with the heading above them, as under merged cells, or with a number."""
    repeated = {name for name, count in Counter(header).items() if count > 1 and name}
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
    for role in ("labels", "batch", "describe"):
        path = options.side_files[role][0] if role in options.side_files else None
        for wanted, table in product(
            options.wanted_in_side_file(role) if path else options.wanted(role), job.tables
        ):
            if path in (None, table.sheet.path):
                table.decide(table.named(wanted), role, f"named in {role}")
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
        for table in job.tables:
            table.decide(table.named(wanted), "feature", KEPT)
    for table in job.tables:
        for wanted in (name for group in options.groups.values() for name in group):
            table.decide(table.named(wanted), "feature", "named in groups")


def _decide_everywhere(job: Job, wanted: str, name: str, role: str) -> None:
    if job.tables and name not in job.options.remembered:
        require_column(job.tables, wanted, name)
    for table in job.tables:
        if role != "key" or not table.having("key"):
            places = table.named(wanted)
            table.decide(places[:1] if role == "key" else places, role, f"named in {name}")


def require_column(tables: list[Table], wanted: str, option_name: str) -> None:
    if not any(table.named(wanted) for table in tables):
        known = dict.fromkeys(heading for table in tables for heading in table.sheet.header or [])
        raise DataError(
            f"{option(option_name)} names '{wanted}', but no table has that column. "
            f"The choices are {listing(['first', 'last', *known])}."
        )


def close_roles(job: Job) -> None:
    """Make the undecided columns features, and form the views. A feature in none of `groups` is ignored."""
    for table in job.tables:
        table.decide(table.undecided(), "feature", "")
    for name, patterns in job.options.groups.items():
        _find_group(job, name, patterns)
    for table in job.tables:
        features = [j for j in table.order() if table.columns[j].is_in_view]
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
