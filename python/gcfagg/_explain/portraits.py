"""Each cluster in a few words and figures, for people to read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.dates import date_text
from .._data.matrices import dense
from .explanation import Explanation

_MOST_TRAITS, _TRAITS_IN_A_NAME = 4, 2
_WEAKEST_TRAIT = 0.25
_STEP_WITHIN_A_VIEW = 0.04  # of near equals, another view's best says more than this view's next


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
    """The few that best describe `explanation.clusters[code]`, from all views."""
    ranked = [
        (found.score[code, column] - _STEP_WITHIN_A_VIEW * rank, trait(explanation, code, view, column))
        for view, found in enumerate(explanation.contrasts)
        for rank, column in enumerate(explanation.strongest(code, view, 3 * _MOST_TRAITS))
        if found.score[code, column] >= max(_WEAKEST_TRAIT, found.chance[code])
    ]
    ranked.sort(key=lambda pair: -pair[0])
    return list(_without_echoes([found for _, found in ranked]))[:_MOST_TRAITS]


def cluster_name(found: list[Trait]) -> str:
    return ", ".join(each.phrase for each in found[:_TRAITS_IN_A_NAME]) or "no feature stands out"


def trait(explanation: Explanation, code: int, view: int, column: int) -> Trait:
    found, names = explanation.contrasts[view], explanation.data.column_names[view]
    feature = names[column] if names else f"{explanation.data.view_names[view]} #{column}"
    effect, means = (
        float(found.effect[code, column]),
        (found.mean[code, column], found.rest_mean[code, column]),
    )
    if feature in explanation.data._dates(view):
        values, word = list(map(date_text, means)), "late" if effect > 0 else "early"
    elif found.is_share[column]:
        values = ["" if math.isnan(mean) else f"{mean:.0%}" for mean in means]
        word = (
            ("mostly" if means[0] > 0.5 else "often")
            if effect > 0
            else "seldom"
            if means[0] < 0.25
            else "less"
        )
    else:
        values = [number_text(mean, abs(means[0] - means[1])) for mean in means]
        word = "high" if effect > 0 else "low"
    return Trait(view, int(column), feature, effect, values[0], values[1], f"{word} {feature}")


def member_value(explanation: Explanation, row: int, of: Trait) -> str:
    """What one sample holds in the trait's column."""
    data = explanation.data
    value = float(dense(data.views[of.view][row : row + 1])[0, of.column])
    if not data.present[row, of.view] or math.isnan(value):
        return ""
    if of.feature in data._dates(of.view):
        return date_text(value)
    return (
        ("no", "yes")[value == 1]
        if explanation.contrasts[of.view].is_share[of.column]
        else number_text(value)
    )


def number_text(value: float, gap: float = math.inf) -> str:
    """Three significant figures, and more if they are needed to show a difference of `gap`."""
    if math.isnan(value):
        return ""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.3g}"
    size = min(abs(value), 10 * gap) if gap > 0 else abs(value)
    decimals = int(np.clip(2 - math.floor(math.log10(size)), 0, 8)) if size else 0
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _without_echoes(found: list[Trait]) -> Iterator[Trait]:
    """A cluster that is mostly plan=gold is of course seldom plan=basic."""
    told = {
        (each.view, each.feature.partition("=")[0])
        for each in found
        if each.effect > 0 and "=" in each.feature
    }
    return (
        each for each in found if each.effect > 0 or (each.view, each.feature.partition("=")[0]) not in told
    )
