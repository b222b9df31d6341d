"""The data's rows as tensors on the device."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._blocks import dense_blocks
from .._graph.donors import mean_of_donors
from .._graph.neighbours import Joined
from .memory import HOST, require_memory, total_bytes

_RESIDENT_SHARE_OF_MEMORY = 0.25
_INFERENCE_ROWS, _READ_CELLS = 512, 2**18

Read = Callable[[slice | np.ndarray], np.ndarray | Tensor]


class Source:
    """One view's float32 rows, times `gain`. They are read on demand, or from `matrix` after `hold`."""

    def __init__(self, read: Read, shape: tuple[int, int], device: torch.device, *, is_compact: bool) -> None:
        """`is_compact` is False if a dense copy of a sparse or memory-mapped view would be too large."""
        self.read, self.shape, self.device, self.is_compact = read, shape, device, is_compact
        self.gain = 1.0
        self.matrix: Tensor | None = None
        self._donors: np.ndarray | None = None

    def hold(self) -> None:
        matrix = torch.empty(self.shape, dtype=torch.float32, device=self.device)
        for rows in dense_blocks(*self.shape):
            matrix[rows] = self._upload(rows)
        self.matrix = matrix

    def scale(self, factor: float) -> None:
        self.gain *= factor
        if self.matrix is not None:
            self.matrix *= factor

    def impute(self, missing: np.ndarray, donors: np.ndarray) -> None:
        """Replace each `missing` row, in all later reads, by the mean of its rows in `donors`, [n, count]."""
        if self.matrix is None:
            self._donors = donors
            return
        for block in dense_blocks(len(missing), donors.shape[1] * self.shape[1]):
            chosen = torch.as_tensor(donors[missing[block]], device=self.device)
            rows = self.matrix.index_select(0, chosen.flatten().clamp(min=0))
            self.matrix.index_copy_(
                0, torch.as_tensor(missing[block], device=self.device), mean_of_donors(rows, chosen)
            )

    def __getitem__(self, rows: Tensor | np.ndarray) -> Tensor:
        """The given rows. Unless the view is held on the device, this synchronises with the host."""
        if self.matrix is not None:
            return self.matrix.index_select(0, torch.as_tensor(rows, device=self.device))
        rows = rows.cpu().numpy() if isinstance(rows, Tensor) else rows
        if self._donors is None:
            return self._upload(rows)
        donors = self._donors[rows]
        return mean_of_donors(
            self._upload(donors.ravel().clip(min=0)), torch.as_tensor(donors, device=self.device)
        )

    def _upload(self, rows: slice | np.ndarray) -> Tensor:
        return torch.as_tensor(self.read(rows), device=self.device) * self.gain


class Rows(NamedTuple):
    """Some samples' views on the device. A missing view's row is finite, whatever the data held there."""

    prepared: list[Tensor]  # each multiplied by the square root of its view's weight
    encoded: list[Tensor]  # the encoders' inputs: `prepared`, but unscaled values for a user's encoder
    present: Tensor  # [n, V]
    weights: Tensor  # of the views, [V]

    def split(self, size: int) -> Iterator["Rows"]:
        for start in range(0, len(self.present), size):
            prepared, encoded = ([view[start : start + size] for view in side] for side in self[:2])
            yield Rows(prepared, encoded, self.present[start : start + size], self.weights)

    def joined(self) -> Tensor:
        """The prepared views concatenated, scaled to a mean squared norm of 1 that they share by weight."""
        total = self.weights.sum()
        return torch.cat([view * (total * view.shape[1]).rsqrt() for view in self.prepared], dim=1)

    def for_search(self) -> Joined:
        return Joined(self.joined(), [view.shape[1] for view in self.prepared], self.present, self.weights)


class Inputs:
    """All samples' views, from which any rows can be fetched as tensors on the device."""

    def __init__(self, prepared: list[Source], encoded: list[Source], present: np.ndarray) -> None:
        self.prepared, self.encoded, self.present = prepared, encoded, present
        self.device = prepared[0].device
        self.weights = torch.ones(len(prepared), dtype=torch.float32, device=self.device)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: np.ndarray) -> Rows:
        taken = {source: source[rows] for source in self._sources()}
        prepared, encoded = ([taken[each] for each in side] for side in (self.prepared, self.encoded))
        return Rows(prepared, encoded, torch.as_tensor(self.present[rows], device=self.device), self.weights)

    @property
    def is_held(self) -> bool:
        return all(source.matrix is not None for source in self._sources())

    def hold(self) -> None:
        """Cache whole views on the device, as far as they fit in a fixed share of its memory."""
        room = _RESIDENT_SHARE_OF_MEMORY * total_bytes(self.device)
        for source in self._sources():
            size = 4 * source.shape[0] * source.shape[1]
            if source.is_compact and size <= room:
                room -= size
                source.hold()

    def weigh(self, weights: Sequence[float] | np.ndarray) -> None:
        """Multiply each prepared view's variance by its weight. To be called once."""
        self.weights = self.weights.new_tensor(weights)
        for source, weight in zip(self.prepared, weights, strict=True):
            source.scale(float(weight) ** 0.5)

    def impute(self, donors: np.ndarray) -> None:
        """Impute all missing views. In `donors`, [n, V, count], a present view's only donor is its sample."""
        for v, sources in enumerate(zip(self.prepared, self.encoded, strict=True)):
            if len(missing := np.flatnonzero(~self.present[:, v])):
                for source in dict.fromkeys(sources):
                    source.impute(missing, donors[:, v])

    def blocks(self, function: Callable[[Rows], Tensor], rows: slice) -> Iterator[Tensor]:
        """Apply `function`, which must treat rows independently, to a range of samples.

        Every call gets the same number of rows, so the last block is padded with a repeated row. BLAS rounds
        differently for different shapes, and a sample's result must not depend on how many came with it.
        """
        widest = max(source.shape[1] for source in self._sources())
        step = max(_READ_CELLS // widest // _INFERENCE_ROWS, 1) * _INFERENCE_ROWS
        for start in range(rows.start, rows.stop, step):
            count = min(step, rows.stop - start)
            samples = self[start + np.minimum(np.arange(count + -count % _INFERENCE_ROWS), count - 1)]
            with torch.no_grad():
                block = torch.cat([function(each) for each in samples.split(_INFERENCE_ROWS)])[:count]
            if not torch.stack(block.aminmax()).isfinite().all():
                row = start + int(block.isfinite().reshape(count, -1).all(dim=1).int().argmin())
                raise FloatingPointError(
                    f"The network's output for row {row} is not finite. Either that row holds values far "
                    "larger than the training data's, or training diverged in its last step."
                )
            yield block

    def map(self, function: Callable[[Rows], Tensor]) -> np.ndarray:
        """Apply `function` to all samples through `blocks`, and collect the results in a NumPy array."""
        results, done = np.empty(0), 0
        for block in (each.cpu().numpy() for each in self.blocks(function, slice(0, len(self)))):
            if not done:
                need = f"the results of {len(self):,} samples: pass them in parts"
                require_memory(HOST, {need: len(self) * block[0].nbytes})
                results = np.empty((len(self), *block.shape[1:]), block.dtype)
            results[done : done + len(block)] = block
            done += len(block)
        return results

    def _sources(self) -> list[Source]:
        return list(dict.fromkeys(self.prepared + self.encoded))
