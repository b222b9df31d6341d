"""Principal axes of rows that come in blocks. Sparse blocks are never centred, and so stay sparse."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import linalg, sparse

from .blocks import Block

_SPARE_AXES = 16
_PASSES = 4
_KEPT_BYTES = 2**28
_NEGLIGIBLE_VARIANCE = 1e-10  # as a share of the largest


class Centred:
    """The matrix (rows - mean) / spread, as an operator in float32."""

    def __init__(
        self, read: Callable[[], Iterable[Block]], n_rows: int, mean: np.ndarray, spread: np.ndarray
    ) -> None:
        self.read, self.mean, self.spread = read, mean, spread
        self.shape = n_rows, len(mean)
        self.kept: list[tuple[Block, np.ndarray | None]] | None = []
        size = 0
        for block in read():
            size += 8 * block.nnz if sparse.issparse(block) else 4 * block.size
            if size > _KEPT_BYTES:
                self.kept = None
                break
            self.kept.append(self._scaled(block))

    def times(self, right: np.ndarray) -> np.ndarray:
        parts = [block @ right - (0 if shift is None else shift @ right) for block, shift in self._blocks()]
        return np.concatenate(parts)

    def transposed_times(self, left: np.ndarray) -> np.ndarray:
        total, start = None, 0
        for block, shift in self._blocks():
            part = left[start : start + block.shape[0]]
            product = block.T @ part
            if shift is not None:
                product = linalg.blas.sger(-1, part.sum(axis=0), shift, a=product.T, overwrite_a=True).T
            total = product if total is None else np.add(total, product, out=total)
            start += block.shape[0]
        assert total is not None
        return total

    def _blocks(self) -> Iterator[tuple[Block, np.ndarray | None]]:
        return map(self._scaled, self.read()) if self.kept is None else iter(self.kept)

    def _scaled(self, block: Block) -> tuple[Block, np.ndarray | None]:
        """The block, and what is still to be taken from each of its rows."""
        if not sparse.issparse(block):
            return ((block - self.mean) / self.spread).astype(np.float32), None
        # Only a column without zeros can have an offset so large that float32 would lose its variation.
        full = np.bincount(block.indices, minlength=self.shape[1]) == block.shape[0]
        values = (block.data - (self.mean * full)[block.indices]) / self.spread[block.indices]
        scaled = sparse.csr_array((values.astype(np.float32), block.indices, block.indptr), block.shape)
        return scaled, (self.mean * ~full / self.spread).astype(np.float32)


def principal_axes(matrix: Centred, count: int, rng: np.random.Generator) -> np.ndarray:
    """By subspace iteration, orthogonalised on the matrix's shorter side. Axes of no variance are zero."""
    wide = matrix.shape[0] < matrix.shape[1]
    out, back = (matrix.transposed_times, matrix.times) if wide else (matrix.times, matrix.transposed_times)
    side = min(matrix.shape)
    image = rng.standard_normal((side, min(count + _SPARE_AXES, side)), np.float32)
    for _ in range(_PASSES if image.shape[1] < side else 1):
        basis = linalg.qr(image, mode="economic", check_finite=False)[0]
        image = back(out(basis))
    basis = linalg.qr(image, mode="economic", check_finite=False)[0]
    far = out(basis)
    pieces = (piece.astype(np.float64) for piece in np.array_split(far, 1 + len(far) // 8192))
    squares, turn = np.linalg.eigh(sum(piece.T @ piece for piece in pieces))
    squares, turn = squares[::-1][:count], turn[:, ::-1][:, :count]
    real = squares > _NEGLIGIBLE_VARIANCE * squares[0]
    padded = np.zeros((len(turn), count), np.float32)
    padded[:, np.flatnonzero(real)] = turn[:, real] / (np.sqrt(squares[real]) if wide else 1)
    return (far if wide else basis) @ padded
