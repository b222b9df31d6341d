"""The file format of models and checkpoints: safetensors, with one JSON document and a checksum."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from . import format1, format2
from .atomic import atomic_path

Contents = tuple[dict[str, np.ndarray], dict[str, Any]]  # the arrays by name, and the JSON document
Value = TypeVar("Value")


@dataclass(frozen=True)
class FileFormat:
    """One kind of file. Add a migration whenever an older release would misread what is written."""

    kind: str
    migrations: Sequence[Callable[..., Contents]]  # from format 1 to 2, from 2 to 3, and so on

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def write(self, path: Path, arrays: Mapping[str, np.ndarray], document: dict[str, Any]) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        text = json.dumps(document, allow_nan=False)
        metadata = {
            "gcfagg": self.kind,
            "format_version": str(self.version),
            "document": text,
            "sha256": _checksum(arrays, text),
        }
        with atomic_path(path) as temporary:
            # Written by Python, so that a full disk is an OSError.
            temporary.write_bytes(safetensors.numpy.save(arrays, metadata))

    def read(self, path: Path) -> Contents:
        """Read and verify the file, and migrate its contents to the current format version."""
        path.open("rb").close()  # Python's errors name the file and the reason; the library's do not
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                metadata = file.metadata() or {}
                version = self._checked_version(path, metadata)
                # Copied, so that the arrays do not share memory with the mapped file.
                arrays = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a gcfagg {self.kind} ({error}).") from error
        text = metadata.get("document", "")
        if metadata.get("sha256") != _checksum(arrays, text):
            raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
        contents = arrays, json.loads(text)
        for migrate in self.migrations[version - 1 :]:
            contents = migrate(*contents)
        return contents

    def _checked_version(self, path: Path, metadata: dict[str, str]) -> int:
        kind, version = metadata.get("gcfagg"), metadata.get("format_version", "")
        if kind != self.kind:
            found = f"a gcfagg {kind}" if kind else "some other safetensors file"
            raise ValueError(f"{path} is not a gcfagg {self.kind}, but {found}.")
        if not version.isdecimal() or int(version) < 1:
            raise ValueError(f"{path} is damaged: it has no format version.")
        if int(version) > self.version:
            raise ValueError(
                f"{path} is in format {version}, from a newer gcfagg; this one reads formats up to "
                f"{self.version}. Upgrade gcfagg."
            )
        return int(version)


MODEL = FileFormat("model", [format1.migrated_model, format2.migrated_model])
CHECKPOINT = FileFormat("checkpoint", [format1.migrated_checkpoint, format2.migrated_checkpoint])


def within(folder: str, named: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{folder}/{name}": value for name, value in named.items()}


def under(folder: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """The inverse of `within`: the entries whose names start with "folder/", with that prefix removed."""
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}


def _checksum(arrays: Mapping[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} torch.{array.dtype} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
