"""`gcfagg inspect`."""

from argparse import Namespace

from .._io import describe
from .reading import reading_options


def run(options: Namespace) -> None:
    print(describe(options.data, **reading_options(options)))
