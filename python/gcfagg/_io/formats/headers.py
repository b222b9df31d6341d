"""Detecting title lines and the header row, in text files and workbooks alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, takewhile

from ..._data import names
from ..._data.schema import TableSchema
from ..._data.spelling import is_number, is_plain_number, is_text, unit
from ..options import Options
from .sheet import Sheet

SAMPLE_ROWS = 40
_LONG_RUN = 6  # no sample counts 0, 1, 2, ... this far by chance

Row = list[str]


def usual_width(rows: Iterable[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def read_top(sheet: Sheet, rows: list[Row], options: Options, notes: list[str]) -> tuple[int, int]:
    """Set the sheet's header from its first non-empty rows.

    Returns the number of title and header rows, and the table's width.
    """
    tables = options.schema.tables
    headers = (
        i for i, row in enumerate(rows[:SAMPLE_ROWS]) if any(_is_header_of(own, row) for own in tables)
    )
    start = next(headers, None)
    is_headed = True if start is not None and options.header is None else options.header
    if start is None:
        top, width = rows[:SAMPLE_ROWS], usual_width(rows[:SAMPLE_ROWS])
        start = len(list(takewhile(lambda i: _is_title(top[i:], width), range(len(top) - 1))))
    if start:
        notes.append(
            f"{sheet.title}: skipped {start} title line(s), starting with {' '.join(rows[0]).strip()[:40]!r}."
        )
    width = usual_width(rows[start : start + SAMPLE_ROWS])
    first, *body = ([*row, *[""] * width][:width] for row in rows[start:])
    if (
        body
        and len(rows[start]) == width - 1
        and all(map(is_text, rows[start]))
        and any(row[-1] for row in body)
    ):
        first = ["", *first[:-1]]  # R gives the row names no heading
    if is_headed is None:
        used = [j for j, cells in enumerate(zip(first, *body[:SAMPLE_ROWS], strict=True)) if any(cells)]
        is_headed = _is_header([first[j] for j in used], [[row[j] for j in used] for row in body])
    if is_headed:
        sheet.header = [first[0].removeprefix("# "), *first[1:]]  # as numpy.savetxt writes it
        sheet.above = [*rows[start - 1], *[""] * width][:width] if start else None
    sheet.possible_header = first if is_headed is None else None
    return start + bool(is_headed), width


def _is_header_of(table: TableSchema, row: Row) -> bool:
    """Whether the row lists the headings of a schema's table.

    Numeric headings could be a sample's values by chance, so they count only if the row has no extra cells.
    """
    headings = {column.name for column in table.columns if column.is_in_view}
    is_complete = bool(headings) and headings.issubset(row)
    return is_complete and (any(map(is_text, headings)) or len(row) == len(table.columns) > 1)


def _is_title(rows: list[Row], width: int) -> bool:
    """Whether the first of these rows is a title above the table."""
    row = rows[0]
    words, *later = ([cell for cell in cells if cell] for cells in rows)
    if not is_text(words[0]):
        return False
    if width == 1:  # in a single column, a title needs a recognisable header below it
        below = later[0][0]
        above_classes = (
            " " in words[0] and words not in later and later.count(later[0]) == 1 < later.count(later[-1])
        )
        return is_text(below) and (not is_text(later[-1][0]) or names.is_label_column(below) or above_classes)
    if len(row) == 1 or len(row) < width - 1 or (words[0].startswith("# ") and len(row) != width):
        return True
    if len(words) == width - 1 and (len(row) < width or not row[0]):
        # A header with no heading for the ids, unless the next row is a header or starts with a measurement.
        above_header = all(map(is_text, later[0])) and not all(map(is_text, later[-1]))
        return above_header or (bool(row[0]) and is_number(later[0][0]) and not later[0][0].isdigit())
    # Padded to the table's width, a title resembles a sample with empty cells.
    fuller = next((cells for cells in later if len(words) < len(cells) <= width), None)
    if fuller is None:
        return False
    above_header = all(map(is_text, fuller)) or names.is_id_column(fuller[0])
    return above_header or (len(words) == 1 and (" " in words[0] or not is_text(fuller[0])))


def _is_header(first: Row, body: list[Row]) -> bool | None:
    """Whether the first row is a header, or None if only the other files' row counts can tell."""
    if not body:
        is_words = all(is_text(cell) for cell in first if cell)
        return is_words and (len(first) > 1 or names.is_label_column(first[0]))
    columns = list(zip(*body, strict=True))
    for cell, below in zip(first, columns, strict=True):
        if (names.is_id_column(cell) or names.is_label_column(cell)) and cell not in below:
            return True
    numeric = [j for j, cells in enumerate(columns) if _is_mostly_numbers(cells[:SAMPLE_ROWS])]
    if not numeric:
        return not any(first[j] in cells for j, cells in enumerate(columns) if len(set(cells)) < len(cells))
    # A cell such as 25% counts as a heading if the numbers below it have no unit.
    worded = sum(
        is_text(first[j]) or bool(unit(first[j]) and not any(map(unit, columns[j]))) for j in numeric
    )
    measured = any(is_plain_number(cell) and not cell.isdigit() for cell in first)
    if worded and 2 * worded >= len(numeric) + measured:
        return True
    return _is_header_of_numbers(first, body[:SAMPLE_ROWS], [j for j in numeric if is_number(first[j])])


def _is_header_of_numbers(first: Row, body: list[Row], places: list[int]) -> bool | None:
    """Whether a row of numbers is a header: it counts the columns, or rises as years and wavelengths do."""
    cells = [first[j] for j in places]
    counted = enumerate(cells, 1 if cells[:1] == ["1"] else 0)
    run = len(list(takewhile(lambda item: item[1] == str(item[0]), counted)))
    if run and run >= len(cells) - 1 and (run > 1 or len(cells) == 1):  # a label may follow the count
        has_fractions = any(all(not row[j].lstrip("-").isdigit() for row in body) for j in places[:run])
        return True if run >= _LONG_RUN or (run > 1 and has_fractions) or not first[0] else None
    if len(cells) >= _LONG_RUN and _rises(cells) and not any(_rises(row[j] for j in places) for row in body):
        return True if not first[0] else None if len(body) > 2 else False
    return False


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    if all(map(is_plain_number, islice(cells, len(cells) // 2 + 1))):
        return True
    return sum(map(is_number, cells)) > sum(map(is_text, cells))


def _rises(cells: Iterable[str]) -> bool:
    try:
        return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells))
    except ValueError:
        return False
