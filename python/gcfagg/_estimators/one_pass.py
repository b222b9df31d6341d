"""The one pass over all samples: each part is prepared, embedded and assigned, and then let go."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from .._data import Views
from .._data.blank_rows import given_ids, given_rows
from .._engine import distributed
from .._store.atomic import atomic_path, check_writable
from ..nn._types import Group
from .model import Model

_PART_ROWS = 2**14

Keep = Callable[[slice, np.ndarray], None]  # is given the embedding of each range of rows, in their order


class Assigned(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray


def assigned(
    models: list[Model], data: Views, *, keep: Keep | None = None, group: Group = None, verbose: bool = False
) -> list[Assigned]:
    """By each of the models, which differ only in their clusters.

    With a `group`, its ranks take the parts in turn and all get the result. Only rank 0 calls `keep`.
    """
    inputs, (rank, ranks) = models[0].inputs(data), distributed.rank_and_count(group)
    results = [Assigned(np.empty(len(data), np.int64), np.empty(len(data))) for _ in models]
    parts = [slice(start, min(start + _PART_ROWS, len(data))) for start in range(0, len(data), _PART_ROWS)]

    def take(number: int) -> tuple[list[Assigned], np.ndarray | None]:
        if number >= len(parts):
            return [], None
        embedding = torch.cat(list(inputs.blocks(models[0].embed, parts[number])))
        found = [Assigned(*model.assign(embedding, data.present[parts[number]])) for model in models]
        return found, None if keep is None else embedding.cpu().numpy()

    hidden = None if verbose and rank == 0 else True  # None: hidden unless stderr is a terminal
    with tqdm(desc="assign", total=len(data), unit_scale=True, disable=hidden, leave=False, delay=1) as bar:
        for first in range(0, len(parts), ranks):
            own, embedding = distributed.failing_together(partial(take, first + rank), group)
            of_ranks = distributed.from_every_rank(own, group)
            embeddings = distributed.to_writer(embedding, group) if keep else [None] * ranks
            for part, found, embedding in zip(parts[first:], of_ranks, embeddings, strict=False):
                for whole, each in zip(results, found, strict=True):
                    whole.labels[part], whole.confidence[part] = each
                if keep is not None and embedding is not None:
                    keep(part, embedding)
                bar.update(part.stop - part.start)
    return results


def check_embedding_file(path: Path, data: Views, checkpoint: Path | None = None) -> None:
    """It is replaced without asking, so it must not be a file that the same call needs."""
    if checkpoint is not None and path.resolve() == checkpoint.resolve():
        raise ValueError(f"embedding_file and checkpoint are both {path}. Give each a file of its own.")
    if path.exists() and any(own.exists() and path.samefile(own) for own in data._files):
        raise ValueError(f"embedding_file would replace {path}, which holds the data. Choose another file.")
    check_writable(path)


@contextmanager
def in_file(path: Path, data: Views, width: int) -> Iterator[Keep]:
    """A `Keep` that writes a .npy file, with NaN for each blank row. The file appears when it is whole."""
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
