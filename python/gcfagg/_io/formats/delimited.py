"""CSV and its relatives. pandas parses the rows, which must be of one width."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, option
from ..._data.spelling import SPELLED_DIGITS, could_be_lists, is_blank, is_number, is_text, proven_mark
from ..options import Options
from ..sizes import SizeLimit
from .headers import SAMPLE_ROWS, Row, read_top
from .sheet import Sheet
from .text import Text

_SEPARATORS = ("\t", ";", "|", ",")  # by preference, since the later ones also occur inside cells
_NO_SEPARATOR = "\x1f"  # for a single column
_SAMPLE_CELLS, _FEWEST_ROWS = 8000, 12
_MISSING = ["", "NA", "NaN", "nan", "NULL"]  # rarer spellings leave their column as text
_NOT_IN_AMOUNTS = re.compile(r"[^-+\d.,eE\n]")
_INTEGERS = re.compile(r"(-?(\d+(\.0)?|\d\.\d{18}e\+\d\d)(\n|$))+")  # also as pandas and numpy write floats
# Before 3.1, pandas' usual parser gets the last digits of long numbers wrong.
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


def read_delimited(sheet: Sheet, text: Text, options: Options, notes: list[str]) -> Sheet:
    top = list(islice((line for line in text.lines() if line.strip()), SAMPLE_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?\s*', top[0]) if top else None  # Excel's hint
    sheet.separator = declared[1] if declared else _separator(top, options.decimal)
    if sheet.separator == " ":
        text = Text(
            "".join(" ".join(line.removeprefix("# ").split()) + "\n" for line in text.lines()).encode()
        )
    try:
        head = _head(sheet, text, options)
        n_above, width = read_top(sheet, list(head.values()), options, notes)
        skipped, rows = [int(bool(declared)), *head][n_above], list(head.values())[n_above:]
        if not rows:
            sheet.columns = [np.empty(0)] * width
            return sheet.drop_blanks({j for j in range(width) if sheet.header and sheet.header[j]})
        samples = list(islice(zip_longest(*rows, [""] * width, fillvalue=""), width))
        parser = _Parser(sheet, samples, options, has_spaces=" " in "".join(top))
        if not (set(map(len, rows)) == {width} and _read_even(parser, text, skipped)):
            parser.read(_evened(sheet, text, skipped, width, options.limit))
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{sheet.where} has a quote that is never closed: {error}") from error
    sheet.read_again = partial(_as_written, parser.parse, sheet.lines)
    return sheet.drop_blanks(
        {j for j in range(width) if any(samples[j]) or (sheet.header and sheet.header[j])}
    )


def _records(text: Text, separator: str) -> Iterator[tuple[int, Row]]:
    """Each record, with the number of its last line."""
    reader = csv.reader(text.lines(), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _head(sheet: Sheet, text: Text, options: Options) -> dict[int, Row]:
    """The first non-empty rows, by line number."""
    head, n_cells = dict[int, Row](), 0
    for line, cells in _records(text, sheet.separator):
        if any(row := list(map(str.strip, cells))) and (head or not row[0].startswith("sep=")):
            head[line] = row
            n_cells += len(row)
        if n_cells > _SAMPLE_CELLS and len(head) >= _FEWEST_ROWS:
            break
    if not head:
        raise DataError(f"{sheet.where} is empty.")
    first, *rows = head.values()
    are_pairs = all(len(row) <= 2 and all(re.fullmatch(r"-?\d+", cell) for cell in row) for row in rows)
    if sheet.separator == "," and not options.decimal and len(first) == 1 and rows and are_pairs:
        raise DataError(
            f"{sheet.where} could be one column with decimal commas, or two columns. "
            f"Give ',' or '.' for {option('decimal')}."
        )
    return head


def _separator(sample: list[str], decimal: str | None) -> str:
    """Guess the separator: the one that splits the most lines into the same number of cells.

    One that is common inside cells, such as the comma, must do clearly better than a rarer one.
    """
    unquoted = [re.sub(r'"[^"]*"', "", line) if '"' in line else line for line in sample]
    is_decimal = decimal == "," and all(line.count(",") <= 1 for line in sample)
    best, best_lines, best_cuts = "", 0, 0
    for separator in _SEPARATORS:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        if not counts or 2 * counts.total() < len(sample) or (separator == "," and is_decimal):
            continue
        ((cuts, lines),) = counts.most_common(1)
        if lines > best_lines and (2 * best_lines < len(sample) or cuts > best_cuts):
            best, best_lines, best_cuts = separator, lines, cuts
    if best:
        return best
    words = sample[-1].split() if sample else []
    spaced = len(words) > 1 and not any(map(is_text, words[1:])) and (len(words) > 2 or is_number(words[0]))
    return " " if spaced else _NO_SEPARATOR


def _read_even(parser: _Parser, text: Text, skipped: int) -> bool:
    """Parse the text directly, and return whether each row was one line of the right width.

    pandas refuses long rows but silently pads short ones, so those are detected by counting the separators.
    """
    sheet, width = parser.sheet, parser.width
    top, n_rows = list(islice(text.lines(), skipped)), text.n_lines - skipped
    if width * n_rows > text.size + 1 or any(line.count('"') % 2 for line in top):
        return False
    try:
        parser.read(text.source, skipped)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return False
    sheet.lines = np.arange(skipped + 1, skipped + 1 + n_rows)
    if (sheet.width, len(sheet.columns[0])) != (width, n_rows):
        return False
    if not is_blank(sheet.columns[-1]).any():
        return True
    above = Text("".join(top).encode())
    return (
        text.count_unquoted(sheet.separator) - above.count_unquoted(sheet.separator) == (width - 1) * n_rows
    )


def _evened(sheet: Sheet, text: Text, skipped: int, width: int, limit: SizeLimit) -> bytes:
    """Rewrite the rows as CSV of one width, and set `sheet.lines`.

    Apart from remarks, rows may differ in length only by empty cells at the end.
    """
    writer, lines = csv.writer(even := io.StringIO(), delimiter=sheet.separator, lineterminator="\n"), []
    used = max((j for j, cell in enumerate(sheet.header or [], 1) if cell), default=0)
    first_of_length: dict[int, int] = {}
    for line, cells in _records(text, sheet.separator):
        if line <= skipped or (len(cells) < 2 and not "".join(cells).strip()):
            continue
        if len(cells) != width and "".join(cells).strip() and not _is_remark(cells, sheet.separator):
            first_of_length.setdefault(
                len(cells) if len(cells) < width or any(cells[width:]) else width, line
            )
        if used < width and any(cells[used:width]):
            used = max(j for j, cell in enumerate(cells[:width], 1) if cell)
        limit.add(8 * max(0, width - len(cells)), sheet.path)
        writer.writerow([*cells, *[""] * (width - len(cells))][:width])
        lines.append(line)
    for length, line in first_of_length.items():
        if not used <= length <= width:
            raise DataError(
                f"{sheet.where}, line {line} has {length} cell(s) where most lines have {used}. "
                "The file may be cut off, or hold a remark or an unquoted separator."
            )
    sheet.lines = np.array(lines)
    return even.getvalue().encode()


def _is_remark(cells: Row, separator: str) -> bool:
    is_phrase = separator == " " or re.search(r"[\s:*†]", cells[0].strip())
    return bool(is_phrase) and not any(is_number(cell.strip()) for cell in cells)


class _Parser:
    """Parses with pandas, converting only the columns whose first rows are plain numbers."""

    def __init__(
        self, sheet: Sheet, samples: list[tuple[str, ...]], options: Options, *, has_spaces: bool
    ) -> None:
        self.sheet, self.width = sheet, len(samples)
        self.texts, digits, amounts = list[int](), list[int](), {}
        for j, cells in enumerate(samples):
            distinct, heading = sorted(set(cells).difference(_MISSING)), sheet.heading(j)
            joined = "\n".join(distinct)
            may_be_names = "." not in joined and (j == 0 or heading in options.text_columns)
            is_list = "," in joined and could_be_lists(distinct, sheet.separator)
            is_text_like = _NOT_IN_AMOUNTS.search(joined) or SPELLED_DIGITS.search(f"\n{joined}")
            if not (may_be_names or is_list or is_text_like or names.is_id_column(heading)):
                amounts[j] = distinct
                if _INTEGERS.fullmatch(joined):
                    sheet.integers.add(j)
            else:
                (self.texts if any(map(is_text, distinct)) else digits).append(j)
        marked = (cell for cell in chain(*amounts.values()) if not cell.isdigit())
        sheet.decimal = options.decimal or next(filter(None, map(proven_mark, marked)), None)
        # Options by column slow pandas down, so they are given only where they are needed.
        has_missing = not set(_MISSING[1:]).isdisjoint(chain(*(samples[j] for j in amounts)))
        self.options = {
            "sep": sheet.separator,
            "header": None,
            "dtype": dict.fromkeys(digits, object) or None,
            "keep_default_na": False,
            "na_values": dict.fromkeys(amounts, _MISSING) if has_missing else [""],
            "decimal": sheet.decimal or "\1",  # without a proven mark, only whole numbers are converted
            "skip_blank_lines": False,
            "skipinitialspace": has_spaces,
            "compression": None,
            **_EXACT,
        }

    def read(self, source: Path | bytes, skipped: int = 0) -> None:
        self.parse = partial(_frame, source, skiprows=skipped, **self.options)
        frame = self.parse()
        are_text = (pd.api.types.infer_dtype(frame[j]) == "string" for j in self.texts if j in frame)
        if not all(are_text):  # pandas made numbers of a long run of ids that were all digits
            frame[self.texts] = self.parse(usecols=self.texts, dtype=object)
        self.sheet.columns = [_plain(cells) for _, cells in frame.items()]


def _frame(source: Path | bytes, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a column may hold numbers and text
        return pd.read_csv(io.BytesIO(source) if isinstance(source, bytes) else source.absolute(), **options)


def _as_written(parse: Callable[..., pd.DataFrame], lines: np.ndarray, places: list[int]) -> pd.DataFrame:
    return parse(usecols=places, dtype=object).set_axis(lines)


def _plain(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "iuf":
        return cells.to_numpy()
    if pd.api.types.infer_dtype(cells) == "string":
        return cells.str.strip().to_numpy(object, na_value="")
    return np.array([x.strip() if isinstance(x, str) else x if x == x else "" for x in cells], object)
