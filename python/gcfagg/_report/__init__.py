"""One self-contained HTML page about a clustering, made from plain arrays and text.

It is HTML and SVG written by a template, since importing matplotlib and drawing with it would take longer
than a small fit.
"""

from .findings import Cluster, Estimate, Feature, Findings, Level, Measure, View
from .page import render_report

__all__ = ["Cluster", "Estimate", "Feature", "Findings", "Level", "Measure", "View", "render_report"]
