"""Several methods on the same labelled data: one run at a time, kept in a file, and summed up in tables."""

from .comparison import compare
from .methods import METHODS, PEERS
from .results import Results
from .trial import Trial

__all__ = ["METHODS", "PEERS", "Results", "Trial", "compare"]
