"""Opening a Zarr store, and counting what its arrays would take."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._data.errors import DataError, import_extra
from ..sizes import SizeLimit

_DEEPEST = 6  # links can form loops
# An allowlist, since a store names the codecs that decode it, and pickle is one of the choices.
_CODECS = {"blosc", "zstd", "gzip", "zlib", "lz4", "bz2", "lzma", "crc32c"}
_CODECS |= {"bytes", "transpose", "sharding_indexed", "vlen-utf8", "vlen-bytes"}


def is_store(path: Path) -> bool:
    return path.is_dir() and any((path / name).is_file() for name in (".zgroup", "zarr.json"))


def open_store(path: Path) -> Any:
    zarr = import_extra("zarr", "single-cell", f"Reading {path.name}")
    return zarr.open_group(path, mode="r", use_consolidated=False)  # consolidated metadata may be stale


def declare(node: Any, limit: SizeLimit, path: Path, depth: int = 0) -> None:
    """Add the unpacked size of an array, or of a whole group, to `limit`. Unknown codecs are refused."""
    if depth > _DEEPEST:
        raise ValueError("its groups are nested too deeply")
    if hasattr(node, "members"):
        for _, member in node.members():
            declare(member, limit, path, depth + 1)
        return
    if unknown := set(_codecs(node.metadata.to_dict())) - _CODECS:
        raise DataError(
            f"{path} stores {node.path} with the codec {min(unknown)!r}, which is not opened, since codecs "
            "such as pickle can run code. Save the data again with anndata's defaults."
        )
    limit.add_chunked(node.shape, node.shards or node.chunks, node.dtype, path)


def _codecs(settings: dict[str, Any]) -> Iterator[str]:
    """The codecs that an array's metadata names, in Zarr format 2 or 3, including those inside shards."""
    for key in ("filters", "codecs", "index_codecs"):
        for codec in settings.get(key) or ():
            yield codec.get("id") or codec["name"]
            yield from _codecs(codec.get("configuration", {}))
    if compressor := settings.get("compressor"):
        yield compressor["id"]
