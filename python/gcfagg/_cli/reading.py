"""What the options say about the data, for every command that reads files."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .arguments import READING_OPTIONS


def reading_options(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in READING_OPTIONS}  # demo has none
    return {name: value for name, value in given.items() if value is not None}


def input_paths(options: Namespace) -> list[Path]:
    """Every file or folder that the user named as input, also in FILE:NAME."""
    side_files = [text for name in ("labels", "mask") if (text := getattr(options, name, None))]
    texts = [*getattr(options, "data", []), *side_files, *(text.rpartition(":")[0] for text in side_files)]
    return [path for text in texts if text and (path := Path(text).expanduser()).exists()]
