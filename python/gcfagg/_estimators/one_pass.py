"""A streaming pass over all samples: each chunk of rows is prepared, embedded, assigned and then freed."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from .._data import Views
from .._data.blank_rows import given_ids, given_rows
from .._engine import distributed
from .._engine.devices import single_threaded_workers
from .._engine.memory import HOST
from .._store.atomic import atomic_path, check_writable
from ..nn._types import Group
from .encoders import own_encoders
from .model import Model

_PART_ROWS = 2**14
_MOST_LANES = 8  # worker threads. More would only contend for the GIL

Keep = Callable[[slice, np.ndarray], None]  # receives each chunk's rows and embedding, in row order


class Assigned(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray


class _Part(NamedTuple):
    rows: slice
    assigned: list[Assigned]  # one for each model
    embedding: Any  # None if it is not kept


def assigned(
    models: list[Model], data: Views, *, keep: Keep | None = None, group: Group = None, verbose: bool = False
) -> list[Assigned]:
    """Every row's label and confidence under each of the models, which differ only in their clusters.

    With a `group`, its ranks take the chunks in turn and all get the result. Only rank 0 calls `keep`.
    """
    inputs, (rank, ranks) = models[0].inputs(data), distributed.rank_and_count(group)
    results = [Assigned(np.empty(len(data), np.int64), np.empty(len(data))) for _ in models]
    parts = [slice(start, min(start + _PART_ROWS, len(data))) for start in range(0, len(data), _PART_ROWS)]
    lanes = min(torch.get_num_threads(), _MOST_LANES, len(parts)) if _runs_in_lanes(models[0]) else 1

    def take(part: slice) -> _Part:
        embedding = torch.cat(list(inputs.blocks(models[0].embed, part)))
        found = [Assigned(*model.assign(embedding, data.present[part])) for model in models]
        return _Part(part, found, None if keep is None else embedding.cpu().numpy())

    hidden = None if verbose and rank == 0 else True  # None: hidden unless stderr is a terminal
    with (
        tqdm(desc="assign", total=len(data), unit_scale=True, disable=hidden, leave=False, delay=1) as bar,
        _mapping(take, lanes) as take_all,
    ):
        share = max(distributed.from_every_rank(lanes, group))  # the parts that a rank takes in one turn
        for first in range(0, len(parts), ranks * share):
            own = distributed.failing_together(
                partial(take_all, parts[first + rank * share :][:share]), group
            )
            without_embedding = [each._replace(embedding=None) for each in own]
            for part in chain(*distributed.from_every_rank(without_embedding, group)):
                for whole, each in zip(results, part.assigned, strict=True):
                    whole.labels[part.rows], whole.confidence[part.rows] = each
                bar.update(part.rows.stop - part.rows.start)
            if keep is not None:
                for part in chain(*filter(None, distributed.to_writer(own, group))):
                    keep(part.rows, part.embedding)
    return results


def _runs_in_lanes(model: Model) -> bool:
    """Whether chunks may run in parallel threads: on the CPU, unless a user's encoder may be unsafe there."""
    return model.device == HOST and not any(own_encoders(model.network))


@contextmanager
def _mapping(take: Callable[[slice], _Part], lanes: int) -> Iterator[Callable[[list[slice]], list[_Part]]]:
    """Yields a function that maps `take` over a list of chunks, in `lanes` threads."""
    if lanes == 1:
        yield lambda parts: list(map(take, parts))
        return
    with single_threaded_workers(lanes) as workers:

        def take_all(parts: list[slice]) -> list[_Part]:
            # Copy the context variables, which hold the caller's choice of backend.
            futures = [workers.submit(copy_context().run, take, part) for part in parts]
            return [each.result() for each in futures]

        yield take_all


def check_embedding_file(path: Path, data: Views, checkpoint: Path | None = None) -> None:
    """Refuse a path that cannot be written, or that holds the data or the checkpoint."""
    if checkpoint is not None and path.resolve() == checkpoint.resolve():
        raise ValueError(f"embedding_file and checkpoint are both {path}. Give each a file of its own.")
    if path.exists() and any(own.exists() and path.samefile(own) for own in data._files):
        raise ValueError(f"embedding_file would replace {path}, which holds the data. Choose another file.")
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Cannot write the file: Is a directory", str(path))
    check_writable(path, "file")


@contextmanager
def in_file(path: Path, data: Views, width: int) -> Iterator[Keep]:
    """Yields a `Keep` that writes a .npy file atomically, with NaN for each blank row."""
    n_rows, places, written = len(given_ids(data)), None if data._given is None else given_rows(data), 0

    def write(rows: slice, embedding: np.ndarray) -> None:
        nonlocal written
        if places is not None:
            end = n_rows if rows.stop == len(data) else places[rows.stop]
            embedding, values = np.full((end - written, width), np.nan, np.float32), embedding
            embedding[places[rows] - written] = values
        file.write(np.ascontiguousarray(embedding, "<f4").data)
        written += len(embedding)

    with atomic_path(path) as temporary, temporary.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, width)}
        np.lib.format.write_array_header_1_0(file, header)
        yield write
