"""Checks of the values that users give, with messages that name the option."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def whole_number(name: str, value: Any, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= float(value) < below or (positive and value == 0):
        upper = f" and below {below:g}" if below < math.inf else ""
        lower = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {lower}{upper}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value
