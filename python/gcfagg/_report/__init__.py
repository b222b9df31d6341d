"""One self-contained HTML page about a clustering, made from plain arrays and text."""

from .findings import Cluster, Estimate, Feature, Findings, Level, Measure, View
from .page import render_report

__all__ = ["Cluster", "Estimate", "Feature", "Findings", "Level", "Measure", "View", "render_report"]
