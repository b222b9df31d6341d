"""Sizes in bytes, and the limit on what the files may unpack to."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .._data.errors import DataError, option

_DEFAULT_LIMIT = 4 << 30
_OBJECT_BYTES = 56  # a string or a reference becomes a Python object
_UNITS = ("", "K", "M", "G", "T")


class SizeLimit:
    """Adds up what the files declare, so that reading stops before they are unpacked."""

    def __init__(self, limit: int | str | None) -> None:
        self.limit = _DEFAULT_LIMIT if limit is None else parse_size(limit)
        self.used = 0

    def add(self, size: int, path: Path) -> None:
        self.used += size
        if self.used > self.limit:
            raise DataError(
                f"{path} is too large: the data declares at least {_size_text(self.used)} unpacked, past the "
                f"limit of {_size_text(self.limit)}. If there is room for it, raise {option('max_bytes')}."
            )

    def add_array(self, shape: Iterable[int], itemsize: int, path: Path) -> None:
        """Count a dense array. A length or item size of 0 counts as 1, so it cannot hide huge other axes."""
        self.add(math.prod(max(1, int(length)) for length in shape) * max(1, itemsize), path)

    def add_chunked(self, shape: Sequence[int], chunks: Sequence[int], dtype: np.dtype, path: Path) -> None:
        """Count a chunked array, or one chunk if that is larger, since a chunk is always unpacked whole."""
        self.add_array(
            max(shape, chunks, key=math.prod), dtype.itemsize + _OBJECT_BYTES * dtype.hasobject, path
        )

    def add_sparse(self, shape: Iterable[int], path: Path) -> None:
        """Count 8 bytes for each row and column of a sparse matrix, which cost memory even when empty."""
        self.add(8 * sum(max(0, int(length)) for length in shape), path)


def parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:E\+?\d\d?)?) *([KMGT]?)(?:I?B)?", str(size).strip().upper())
    if not match:
        raise DataError(f"{size!r} is not a size. Give a number of bytes, or a size such as 500M or 16G.")
    return int(float(match[1]) * 1024 ** _UNITS.index(match[2]))


def _size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.4g} {_UNITS[power]}iB" if power else f"{size} bytes"
