"""The data's rows as preprocessed tensors on the device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .._data import Views
from .blocks import dense_blocks
from .devices import upload
from .memory import HOST, require_memory, total_bytes
from .preprocessing import Preprocessing

_RESIDENT_SHARE_OF_MEMORY = 0.25
_INFERENCE_ROWS = 256


class Inputs:
    """Preprocessed rows of every view. A missing view's row is finite, and the same whatever it held."""

    def __init__(self, data: Views, preprocessing: Preprocessing, device: torch.device) -> None:
        self.data = data
        self.preprocessing = preprocessing
        self.device = device
        self._resident: dict[int, Tensor] = {}

    def keep_on_device(self) -> None:
        """Preprocess views once and for all, unless that would make a whole sparse or mapped view dense."""
        room, n_samples = _RESIDENT_SHARE_OF_MEMORY * total_bytes(self.device), self.data.n_samples
        for v, (view, width) in enumerate(
            zip(self.data.views, self.preprocessing.output_widths, strict=True)
        ):
            dense_in_memory = isinstance(view, np.ndarray) and not isinstance(view, np.memmap)
            size = 4 * n_samples * width
            if size <= room and (dense_in_memory or width < view.shape[1]):
                room -= size
                self._resident[v] = torch.empty(n_samples, width, dtype=torch.float32, device=self.device)
                for rows in dense_blocks(n_samples, view.shape[1]):
                    self._resident[v][rows] = self._read(v, rows)

    def __getitem__(self, rows: np.ndarray) -> list[Tensor]:
        return [self.view(v, rows) for v in range(self.data.n_views)]

    def view(self, view: int, rows: np.ndarray) -> Tensor:
        if view in self._resident:
            return self._resident[view].index_select(0, upload(rows, self.device))
        return self._read(view, rows)

    @torch.no_grad()
    def map(self, function: Callable[[list[Tensor], Tensor], Tensor]) -> np.ndarray:
        """Apply `function(views, present)`, which must treat rows independently, to all samples.

        Every block has the same size, the last by repeating a row: BLAS rounds differently for different
        shapes, and a sample's result must not depend on how many came with it.
        """
        n_samples, results = self.data.n_samples, np.empty(0)
        for start in range(0, n_samples, _INFERENCE_ROWS):
            rows = np.minimum(np.arange(start, start + _INFERENCE_ROWS), n_samples - 1)
            block = function(self[rows], upload(self.data.present[rows], self.device)).cpu().numpy()
            for row in rows[~np.isfinite(block).reshape(len(rows), -1).all(axis=1)][:1]:
                raise FloatingPointError(
                    f"The network's output for row {row} is not finite. Either that row holds values far "
                    "larger than the training data's, or training diverged in its last step."
                )
            if start == 0:
                need = f"the results of {n_samples:,} samples: pass them in parts"
                require_memory(HOST, {need: n_samples * block[0].nbytes})
                results = np.empty((n_samples, *block.shape[1:]), block.dtype)
            results[start : start + _INFERENCE_ROWS] = block[: n_samples - start]
        return results

    def _read(self, view: int, rows: slice | np.ndarray) -> Tensor:
        return self.preprocessing[view](upload(self.data._rows(view, rows, dtype=np.float64), self.device))
