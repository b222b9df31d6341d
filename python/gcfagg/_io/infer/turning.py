"""Detecting and transposing tables that have a column for each sample, as gene tables often do."""

from __future__ import annotations

import re
from itertools import permutations, takewhile

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, listing, option
from ..._data.spelling import as_text, folded, holds_words, is_number
from ..formats.sheet import Sheet
from .table import Job


def turn_tables(job: Job) -> None:
    """Transpose the tables if `samples_in` is "columns", except those that already list the samples in rows.

    Labels, masks and clinical values have a row for each sample, however the other tables are laid out.
    """
    if job.options.samples_in != "columns":
        return
    sheets = [table.sheet for table in job.tables if len(table.sheet)]
    features = {
        column.name for table in job.options.schema.tables for column in table.columns if column.is_in_view
    }
    first_cells = {sheet: set(sheet.text(0)) for sheet in sheets}
    turned = []
    for sheet in sheets:
        headers = (set(other.header or []) for other in sheets if other is not sheet and other.width > 2)
        lists_samples = any(
            len(first_cells[sheet] & own) > max(len(own) / 2, len(own.intersection(sheet.header or [])))
            for own in headers
        )
        is_aside = job.options.is_side_file(sheet.path) or names.is_sample_sheet(sheet.name)
        is_known = 2 * len(first_cells[sheet] & features) > len(sheet)
        if is_known or not (lists_samples or is_aside or sheet.width <= 2 <= len(sheet)):
            turned.append(sheet)
    for sheet in turned:
        _turn(sheet, job.notes)


def _turn(sheet: Sheet, notes: list[str]) -> None:
    """Transpose the sheet. The first column becomes the header, and further gene annotations are dropped."""

    def describes_genes(j: int) -> bool:
        heading = sheet.heading(j)
        is_named = names.is_feature_heading(heading) or names.is_position_heading(heading)
        return is_named or names.is_id_column(heading) or holds_words(sheet.columns[j])

    n_names = len(list(takewhile(describes_genes, range(sheet.width - 1))))
    shapes = [re.sub(r"\d+", "0", heading) for heading in (sheet.header or [])[:3]]
    if not n_names and shapes and (not shapes[0] or shapes[0] != shapes[-1] == shapes[len(shapes) // 2]):
        n_names = 1  # numeric gene ids, under a heading unlike those of the samples
    if n_names > 1:
        left_out = listing(map(sheet.column_text, range(1, n_names)))
        notes.append(f"{sheet.title}: left out {left_out}, as not samples.")
    header = sheet.text(0).tolist() if n_names else None
    kinds = {cells.dtype.kind for cells in sheet.columns[n_names:]}
    values = np.array(sheet.columns[n_names:], object if kinds - set("iuf") else None)
    if values.dtype == object:
        values[pd.isna(values)] = ""
    columns = list(values.T)
    if sheet.header:
        columns.insert(0, np.array(sheet.header[n_names:], object))
        header = header and [sheet.header[0], *header]
    sheet.lines, sheet.columns, sheet.header = np.arange(n_names, sheet.width) + 1, columns, header
    sheet.is_turned, sheet.gaps, sheet.above, sheet.possible_header = True, [], None, None


def check_rows_are_samples(job: Job) -> None:
    """Refuse tables that seem to have a row for each gene, which would be joined by gene or not at all."""
    if job.options.samples_in or job.options.widths:
        return
    sheets = [table.sheet for table in job.tables if not job.options.views or job.is_chosen(table)]
    for sheet in sheets if len(job.tables) == 1 and job.tables[0].key else []:
        if sheet.width > 2 and names.is_feature_heading(sheet.heading(0)) and holds_words(sheet.columns[0]):
            raise DataError(
                f"{sheet.where} has a row for each {sheet.heading(0)}. If its columns are the samples, give "
                f"'columns' for {option('samples_in')}, and else 'rows'."
            )
    for sheet, other in permutations((sheet for sheet in sheets if sheet.header and sheet.width > 2), 2):
        shared = [
            name for name in set((sheet.header or [])[1:]) & set(other.header or []) if not is_number(name)
        ]
        if len(shared) <= max(2, sheet.width / 2):
            continue
        heading, rows = sheet.heading(0), set(sheet.text(0))
        is_unnamed = folded(heading) in ("", "name", "id") and holds_words(sheet.columns[0])
        has_other_rows = len(rows & set(other.text(0))) < min(len(sheet), len(other)) / 2
        narrower = (set(as_text(own.columns[0])) for own in sheets if own.width < sheet.width)
        if (
            names.is_feature_heading(heading)
            or (is_unnamed and has_other_rows and len(rows) > len(shared))
            or sum(map(names.is_sample_name, shared)) > len(shared) / 2
            or any(len(own.intersection(shared)) > len(shared) / 2 for own in narrower)
        ):
            raise DataError(
                f"{sheet.where} and {other.title} have the same columns ({listing(sorted(shared), 3)}). "
                f"If those are the samples, give 'columns' for {option('samples_in')}, and else 'rows'."
            )
