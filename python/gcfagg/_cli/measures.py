"""Formats the clusters' outcome statistics for the console and the report."""

import math
from typing import Any

import pandas as pd

from .._data.encoding import FLAGS
from .._data.figures import number_text, share_text
from .._report import Estimate, Measure


def measures(profile: pd.DataFrame | None, most_values: int) -> tuple[list[Measure], int]:
    """Return each outcome's mean or the rates of its commonest values, and the number of values omitted."""
    if profile is None:
        return [], 0
    found, n_more = [], 0
    for column, rows in profile.groupby("column", sort=False):
        rates = rows.groupby("value").overall.first().sort_values(ascending=False, kind="stable")
        values = list(rates.index)
        if len(values) == 2:  # binary: show only the rate of "yes", or else of the rarer value
            values = [value for value in values if FLAGS.get(value.casefold())][:1] or values[1:]
        n_more += len(values[most_values:])
        found += [_measure(column, value, rows[rows.value == value]) for value in values[:most_values]]
    return found, n_more


def _measure(column: str, value: str, rows: pd.DataFrame) -> Measure:
    gap = rows["mean"].max() - rows["mean"].min()

    def text(figure: float) -> str:
        return share_text(figure) if value else number_text(figure, gap)

    def estimate(row: Any) -> Estimate:
        return Estimate(
            mean=row["mean"],
            low=row["low"],
            high=row["high"],
            count=row["count"],
            mean_text=text(row["mean"]),
            interval_text="" if math.isnan(row["low"]) else f"{text(row['low'])} to {text(row['high'])}",
            lift_text="" if math.isnan(row["lift"]) else f"{row['lift']:,.2f}",
        )

    return Measure(
        name=f"{column} = {value}" if value else f"Mean {column}",
        overall=rows.overall.iloc[0],
        overall_text=text(rows.overall.iloc[0]),
        estimates=list(map(estimate, rows.to_dict("records"))),
    )
