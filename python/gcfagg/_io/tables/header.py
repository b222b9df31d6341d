"""Which rows of a table are samples: not its header, and perhaps not its empty rows."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile

import numpy as np

from ..._data import names
from ..._data.errors import DataError, option
from ..._data.spelling import is_number, is_plain_number, is_text, unit
from .table import Table

_SAMPLE_ROWS = 40
_LONG_RUN = 6  # no sample counts 0, 1, 2, ... this far by chance


def has_header(rows: Iterator[list[str]]) -> bool | None:
    """None where only the other files can tell."""
    first = next(rows)
    body = list(islice(rows, _SAMPLE_ROWS - 1 if len(first) < 500 else 5))
    if not body:
        return all(is_text(cell) for cell in first if cell) and (
            len(first) > 1 or names.is_label_column(first[0])
        )
    columns = list(zip(*body, strict=True))
    numeric = [j for j, cells in enumerate(columns) if _is_mostly_numbers(cells)]
    if any(
        (names.is_id_column(cell) or names.is_label_column(cell)) and cell not in columns[j]
        for j, cell in enumerate(first)
    ):
        return True
    if not numeric:
        classes = [j for j, cells in enumerate(columns) if len(set(cells)) < len(cells)]
        return not classes or all(row[j] != first[j] for row in chain(body, rows) for j in classes)
    worded = sum(is_text(first[j]) or _is_percentile(first[j], columns[j]) for j in numeric)
    measured = any(is_plain_number(cell) and not cell.isdigit() for cell in first)
    if worded and 2 * worded >= len(numeric) + measured:
        return True
    numbered = [j for j in numeric if is_number(first[j])]
    cells = [first[j] for j in numbered]
    start = 1 if cells[:1] == ["1"] else 0
    run = len(list(takewhile(lambda item: item[1] == str(item[0]), enumerate(cells, start))))
    if run and run >= len(cells) - 1 and (run > 1 or len(cells) == 1):  # a label may follow the count
        fractions = [j for j in numbered[:run] if all(not cell.lstrip("-").isdigit() for cell in columns[j])]
        return True if run >= _LONG_RUN or (run > 1 and fractions) or not first[0] else None
    # Years or wavelengths
    if (
        len(cells) >= _LONG_RUN
        and _rises(cells)
        and not any(_rises([row[j] for j in numbered]) for row in body)
    ):
        return True if not first[0] else None if len(body) > 2 else False
    return False


def _is_mostly_numbers(cells: tuple[str, ...]) -> bool:
    if all(map(is_plain_number, cells[: len(cells) // 2 + 1])):
        return True
    return sum(map(is_number, cells)) > sum(map(is_text, cells))


def _is_percentile(cell: str, column: tuple[str, ...]) -> bool:
    """A heading such as 25%, above numbers of another kind."""
    return bool(unit(cell)) and not any(map(unit, column))


def _rises(cells: list[str]) -> bool:
    try:
        return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells))
    except ValueError:
        return False


def settle_rows(tables: list[Table], known_counts: set[int]) -> None:
    """Decide each doubtful first row by the number of samples that the other files have."""
    sure = [table for table in tables if not table.possible_header]
    counts = known_counts | {len(table) + gaps for table in sure for gaps in (0, len(table.gaps))}
    for table in tables:
        if not table.possible_header or len(table) in counts:
            continue
        if len(table) - 1 in counts:
            table.take_header(table.possible_header, table.lines[0])
            table.keep_lines(table.lines[1:])
        elif table.width > 1:
            raise DataError(
                f"{table.where}, line {table.lines[0]} ({' '.join(table.possible_header[:8])}) could be a "
                f"header of numbers or a sample. Give 'yes' or 'no' for {option('header')}."
            )


def restore_gaps(tables: list[Table], known_counts: set[int], notes: list[str]) -> None:
    """Keep rows of bare separators, which is how pandas writes a missing view, if the row counts call for it.

    Dropping them there would pair the rows of different samples. The tables given have no ids.
    """
    if not any(table.gaps for table in tables):
        return
    lines = {table: np.union1d(table.lines, np.array(table.gaps, int)) for table in tables}
    with_gaps = {len(own) for own in lines.values()}
    without = {len(table) for table in tables}
    n = max(np.sum(own <= table.lines[-1]) for table, own in lines.items())  # up to the last row of values
    if len(with_gaps) == 1 and with_gaps <= known_counts:
        n = min(with_gaps)
    if n > min(with_gaps):
        return
    if len(without) == 1 and (not known_counts or without <= known_counts) and len(with_gaps) > 1:
        return
    for table, own in lines.items():
        if restored := n - len(table):
            table.keep_lines(own[:n])
            notes.append(f"{table.title}: {restored} row(s) of empty cells are samples that lack this view.")
