"""`python -m gpucheck`: builds, checks and times gcfagg on a bare, offline GPU machine. Not installed."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "gpucheck"
