"""Numbers as text, for people to read."""

import math

import numpy as np


def share_text(share: float) -> str:
    """A fraction as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if math.isnan(share):
        return ""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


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
