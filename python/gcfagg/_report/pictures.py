"""The pictures of `plots`, as SVG inside the page."""

import io
import re
from collections.abc import Callable

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

_STYLE = {"svg.fonttype": "none", "font.family": "sans-serif", "font.sans-serif": ["DejaVu Sans"]}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def picture(label: str, inches: tuple[float, float], plot: Callable[..., object]) -> Markup:
    """Call `plot(ax=...)` and return inline SVG, with real text and without the user's matplotlib style."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": label}]):
        figure, file = Figure(inches, layout="constrained"), io.StringIO()
        plot(ax=figure.add_subplot())
        figure.savefig(file, format="svg", metadata=_NO_METADATA)
    width, height = (round(72 * side) for side in inches)
    opening = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">').format(width, height, label)
    return opening + Markup(re.split("<svg[^>]*>", file.getvalue(), maxsplit=1)[1])
