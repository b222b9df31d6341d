"""Saving a run between two steps, and picking it up again."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from .adam import Adam
from .distributed import is_writer
from .history import History
from .tensor_file import TensorFormat, restore, under

CHECKPOINT_FORMAT = TensorFormat("checkpoint", version=1)


@dataclass
class Snapshot:
    identity: dict[str, Any]  # the data's fingerprint, the seed, and every setting that shapes the result
    step: int
    history: dict[str, Any]
    tensors: dict[str, Tensor]

    def restore(self, state: nn.Module, optimizers: Sequence[Adam]) -> History:
        restore(state, under("state.", self.tensors))
        for number, optimizer in enumerate(optimizers):
            optimizer.load_state_dict(under(f"optimizer.{number}.", self.tensors))
        return History(**self.history)


def read_snapshot(path: Path, *, resume: bool) -> Snapshot | None:
    """What there is to continue from. A path that cannot be written fails here, before any training."""
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(error.errno, f"Cannot write the checkpoint: {error.strerror}", str(path)) from error
    if not path.exists():
        return None  # the run may have been killed before its first checkpoint
    if not resume:
        raise FileExistsError(f"{path} exists. Continue from it with resume=True (--resume), or remove it.")
    tensors, document = CHECKPOINT_FORMAT.read(path)
    return Snapshot(**document, tensors=tensors)


class Checkpoints:
    """One file, replaced atomically, and written by rank 0 alone."""

    def __init__(self, path: Path, seconds: float, identity: dict[str, Any], start: Snapshot | None) -> None:
        self.path = path
        self.seconds = seconds
        self.identity = identity
        self.start = start
        self._last_write = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_write >= self.seconds

    def write(self, step: int, state: nn.Module, optimizers: Sequence[Adam], history: History) -> None:
        if is_writer():
            tensors = state.state_dict(prefix="state.")
            for number, optimizer in enumerate(optimizers):
                tensors |= optimizer.state_dict(prefix=f"optimizer.{number}.")
            document = {"identity": self.identity, "step": step, "history": asdict(history)}
            CHECKPOINT_FORMAT.write(self.path, tensors, document)
        self._last_write = time.monotonic()
