"""A fingerprint of a run's data and options, to compare among the ranks and with a checkpoint."""

import hashlib
import json
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.matrices import row_blocks
from .distributed import from_every_rank
from .run import Run
from .settings import Settings


def agreed_identity(data: Views, settings: Settings, run: Run, **more: Any) -> dict[str, Any]:
    """The run's identity: all that decides its result, apart from the settings.

    Raises ValueError if the ranks differ in their identity or their settings.
    """
    identity = {
        "data": _fingerprint(data),
        "estimator": settings.method,
        "memory_budget": run.memory_budget,
        "processes": run.processes,
        "random_state": run.seed,
        **more,
    }
    stated = from_every_rank(identity | settings.as_dict(), run.group)
    for rank, other in enumerate(stated):
        if changes := differences(stated[0], other):
            raise ValueError(f"All ranks need the same data and settings, but on rank {rank} {changes}.")
    return json.loads(json.dumps(identity))


def differences(first: dict[str, Any], second: dict[str, Any]) -> str:
    """How two runs' identities differ, in words; empty if they do not."""
    return "; ".join(
        "the data is not the same"
        if name == "data"
        else f"{name} changed from {first.get(name)!r} to {second.get(name)!r}"
        for name in first | second
        if first.get(name) != second.get(name)
    )


def _fingerprint(data: Views) -> str:
    """A hash of the training data, without the labels and the rows of missing views."""
    digest = hashlib.sha256(repr(data.widths).encode() + data.present.tobytes())
    if data.batch is not None:
        digest.update(repr(data.batch.tolist()).encode())
    for v, view in enumerate(data.views):
        for rows in row_blocks(view):
            block = view[rows][data.present[rows, v]]
            for part in (block.indptr, block.indices, block.data) if sparse.issparse(block) else (block,):
                digest.update(np.ascontiguousarray(part, np.float64).data)
    return digest.hexdigest()
