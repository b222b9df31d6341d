"""The container of models and checkpoints: safetensors, with one JSON document and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from .._store.atomic import atomic_path


@dataclass(frozen=True)
class TensorFormat:
    """One kind of file. Raise `version` whenever an older release would misread what is written."""

    kind: str
    version: int

    def write(self, path: Path, tensors: Mapping[str, Tensor], document: dict[str, Any]) -> None:
        copies = {
            name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        text = json.dumps(document)
        metadata = {
            "gcfagg": self.kind,
            "format_version": str(self.version),
            "document": text,
            "sha256": _checksum(copies, text),
        }
        with atomic_path(path) as temporary:
            # Written by Python, so that a full disk is an OSError.
            temporary.write_bytes(safetensors.torch.save(copies, metadata))

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        path.open("rb").close()  # Python's errors name the file and the reason; the library's do not
        try:
            with safetensors.safe_open(path, framework="pt") as file:
                metadata = file.metadata() or {}
                self._check_header(path, metadata)
                # Copied, so that they do not change with the file.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is damaged, or is not a gcfagg {self.kind} ({error}).") from error
        text = metadata.get("document", "")
        if metadata.get("sha256") != _checksum(tensors, text):
            raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
        return tensors, json.loads(text)

    def _check_header(self, path: Path, metadata: dict[str, str]) -> None:
        kind, version = metadata.get("gcfagg"), metadata.get("format_version", "")
        if kind != self.kind:
            found = f"a gcfagg {kind}" if kind else "some other safetensors file"
            raise ValueError(f"{path} is not a gcfagg {self.kind}, but {found}.")
        if not version.isdecimal():
            raise ValueError(f"{path} is damaged: it has no format version.")
        if int(version) > self.version:
            raise ValueError(
                f"{path} is in format {version}, from a newer gcfagg; this one reads formats up to "
                f"{self.version}. Upgrade gcfagg."
            )


def _checksum(tensors: Mapping[str, Tensor], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def restore(module: nn.Module, tensors: Mapping[str, Tensor], *, assign: bool = False) -> None:
    """A strict `load_state_dict`, except that buffers, which hold fitted state, take the stored shapes."""
    for name, buffer in list(module.named_buffers()):
        if name in tensors and tensors[name].shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, buffer.new_empty(tensors[name].shape))
    module.load_state_dict(tensors, assign=assign)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
