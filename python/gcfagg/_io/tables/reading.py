"""Splitting a text file into cells: its separator, title lines and width."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from ..._data import names
from ..._data.errors import DataError, option
from ..options import Options
from .header import find_header
from .table import JOINER, Table, is_number, is_text, split

_SEPARATORS = ("\t", ";", "|", ",")  # the later ones also occur inside cells
_NO_SEPARATOR = "\x1f"  # csv needs one, and before Python 3.11 it cannot be NUL
_SAMPLE_LINES = 40
_SUMMARY_ROW = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def read_table(path: Path, name: str, options: Options, notes: list[str]) -> Table:
    lines = _lines(path, options.encoding)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None  # Excel's hint
    if declared:
        lines[0] = "\n"
    separator = declared[1] if declared else _separator(lines, options.decimal)
    table = Table(path, name, separator, 0, {})
    try:
        for line, cells in _parse(lines, separator):
            if any(cells):
                table.rows[line] = JOINER.join(cells)
            elif len(cells) > 1 or lines[line - 1].strip():
                table.gaps.append(line)
    except csv.Error as error:
        raise DataError(
            f"{path} has a quote that is never closed, after line {max(table.rows, default=0)}."
        ) from error
    if not table.rows:
        raise DataError(f"{path} is empty.")
    _check_not_one_column_of_decimals(table, options)
    _drop_titles(table, notes)
    _make_rectangular(table)
    per_sample_list = table.width <= 2 or options.is_side_file(path) or names.is_sample_sheet(path.stem)
    if options.samples_in == "columns" and (len(table.rows) == 1 or not per_sample_list):
        columns = zip(*map(split, table.rows.values()), strict=True)
        table.width, table.gaps, table.transposed = len(table.rows), [], True
        table.rows = {number: JOINER.join(cells) for number, cells in enumerate(columns, 1)}
    find_header(table, options)
    if not table.rows:
        raise DataError(f"{path} is empty: it has a header and no rows.")
    last = next(reversed(table.rows))
    if table.width > 1 and _SUMMARY_ROW.fullmatch(word := split(table.rows[last])[0]):
        raise DataError(f"{table.place(last, 0)}: the last row, '{word}', is not a sample. Remove it.")
    return table


def _lines(path: Path, encoding: str) -> list[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = list(file)
    except LookupError:
        raise DataError(f"{option('encoding')} names '{encoding}', which is not a known encoding.") from None
    except UnicodeError:
        lines = [JOINER]
    if any(JOINER in line for line in lines):
        raise DataError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, such as cp1252 "
            f"or utf-16, with {option('encoding')}."
        )
    return [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []


def _parse(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = (line.strip().removeprefix("# ") for line in lines)
    reader = csv.reader(lines, delimiter=separator or _NO_SEPARATOR, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _separator(lines: list[str], decimal: str | None) -> str:
    """The one that splits the most lines alike; none for a single column."""
    sample = list(islice((line for line in lines if line.strip()), _SAMPLE_LINES))
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in sample]
    scores: dict[str, int] = {}
    for separator in _SEPARATORS:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        if counts and 2 * counts.total() >= len(sample) > 2 * max(scores.values(), default=0):
            scores[separator] = max(counts.values())
    if decimal == "," and all(line.count(",") <= 1 for line in sample):
        scores.pop(",", None)
    if scores:
        return max(scores, key=scores.__getitem__)
    words = sample[-1].split() if sample else []
    spaced = len(words) > 1 and not any(map(is_text, words[1:])) and (len(words) > 2 or is_number(words[0]))
    return " " if spaced else ""


def _check_not_one_column_of_decimals(table: Table, options: Options) -> None:
    first, *body = map(split, islice(table.rows.values(), _SAMPLE_LINES))
    whole_pairs = all(len(row) <= 2 and all(re.fullmatch(r"-?\d+", cell) for cell in row) for row in body)
    if table.separator == "," and not options.decimal and len(first) == 1 and body and whole_pairs:
        raise DataError(
            f"{table.path} could be one column with decimal commas, or two columns. "
            f"Give ',' or '.' for {option('decimal')}."
        )


def _usual_width(table: Table) -> int:
    widths = Counter(row.count(JOINER) + 1 for row in islice(table.rows.values(), _SAMPLE_LINES))
    return max(widths, key=lambda width: (widths[width], width))


def _drop_titles(table: Table, notes: list[str]) -> None:
    rows = [split(row) for row in islice(table.rows.values(), _SAMPLE_LINES)]
    width = _usual_width(table)

    count = len(list(takewhile(lambda i: _is_title(rows[i:], width), range(len(rows) - 1))))
    for line in list(islice(table.rows, count)):
        del table.rows[line]
    if count:
        title = " ".join(rows[0]).strip()[:40]
        notes.append(f"{table.path.name}: skipped {count} title line(s), starting with {title!r}.")
        table.gaps = [gap for gap in table.gaps if gap > next(iter(table.rows))]


def _is_title(rows: list[list[str]], width: int) -> bool:
    """Whether the first of these rows stands above the table."""
    row = rows[0]
    words, *later = ([cell for cell in cells if cell] for cells in rows)
    if not is_text(words[0]):
        return False
    if width == 1:  # above a header that shows itself
        below = later[0][0]
        above_classes = (
            " " in words[0] and words not in later and later.count(later[0]) == 1 < later.count(later[-1])
        )
        return is_text(below) and (not is_text(later[-1][0]) or names.is_label_column(below) or above_classes)
    if len(row) == 1 or len(row) < width - 1 or (words[0].startswith("# ") and len(row) != width):
        return True
    if len(words) == width - 1 and (len(row) < width or not row[0]):
        # A header that leaves the ids unnamed, unless a header or measurements follow where the ids belong.
        above_header = all(map(is_text, later[0])) and not all(map(is_text, later[-1]))
        return above_header or (bool(row[0]) and is_number(later[0][0]) and not later[0][0].isdigit())
    # Padded to the table's width, a title resembles a sample with empty cells.
    fuller = next((cells for cells in later if len(cells) > len(words)), None)
    if fuller is None:
        return False
    above_header = all(map(is_text, fuller)) or names.is_id_column(fuller[0])
    return above_header or (len(words) == 1 and (" " in words[0] or not is_text(fuller[0])))


def _make_rectangular(table: Table) -> None:
    """Refuse ragged rows, and drop the columns that hold nothing, not even a name."""
    used = max(row.rstrip(JOINER).count(JOINER) + 1 for row in table.rows.values())
    table.width = min(_usual_width(table), used)
    first = next(iter(table.rows))
    filled: set[int] = set()
    for line, row in table.rows.items():
        cells = split(row)
        if line == first and len(cells) == table.width - 1 and all(map(is_text, cells)):
            cells.insert(0, "")  # R gives the row names no header
        if len(cells) < table.width or any(cells[table.width :]):
            raise DataError(
                f"{table.path}, line {line} has {len(cells)} cell(s) where most lines have {table.width}. "
                "The file may be cut off, or hold a remark or an unquoted separator."
            )
        table.rows[line] = JOINER.join(cells[: table.width])
        if len(filled) < table.width:
            filled.update(j for j, cell in enumerate(cells) if cell)
    if len(filled) < table.width:
        kept, table.width = sorted(filled), len(filled)
        for line, row in table.rows.items():
            table.rows[line] = JOINER.join(map(split(row).__getitem__, kept))
