"""Layout of a clustering tree (Zappia and Oshlack's clustree): how samples pass from level to level."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .findings import Level

WIDTH = 420
_ROW_HEIGHT, _SIDE, _TOP = 36, 36, 26
_LEAST_RADIUS, _MOST_RADIUS, _THICKEST = 9, 16, 16
_LEAST_SHARE = 0.1  # an edge is drawn if it carries this share of the smaller of its two clusters


class Node(NamedTuple):
    number: int
    size: int
    main: int  # the reported cluster that holds most of the node's samples
    x: int
    y: int
    radius: float


class Edge(NamedTuple):
    start: Node
    end: Node
    size: int
    main: int
    width: float


class Tree(NamedTuple):
    columns: list[tuple[Level, int]]  # each with its x
    nodes: list[Node]
    edges: list[Edge]
    height: int


def tree(levels: Sequence[Level], weights: np.ndarray | None) -> Tree:
    """Lay out one column for each level, coarsest first. The levels need not be nested."""
    present = next(level.labels for level in levels if level.is_present)
    weights = np.ones(len(present)) if weights is None else weights
    # Rank the samples by their labels, level by level. Clusters are ordered by their members' median rank.
    ranks = np.argsort(np.lexsort([level.labels for level in reversed(levels)]))
    largest = max(np.bincount(level.labels, weights).max() for level in levels)
    height = _ROW_HEIGHT * max(len(np.unique(level.labels)) for level in levels)
    places = np.linspace(_SIDE, WIDTH - _SIDE, len(levels)).round().astype(int).tolist()

    def size_and_main(rows: np.ndarray) -> tuple[int, int]:
        sizes = np.bincount(present[rows], weights[rows])
        return round(sizes.sum()), int(sizes.argmax())

    def column(labels: np.ndarray, x: int) -> dict[int, Node]:
        order = sorted(np.unique(labels).tolist(), key=lambda number: np.median(ranks[labels == number]))
        nodes = {}
        for row, number in enumerate(order):
            (size, main), y = size_and_main(labels == number), _TOP + round((row + 0.5) * height / len(order))
            radius = _LEAST_RADIUS + (_MOST_RADIUS - _LEAST_RADIUS) * (size / largest) ** 0.5
            nodes[number] = Node(number, size, main, x, y, round(radius, 1))
        return nodes

    columns = [column(level.labels, x) for level, x in zip(levels, places, strict=True)]
    edges = []
    for (before, starts), (after, ends) in pairwise(zip(levels, columns, strict=True)):
        for start in starts.values():
            rows = np.flatnonzero(before.labels == start.number)
            for number in np.unique(after.labels[rows]):
                size, main = size_and_main(rows[after.labels[rows] == number])
                if size >= _LEAST_SHARE * min(start.size, ends[number].size):
                    width = round(1 + _THICKEST * size / largest, 1)
                    edges.append(Edge(start, ends[number], size, main, width))
    nodes = [node for own in columns for node in own.values()]
    return Tree(list(zip(levels, places, strict=True)), nodes, edges, _TOP + height)
