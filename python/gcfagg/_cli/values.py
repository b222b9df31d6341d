"""Reading the values of options. argparse puts the option's name before each complaint."""

import json
import math
import re
from argparse import ArgumentTypeError
from typing import Any


def cluster_counts(text: str) -> int | list[int] | str:
    """One count, or the candidates in a list such as 3,5,8 or a range such as 2-12, ends included."""
    if text.strip().lower() == "auto":
        return "auto"
    counts: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,6})\s*(?:(?:-|:|\.\.)\s*(\d{1,6})\s*)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ArgumentTypeError(f"{text!r} is not auto, a number (10), a range (2-12) or a list (3,5,8)")
        counts.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if min(counts) < 2:
        raise ArgumentTypeError("there must be at least 2 clusters")
    return sorted(counts) if len(counts) > 1 else counts.pop()


def batch_size(text: str) -> int | None:
    if text.lower() == "all":
        return None
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a number of samples nor 'all'")
    return int(text)


def setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    try:
        return name.replace("-", "_"), json.loads(value)
    except json.JSONDecodeError:
        return name.replace("-", "_"), value


def scaling(text: str) -> str | list[str]:
    names = [part.strip() for part in text.lower().split(",")]
    return names if len(names) > 1 else names[0]


def view_weights(text: str) -> str | list[float]:
    return text.lower() if text.isalpha() else [non_negative(part) for part in text.split(",")]


def non_negative(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return number


def size(text: str) -> int:
    from .._io import parse_size

    try:
        return parse_size(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a size such as 500M or 2G") from None
