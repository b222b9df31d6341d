"""What makes two runs the same run: checked among the ranks, and against a checkpoint."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.matrices import row_blocks
from .checkpoint import Checkpoints, read_snapshot
from .distributed import from_every_rank, from_writer
from .options import real_number
from .run import Run


def agreed_identity(data: Views, settings: dict[str, Any], run: Run) -> dict[str, Any]:
    """The data's fingerprint and every setting that shapes the result, the same on all ranks."""
    identity = {"data": _fingerprint(data), "memory_budget": run.memory_budget, "processes": run.processes}
    identities = from_every_rank(json.loads(json.dumps(identity | settings)), run.group)
    for rank, other in enumerate(identities):
        if changes := _differences(identities[0], other):
            raise ValueError(f"All ranks need the same data and settings, but on rank {rank} {changes}.")
    return identities[0]


def with_checkpoints(
    run: Run, identity: dict[str, Any], path: Path, seconds: float, resume: bool, any_seed: bool
) -> Run:
    """The run, saving to `path`. With `any_seed`, the user gave none, and a resumed run keeps its own."""
    seconds = real_number("checkpoint_seconds", seconds)
    start = from_writer(lambda: read_snapshot(path, resume=resume), run.group)
    seed = start.identity["random_state"] if start and any_seed else run.seed
    identity = identity | {"random_state": seed}
    if start and (changes := _differences(start.identity, identity)):
        raise ValueError(
            f"Cannot resume from {path}: {changes}. Go back to the earlier data and settings, "
            "or remove the checkpoint to start again."
        )
    return replace(run, seed=seed, checkpoints=Checkpoints(path, seconds, identity, start))


def _differences(first: dict[str, Any], second: dict[str, Any]) -> str:
    """How two runs' identities differ, in words; empty if they do not."""
    return "; ".join(
        "the data is not the same"
        if name == "data"
        else f"{name} changed from {first.get(name)!r} to {second.get(name)!r}"
        for name in first | second
        if first.get(name) != second.get(name)
    )


def _fingerprint(data: Views) -> str:
    """A hash of all that training can see: not the labels, nor what the rows of missing views hold."""
    digest = hashlib.sha256(repr(data.widths).encode() + data.present.tobytes())
    for v, view in enumerate(data.views):
        for rows in row_blocks(view):
            block = view[rows][data.present[rows, v]]
            for part in (block.indptr, block.indices, block.data) if sparse.issparse(block) else (block,):
                digest.update(np.ascontiguousarray(part, np.float64).data)
    return digest.hexdigest()
