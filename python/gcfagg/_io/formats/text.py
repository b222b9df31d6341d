"""Text in a file or in memory, read a block at a time."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ..._data.errors import DataError, option

_BLOCK = 1 << 19  # stays in the processor's cache
_QUOTED = re.compile(rb'"[^"]*"')


class Text:
    """Text from bytes or a file. A file stays on disk, since pandas uses several threads only for a path."""

    def __init__(self, source: Path | bytes) -> None:
        self.source, self.is_utf8, self.n_lines, self.size = source, True, 0, 0
        block = b"\n"
        for block in self._blocks():
            if np.frombuffer(block, np.int8).min() <= 0:  # a zero, or not ASCII
                self.is_utf8 &= b"\0" not in block and block.decode(errors="ignore").encode() == block
            self.n_lines += _count(block, "\n")
            if b"\r" in block:
                self.n_lines += _count(block, "\r") - block.count(b"\r\n")
            self.size += len(block)
        self.n_lines += not block.endswith((b"\n", b"\r"))

    def recoded(self, encoding: str | None, path: Path) -> Text:
        """Convert to UTF-8 from `encoding`, or else from the encoding that the first bytes indicate."""
        stored = b"".join(self._blocks())
        encoding = encoding or json.detect_encoding(stored)
        try:
            text = stored.decode(encoding)
        except LookupError:
            raise DataError(
                f"{option('encoding')} names '{encoding}', which is not a known encoding."
            ) from None
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise DataError(
                f"{path} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, such as "
                f"cp1252, with {option('encoding')}."
            )
        return Text(text.encode())

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._opened(), "utf-8-sig") as file:
            yield from file

    def count_unquoted(self, character: str) -> int:
        return sum(_count(_QUOTED.sub(b"", block), character) for block in self._blocks())

    def _blocks(self) -> Iterator[bytes]:
        """Yield blocks of bytes that end at line ends."""
        with self._opened() as file:
            while block := file.read(_BLOCK):
                yield block + file.readline()

    def _opened(self) -> IO[bytes]:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")


def _count(block: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
