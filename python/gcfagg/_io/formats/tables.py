"""The tables inside a file: text, compressed text, a workbook's sheets, or Parquet."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import IO, Any

from ..._data.errors import DataError
from ..options import Options
from ..sizes import SizeLimit
from .checks import blaming
from .delimited import read_delimited
from .parquet import read_parquet
from .sheet import IsWanted, Sheet
from .text import Text
from .workbook import read_workbook

_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
KINDS = ("table", "workbook", "Parquet", "zip", *_OPENERS)
_CHUNK = 1 << 20
_HELD_BEFORE_COUNTED = 64 << 20


def read_sheets(
    paths: list[Path], kind: str, name: str, is_wanted: IsWanted, options: Options, notes: list[str]
) -> list[Sheet]:
    """Read the wanted tables of one file. Only Parquet has several `paths`, the parts of one table."""
    path, limit = paths[0], options.limit
    if kind == "workbook":
        return read_workbook(path, name, is_wanted, options, notes)
    if not is_wanted(Sheet(name, path), []):
        return []
    if kind == "Parquet":
        return [read_parquet(paths, name, limit)]
    if kind == "table":
        limit.add(path.stat().st_size, path)
        text = Text(path)
    else:
        with blaming(path, kind):
            text = Text(_unzipped(path, limit) if kind == "zip" else _unpacked(path, kind, limit))
    # An encoding that comes from the schema applies only to files that are not UTF-8.
    if not text.is_utf8 or (options.encoding and "encoding" not in options.remembered):
        text = text.recoded(options.encoding, path)
    return [read_delimited(Sheet(name, path), text, options, notes)]


def zip_kind(path: Path) -> str:
    with blaming(path, "zip or npz"), zipfile.ZipFile(path) as archive:
        members = _members(archive)
    if any(member.filename == "xl/workbook.xml" for member in members):
        return "workbook"
    is_one_table = len(members) == 1 and not members[0].filename.endswith((".npy", ".pkl", ".npz", ".mat"))
    return "zip" if is_one_table else "npz"


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        item for item in archive.infolist() if not (item.is_dir() or item.filename.startswith("__MACOSX/"))
    ]


def _unzipped(path: Path, limit: SizeLimit) -> bytes:
    with zipfile.ZipFile(path) as archive:
        member = _members(archive)[0]
        limit.add(member.file_size, path)
        with archive.open(member) as file:
            return _start(file, path) + b"".join(iter(lambda: file.read(_CHUNK), b""))


def _unpacked(path: Path, kind: str, limit: SizeLimit) -> bytes:
    """Decompress gzip, bzip2 or xz. They declare no reliable size, so a first pass measures large data."""
    with _OPENERS[kind](path) as file:
        chunks, size = [_start(file, path)], 0
        limit.add(len(chunks[0]), path)
        while chunk := file.read(_CHUNK):
            limit.add(len(chunk), path)
            size += len(chunk)
            chunks = [*chunks, chunk] if size < _HELD_BEFORE_COUNTED else []
        if chunks:
            return b"".join(chunks)
        file.seek(0)
        return file.read()


def _start(file: IO[bytes], path: Path) -> bytes:
    start = file.read(1024)
    if b"\0\0\0\0" in start or start.startswith(
        (b"\x93NUMPY", b"PK\3\4", b"\x89HDF", b"MATLAB", b"PAR1", b"\x80")
    ):
        raise DataError(f"{path} is an archive of something other than one table of text. Unpack it first.")
    return start
