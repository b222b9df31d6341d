"""Where the table is in a text: its separator, title lines and width."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np

from ..._data import names
from ..._data.errors import DataError, option
from ..._data.spelling import is_number, is_text
from ..sizes import SizeLimit
from .table import Table

_SEPARATORS = ("\t", ";", "|", ",")  # the later ones also occur inside cells
_NO_SEPARATOR = "\x1f"  # for a single column
SAMPLE_LINES = 40
_TOP_LINES = 16  # titles and an odd header among these do not slow the reading of the rest


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in cells]


def join(cells: Iterable[str], separator: str) -> str:
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"


def is_remark(cell: str) -> bool:
    """Written as a footnote is, and as ids seldom are."""
    return bool(re.match(r"[*†‡§#(¹²³]|.*(:|\S+ \S+ \S+)", cell))


def find_rows(table: Table, text: bytes, decimal: str | None, limit: SizeLimit, notes: list[str]) -> bytes:
    """The table's rows, all of one width, as pandas would pad or cut the others in silence. Sets `lines`."""
    stream = io.BytesIO(text)
    lines = [line.decode() for line in islice(stream, 2 * SAMPLE_LINES)] or [""]
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):  # Excel's hint
        table.separator, lines[0] = declared[1], "\n"
    separator = table.separator = table.separator or _separator(lines, decimal)
    if not (n_plain := _count_plain_lines(text, stream.tell(), separator)):
        lines += map(bytes.decode, stream)
    if separator == " ":
        lines = [" ".join(line.strip().removeprefix("# ").split()) + "\n" for line in lines]
    rows = _records(table, lines)
    if not rows:
        raise DataError(f"{table.where} is empty.")
    head = list(split(islice(rows.values(), SAMPLE_LINES), separator))
    whole_pairs = all(len(row) <= 2 and all(re.fullmatch(r"-?\d+", c) for c in row) for row in head[1:])
    if separator == "," and not decimal and len(head[0]) == 1 < len(head) and whole_pairs:
        raise DataError(
            f"{table.path} could be one column with decimal commas, or two columns. "
            f"Give ',' or '.' for {option('decimal')}."
        )
    width = _usual_width(head)
    if count := len(list(takewhile(lambda i: _is_title(head[i:], width), range(len(head) - 1)))):
        title = " ".join(head[0]).strip()[:40]
        notes.append(f"{table.title}: skipped {count} title line(s), starting with {title!r}.")
        rows = dict(islice(rows.items(), count, None))
        table.gaps = [gap for gap in table.gaps if gap > next(iter(rows))]
        width = _usual_width(list(split(islice(rows.values(), SAMPLE_LINES), separator)))
    for line in list(rows)[:-SAMPLE_LINES:-1] if not n_plain and width > 1 else []:
        cells = next(split([rows[line]], separator))
        is_words = is_text(cells[0]) and (" " in cells[0] or is_remark(cells[0]) or separator == " ")
        if len(cells) == width or not is_words or len(rows) < 3 or any(map(is_number, cells)):
            break
        notes.append(f"{table.title}: left out line {line} ({cells[0][:30]!r}), as a footnote.")
        del rows[line]
    limit.add(8 * max(0, width * len(rows) - len(text)), table.path)  # short rows will be padded
    _make_rectangular(table, rows, width)
    table.lines = np.concatenate([list(rows), len(lines) + 1 + np.arange(n_plain)])
    top, end = "".join(rows.values()).encode(), stream.tell()
    return text if top == text[:end] else top + memoryview(text)[end:]


def _count_plain_lines(text: bytes, start: int, separator: str) -> int:
    """The lines from `start`, if each is a row like those before it and so needs no closer look; else 0."""
    if start == len(text) or separator == " " or not separator.isascii():
        return 0
    marks = text.translate(None, bytes(set(range(256)) - set(f'{separator}"\n'.encode())))
    marks = marks.replace(b'""', b"") if b'"' in marks else marks
    *top, rest = marks.split(b"\n", _TOP_LINES)
    row = rest[: rest.index(b"\n") + 1]
    n = len(rest) // len(row)
    blank = re.compile(rf'\n[{re.escape(separator)} \t"]*\n'.encode())
    if rest != row * n or b'"' in row or any(line.count(b'"') % 2 for line in top):
        return 0
    return 0 if blank.search(text, start - 1) else _TOP_LINES + n - 2 * SAMPLE_LINES


def _records(table: Table, lines: list[str]) -> dict[int, str]:
    """The lines that hold something. One with a separator or a line break in quotes is written anew."""
    rows, numbered, separator = {}, enumerate(lines, 1), table.separator
    blank = f'{separator} \t\n"\xa0'
    for number, line in numbered:
        if '"' in line and (not len(parts := line.split('"')) % 2 or separator in "".join(parts[1::2])):
            cells = next(split(chain([line], (later for _, later in numbered)), separator))
            line = join(cells, separator)
        if line.lstrip(blank):
            rows[number] = line
        elif separator in line or line.strip():
            table.gaps.append(number)
    return rows


def _separator(lines: list[str], decimal: str | None) -> str:
    """The one that splits the most lines alike; none for a single column."""
    sample = list(islice((line for line in lines if line.strip()), SAMPLE_LINES))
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
    return " " if spaced else _NO_SEPARATOR


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _is_title(rows: list[list[str]], width: int) -> bool:
    """Whether the first of these rows stands above the table."""
    row = rows[0]
    words, *later = ([cell for cell in cells if cell] for cells in rows)
    if not words or not is_text(words[0]):
        return False
    if width == 1:  # above a header that shows itself
        later = [cells or [""] for cells in later]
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
    if (
        is_remark(words[0])
        and len(words) <= 2 < width
        and any(len(c) > 2 and all(map(is_text, c)) for c in later[:8])
    ):
        return True
    fuller = next((cells for cells in later if len(words) < len(cells) <= width), None)
    if fuller is None:
        return False
    above_header = all(map(is_text, fuller)) or names.is_id_column(fuller[0])
    return above_header or (len(words) == 1 and (" " in words[0] or not is_text(fuller[0])))


def _make_rectangular(table: Table, rows: dict[int, str], width: int) -> None:
    """Rows may differ only in the empty cells that follow the last column."""
    separator, first, used = table.separator, next(iter(rows)), 0
    for line in [n for n, row in rows.items() if row.count(separator) != width - 1 or row.endswith('"\n')]:
        cells = next(split([rows[line]], separator))
        if len(cells) < width and not used:
            every = split(rows.values(), separator)
            used = min(width, max(max((j for j, c in enumerate(row, 1) if c), default=0) for row in every))
        if line == first and len(cells) == used - 1 and all(map(is_text, cells)):
            cells.insert(0, "")  # R gives the row names no header
        if len(cells) < used or any(cells[width:]):
            raise DataError(
                f"{table.path}, line {line} has {len(cells)} cell(s) where most lines have {used or width}. "
                "The file may be cut off, or hold a remark or an unquoted separator."
            )
        rows[line] = join([*cells, *[""] * width][:width], separator)
