"""`gcfagg demo`."""

from argparse import Namespace
from itertools import product

from .._data import Views
from .._io import as_views
from ..datasets import load_digit_views, make_mask
from .fit import cluster

TITLE = "handwritten digits"


def run(options: Namespace) -> None:
    if options.resume and options.out is None:
        raise ValueError("--resume needs --out, the folder that holds the checkpoint")
    cluster(digits(options.missing_rate), TITLE, options)


def digits(missing_rate: float) -> Views:
    views, labels = load_digit_views()
    present = make_mask(len(labels), len(views), missing_rate, random_state=0)
    data = as_views(dict(zip(("pixels", "edges", "profiles"), views, strict=True)), present)
    return data._with(labels=labels, column_names=_column_names())


def _column_names() -> list[list[str]]:
    lines, cells = range(1, 9), range(1, 5)
    sides = {"row": ("left", "right"), "column": ("top", "bottom")}
    return [
        [f"ink at row {row} column {column}" for row, column in product(lines, lines)],
        [
            f"{angle}-degree edge in cell {row}/{column}"
            for row, column, angle in product(cells, cells, range(0, 360, 45))
        ],
        [
            f"{what} {line} {number}"
            for line, (first, last) in sides.items()
            for what in ("ink in", f"{first} margin of", f"{last} margin of")
            for number in lines
        ],
    ]
