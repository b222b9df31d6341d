"""When two cells are the same code. Labels, batches, categories and outcomes all follow these two rules."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .spelling import FLOAT_LIMIT, as_number, is_plain_number, whole_number


def code(cell: str) -> str:
    """The cell's identity within a data set: its spelling, except that 3.0 and 3,0 are 3."""
    return cell[:-2] if cell.endswith((".0", ",0")) and re.fullmatch(r"-?\d+", cell[:-2]) else cell


def code_finder(known: Iterable[str]) -> Callable[[str], str | None]:
    """A function that finds a new cell among a model's codes: by its spelling, and failing that by its value.

    Another program may have written 0.10 as 0,10 or 0.1, and 01 as 1.
    """
    spelled = {code(own): own for own in known}
    valued = {value: own for own in sorted(spelled.values(), reverse=True) for value in _values(own)}
    return lambda cell: spelled.get(code(cell)) or next(filter(None, map(valued.get, _values(cell))), None)


def _values(cell: str) -> Iterator[float]:
    """The numbers that a cell can mean, with either decimal mark."""
    for mark in ".," if is_plain_number(cell) else "":
        number = as_number(cell, mark)
        if number is not None and abs(number) >= FLOAT_LIMIT:
            number = whole_number(cell)
        elif number and number % 1 and float(np.float32(number)) == number:
            number = float(str(np.float32(number)))  # float32 stores 0.1 as 0.10000000149011612
        if number is not None:
            yield number
