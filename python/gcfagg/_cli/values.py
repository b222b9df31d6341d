"""Parsers for option values. argparse prefixes each error message with the option's name."""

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


def cluster_count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 2:
        raise ArgumentTypeError(f"{text!r} is not a number of clusters, from 2 up")
    return int(text)


def _cluster(text: str) -> int | str:
    """Parse a cluster given by number or by name."""
    return int(text) if text.strip().isdecimal() else text.strip()


def merged_clusters(text: str) -> list[int | str]:
    clusters = list(dict.fromkeys(map(_cluster, text.split(","))))
    if len(clusters) < 2 or "" in clusters:
        raise ArgumentTypeError(f"{text!r} is not a list of different clusters, such as 1,2")
    return clusters


def split_cluster(text: str) -> tuple[int | str, int]:
    match = re.fullmatch(r"([^,]+?)(?::(\d+))?", text)
    if not match or int(match[2] or 2) < 2:
        raise ArgumentTypeError(f"{text!r} is not one cluster (3), or one with its number of parts (3:4)")
    return _cluster(match[1]), int(match[2] or 2)


def named_cluster(text: str) -> tuple[int | str, str]:
    cluster, _, name = (part.strip() for part in text.partition("="))
    if not (cluster and name):
        raise ArgumentTypeError(f"{text!r} is not of the form CLUSTER=NAME")
    return _cluster(cluster), name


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
