"""Puts the frequency of a flag, category or word into a phrase for a cluster's name."""

import re

from .._data.encoding import FLAGS
from .._data.schema import Column

_WORD_BREAK = re.compile(r"[\s_]+|(?<=[a-z])\.(?=[A-Za-z]{2})|(?<=[a-z]{2})(?=[A-Z][a-z]|[A-Z]+\b)")


def share_phrase(feature: str, source: Column | None, share: float, *, is_raised: bool) -> str:
    """A phrase such as "mostly smoker" for a 0/1 feature that is 1 in `share` of a cluster.

    `source` is the table column that the feature encodes, or None for a plain matrix. `is_raised` says that
    the share is higher than in the other samples.
    """
    often = _how_often(share, is_raised)
    if source is None:
        return _flag_phrase(feature, often)
    column, level = _spoken(source.name), feature[len(source.name) + 1 :]
    if source.type == "words":
        return f"{often} '{level}' in {column}"
    if source.type != "category":
        return _flag_phrase(column, often)
    answer = FLAGS.get(level.casefold()) if len(level) > 1 else None  # N may be north
    if answer == 1:
        return _flag_phrase(column, often)
    if answer == 0 and is_raised:
        return _negated(column) if often == "always" else f"{often} {_negated(column)}"
    return f"{column} is {level}" if often == "always" else f"{column} is {often} {level}"


def _how_often(share: float, is_raised: bool) -> str:
    if is_raised:
        return "always" if share == 1 else "mostly" if share > 0.5 else "often"
    return "never" if share == 0 else "seldom" if share < 0.25 else "less often"


def _flag_phrase(name: str, often: str) -> str:
    if often == "never":
        return _negated(name)
    if often == "seldom":
        return f"mostly {_negated(name)}"
    return name if often == "always" else f"{often} {name.removeprefix('is ')}"


def _negated(name: str) -> str:
    return f"not {name.removeprefix('is ')}" if name.startswith("is ") else f"no {name.removeprefix('has ')}"


def _spoken(heading: str) -> str:
    """PhoneService and phone_service are "phone service". Acronyms and codes keep their capitals."""
    words = filter(None, _WORD_BREAK.split(heading))
    spoken = (word.lower() if re.fullmatch("[A-Z][a-z]+", word) else word for word in words)
    return " ".join(spoken) or heading
