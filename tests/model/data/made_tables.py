"""Random tables whose right reading is known, and ways of saving them that must not change it."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np

STATISTICS = {
    "Gesamt": np.sum,
    "合計": np.sum,
    "Total": np.sum,
    "Moyenne": np.mean,
    "écart-type": lambda x, axis: np.std(x, axis, ddof=1),
    "Médiane": np.median,
    "Max.": np.max,
}
FORMATS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.2f}%".format,
    "{:+.8e}".format,
    lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
    lambda x: f"{x:,.2f} €".replace(",", "\u202f"),
    lambda x: f"CHF {x:,.2f}".replace(",", "'"),
]


@dataclass(frozen=True)
class Made:
    heading: str
    ids: list
    columns: list
    values: np.ndarray
    id_place: int = 0
    formats: tuple = ()
    above: tuple = ()
    units: bool = False
    footnote: str = ""
    separator: str = ","
    decimal_comma: bool = False

    def text(self):
        formats = self.formats or [FORMATS[0]] * len(self.columns)
        swap = str.maketrans(".,", ",.") if self.decimal_comma else {}
        rows = [[self.heading, *self.columns]]
        rows += [["", *["mg/l"] * len(self.columns)]] * self.units
        for sample, row in zip(self.ids, self.values, strict=True):
            rows.append([sample, *(write(x).translate(swap) for write, x in zip(formats, row, strict=True))])
        rows = [[*row[1 : self.id_place + 1], row[0], *row[self.id_place + 1 :]] for row in rows]
        rows = [[line] for line in self.above] + rows
        rows += [[self.footnote, *[""] * len(self.columns)]] * bool(self.footnote)
        csv.writer(text := io.StringIO(), delimiter=self.separator).writerows(rows)
        return text.getvalue()


def pair(rng):
    n = rng.choice([8, 30, 130])
    ids = [rng.choice(["s{}", "{:04}", "P-{}-a", "1{:03}"]).format] * n
    ids, heading = (
        [write(i + 1) for i, write in enumerate(ids)],
        str(rng.choice(["id", "Sample ID", "patient"])),
    )
    widths, scales = rng.integers(2, 7, 2), 10.0 ** rng.integers(1, 5, 2)
    return [
        Made(heading, ids, [f"{name}{j}" for j in range(d)], (scale * rng.normal(1, 1, (n, d))).round(2))
        for name, d, scale in zip("ab", widths, scales, strict=True)
    ]


def shuffle_rows(made, rng):
    order = rng.permutation(len(made.ids))
    return replace(made, ids=[made.ids[i] for i in order], values=made.values[order])


def shuffle_columns(made, rng):
    order = rng.permutation(len(made.columns))
    return replace(
        made, columns=[made.columns[j] for j in order], values=made.values[:, order], id_place=order[0]
    )


def add_summaries(made, rng):
    words = rng.choice(list(STATISTICS), rng.integers(1, 4), replace=False).tolist()
    rows = [STATISTICS[word](made.values, axis=0) for word in words]
    return replace(made, ids=made.ids + words, values=np.vstack([made.values, *rows]))


def format_numbers(made, rng):
    return replace(
        made, formats=tuple(FORMATS[i] for i in rng.integers(len(FORMATS), size=len(made.columns)))
    )


def change_locale(made, rng):
    return replace(made, separator=str(rng.choice(list(",;\t|"))), decimal_comma=rng.random() < 0.5)


def add_remarks(made, rng):
    above = ("Results of the spring trial", "")[: rng.integers(3)]
    footnote = str(rng.choice(["", "* measured twice", "Source: our laboratory"]))
    return replace(made, above=above, units=rng.random() < 0.5, footnote=footnote)


CHANGES = [shuffle_columns, add_summaries, shuffle_rows, format_numbers, change_locale, add_remarks]


def assert_same(data, tables):
    assert sorted(data.sample_ids) == sorted(tables[0].ids)
    rows = [data.sample_ids.tolist().index(sample) for sample in tables[0].ids]
    for view, names, made in zip(data.views, data.column_names, tables, strict=True):
        assert sorted(names) == made.columns
        np.testing.assert_array_equal(view[rows][:, np.argsort(names)], made.values)
