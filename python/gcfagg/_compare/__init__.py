"""Benchmarks clustering methods on labelled data, records each run in a file, and tabulates the scores."""

from .comparison import compare
from .methods import METHODS, PEERS
from .results import Results
from .trial import Trial

__all__ = ["METHODS", "PEERS", "Results", "Trial", "compare"]
