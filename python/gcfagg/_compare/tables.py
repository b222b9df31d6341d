"""Scores aggregated over seeds, as CSV, Markdown and LaTeX."""

from __future__ import annotations

import io
import re
import statistics
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from .._store.tables import write_table
from .results import Row

_SCORES = ("ACC", "NMI", "PUR", "ARI")
_KEY = ("data", "missing_rate", "method")
_HEADER = ["Data", "Missing rate", "Method", "Seeds", *_SCORES, "Seconds"]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
    **{character: "\\" + character for character in "&%$#_{}"},
}


def summarise(runs: Iterable[Row]) -> list[Row]:
    """The mean and sample standard deviation over seeds. With one seed, the deviation is None."""
    groups: dict[tuple, list[Row]] = {}
    for run in runs:
        groups.setdefault(tuple(run[name] for name in _KEY), []).append(run)
    lines = []
    for key, group in groups.items():
        line: Row = dict(zip(_KEY, key, strict=True), seeds=len(group))
        for name in (*_SCORES, "seconds"):
            values = [run[name] for run in group]
            line[f"{name}_mean"] = round(statistics.fmean(values), 4)
            line[f"{name}_std"] = round(statistics.stdev(values), 4) if len(values) > 1 else None
        lines.append(line)
    return lines


def as_csv(lines: list[Row]) -> str:
    write_table(text := io.StringIO(), pd.DataFrame(lines))
    return text.getvalue()


def as_markdown(lines: list[Row]) -> str:
    rows = _cells(lines, lambda text: re.sub(r"([\\`*_\[\]<>|&~$!#@:])", r"\\\1", text), " ± ", "**{}**")
    return "".join(f"| {' | '.join(row)} |\n" for row in (_HEADER, ["---"] * len(_HEADER), *rows))


def as_latex(lines: list[Row]) -> str:
    rows = _cells(lines, lambda text: text.translate(str.maketrans(_LATEX)), r" $\pm$ ", r"\textbf{{{}}}")
    body, previous = [], None
    for row in rows:
        body += [r"\hline"] * (row[:2] != previous) + [" & ".join(row) + r" \\"]
        previous = row[:2]
    start = [r"\begin{tabular}{lrlrrrrrr}", r"\hline", " & ".join(_HEADER) + r" \\"]
    return "\n".join([*start, *body, r"\hline", r"\end{tabular}", ""])


def _cells(lines: list[Row], escape: Callable[[str], str], plus_minus: str, bold: str) -> Iterator[list[str]]:
    """Format each row's cells. The best mean score for each data set and missing rate is bold."""

    def cell(line: Row, name: str, digits: int) -> str:
        values = line[f"{name}_mean"], line[f"{name}_std"]
        return plus_minus.join(f"{value:.{digits}f}" for value in values if value is not None)

    for line in lines:
        rivals = [other for other in lines if all(other[name] == line[name] for name in _KEY[:2])]
        row = [escape(" ".join(line["data"].split())), f"{line['missing_rate']:g}", escape(line["method"])]
        row.append(str(line["seeds"]))
        for name in _SCORES:
            is_best = line[f"{name}_mean"] == max(other[f"{name}_mean"] for other in rivals)
            row.append((bold if is_best and len(rivals) > 1 else "{}").format(cell(line, name, 3)))
        yield [*row, cell(line, "seconds", 2)]


FORMATS = {"comparison.csv": as_csv, "comparison.md": as_markdown, "comparison.tex": as_latex}
