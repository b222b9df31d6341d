"""Normalises each view and reduces it to a narrow float32 matrix."""

from .choice import chosen_scalings
from .preparation import Preparation, prepared_widths
from .scalings import BY_ROW_TOTAL, SCALINGS, describe

__all__ = ["BY_ROW_TOTAL", "SCALINGS", "Preparation", "chosen_scalings", "describe", "prepared_widths"]
