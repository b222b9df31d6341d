"""Runs a benchmark script on the CPU, with the stand-in for CUDA graphs."""

import runpy
import sys
from pathlib import Path
from unittest import mock

from .stand_in import graphs_on_the_cpu

if __name__ == "__main__":
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    with graphs_on_the_cpu(), mock.patch.multiple("timing", captures=lambda device: True, TURN_MS=0):
        runpy.run_path(sys.argv[0], run_name="__main__")
