"""Checkpoints: saving a run between two steps, and resuming it."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._store.atomic import check_writable
from .._store.files import CHECKPOINT
from .distributed import is_writer
from .history import History


class UnfitCheckpointError(ValueError):
    """The checkpoint is damaged, or belongs to another run."""


@dataclass
class Snapshot:
    identity: dict[str, Any]  # the data's fingerprint, the seed, and all else that decides the result
    settings: dict[str, Any]
    inherited: bool  # written by an earlier release, so `settings` replaces today's default preset
    step: int
    history: dict[str, Any]
    arrays: dict[str, np.ndarray]


def read_snapshot(path: Path, *, resume: bool) -> Snapshot | None:
    """The checkpoint to resume, if any. A path that cannot be written fails here, before any training."""
    check_writable(path, "checkpoint")
    if not path.exists():
        return None  # the run may have been killed before its first checkpoint
    if not resume:
        raise FileExistsError(f"{path} exists. Continue from it with resume=True (--resume), or remove it.")
    try:
        arrays, document = CHECKPOINT.read(path)
    except ValueError as error:
        raise UnfitCheckpointError(str(error)) from error
    return Snapshot(**document, arrays=arrays)


class Checkpoints:
    """Writes a run's checkpoints to one file, which rank 0 alone replaces atomically."""

    def __init__(
        self, path: Path, seconds: float, start: Snapshot, arrays: Callable[[], dict[str, np.ndarray]]
    ) -> None:
        """`arrays` returns the run's current state."""
        self.path, self.seconds, self.arrays = path, seconds, arrays
        self.start = start.step, History(**start.history)
        self._document = asdict(replace(start, arrays={}))
        del self._document["arrays"]
        self._last_write = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_write >= self.seconds

    def write(self, step: int, history: History) -> None:
        if is_writer():
            CHECKPOINT.write(
                self.path, self.arrays(), self._document | {"step": step, "history": asdict(history)}
            )
        self._last_write = time.monotonic()
