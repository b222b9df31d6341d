"""Which rows a step gets."""

import numpy as np

from .randomness import generator


def actual_batch_size(batch_size: int | None, n_samples: int) -> int:
    return min(batch_size or n_samples, n_samples)


class ShuffledBatches:
    """Each epoch is a new shuffle of `rows`, cut into batches; the short one at its end is dropped."""

    def __init__(self, rows: np.ndarray, batch_size: int | None, seed: int, purpose: str = "epoch") -> None:
        self.size = actual_batch_size(batch_size, len(rows))
        self.per_epoch = len(rows) // self.size
        self._shuffle = lambda epoch: generator(seed, purpose, epoch).permutation(rows)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def rows_reached(self, steps: int) -> np.ndarray:
        """All the rows that the first `steps` steps may get."""
        order = self._shuffle(0)
        return np.sort(order if steps > self.per_epoch else order[: steps * self.size])

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._shuffle(epoch)
        return self._order[batch * self.size : (batch + 1) * self.size]
