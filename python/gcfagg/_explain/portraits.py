"""Describes and names each cluster by its most distinctive features."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from .._data.dates import date_text
from .._data.figures import number_text, share_text
from .._data.matrices import dense
from .._data.schema import Column
from .explanation import Explanation
from .phrases import share_phrase

_MOST_TRAITS, _TRAITS_IN_A_NAME = 4, 2
_WEAKEST_TRAIT = 0.25
_STEP_WITHIN_A_VIEW = 0.04  # a penalty per rank in a view, so that near ties go to another view's best


@dataclass(frozen=True)
class Trait:
    """One column in one cluster, with its figures as text."""

    view: int
    column: int
    feature: str
    effect: float
    value: str
    rest_value: str
    phrase: str


def traits(explanation: Explanation, code: int) -> list[Trait]:
    """The few traits that best describe `explanation.clusters[code]`, from all views."""
    ranked = [
        (found.score[code, column] - _STEP_WITHIN_A_VIEW * rank, view, column)
        for view, found in enumerate(explanation.contrasts)
        for rank, column in enumerate(_one_for_each_column(explanation, code, view))
    ]
    ranked.sort(key=lambda place: -place[0])
    return [trait(explanation, code, view, column) for _, view, column in ranked[:_MOST_TRAITS]]


def cluster_names(described: list[list[Trait]]) -> list[str]:
    """Names each cluster by its first traits, and adds more where two clusters would get the same name."""
    lengths = [_TRAITS_IN_A_NAME] * len(described)
    for _ in range(_TRAITS_IN_A_NAME, _MOST_TRAITS + 1):
        phrases = [
            [each.phrase for each in found[:length]] for found, length in zip(described, lengths, strict=True)
        ]
        uses = Counter(map(frozenset, phrases))
        lengths = [length + (uses[frozenset(own)] > 1) for own, length in zip(phrases, lengths, strict=True)]
    return [", ".join(own) or "no feature stands out" for own in phrases]


def trait(explanation: Explanation, code: int, view: int, column: int) -> Trait:
    data, found = explanation.data, explanation.contrasts[view]
    names, source = data.column_names[view], explanation.sources[view].get(column)
    feature = names[column] if names else f"{data.view_names[view]} #{column}"
    effect, mean, rest = (float(table[code, column]) for table in (found.effect, found.mean, found.rest_mean))
    if source and source.type == "date":
        values = [date_text(mean), date_text(rest)]
        phrase = f"{'late' if effect > 0 else 'early'} {feature}"
    elif found.is_share[column]:
        values = [share_text(mean), share_text(rest)]
        if source is None and data._encoding(view):  # in a table with text, 0/1 is a flag and not a gene
            source = Column(feature, type="flag")
        phrase = share_phrase(feature, source, mean, is_raised=effect > 0)
    else:
        gap = abs(mean - rest) if abs(effect) >= _WEAKEST_TRAIT else math.inf
        values = [number_text(value, gap) for value in (mean, rest)]
        phrase = f"{'high' if effect > 0 else 'low'} {feature}"
    return Trait(view, int(column), feature, effect, values[0], values[1], phrase)


def member_value(explanation: Explanation, row: int, of: Trait) -> str:
    """One sample's value in the trait's column, as text. It is empty if the sample has none."""
    data = explanation.data
    value = float(dense(data.views[of.view][row : row + 1])[0, of.column])
    are_codes = explanation.missing_codes[of.view]
    is_code = are_codes is not None and are_codes(np.array([value]), np.array([of.column]))[0]
    if not data.present[row, of.view] or math.isnan(value) or is_code:
        return ""
    if of.feature in data._dates(of.view):
        return date_text(value)
    if explanation.contrasts[of.view].is_share[of.column]:
        return "yes" if value == 1 else "no"
    return number_text(value)


def _one_for_each_column(explanation: Explanation, code: int, view: int) -> list[int]:
    """The cluster's strongest features in a view, with only one for each column of categories or text.

    A category or word that the cluster has is preferred to one that it lacks. Among words with equal scores,
    such as those of one phrase, the longest is likeliest to mean something.
    """
    found, sources = explanation.contrasts[view], explanation.sources[view]
    names = explanation.data.column_names[view] or []
    by_column: dict[object, list[int]] = {}
    for column in explanation.strongest(code, view, _MOST_TRAITS + len(sources)).tolist():
        if found.score[code, column] >= max(_WEAKEST_TRAIT, found.chance[code]):
            by_column.setdefault(sources[column].name if column in sources else column, []).append(column)

    def preference(column: int) -> tuple[bool, float, int]:
        return (
            found.effect[code, column] > 0,
            round(found.score[code, column], 2),
            len(names[column] if names else ""),
        )

    return [max(columns, key=preference) for columns in by_column.values()]
