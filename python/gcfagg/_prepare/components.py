"""Randomised PCA of rows that come in blocks. Sparse blocks are never centred, and so stay sparse."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import linalg, sparse

from .blocks import Block, repeatable
from .columns import Columns

_SPARE_AXES = 16  # the oversampling of randomised PCA
_PASSES = 4
_FIRST_NOISE_AXIS = 40  # the earliest component, counted from 0, whose variance is taken for noise
_NEGLIGIBLE_VARIANCE = 1e-10  # as a share of the largest


class Centred:
    """The matrix (rows - mean) / spread, as an operator in float32."""

    def __init__(self, read: Callable[[], Iterable[Block]], columns: Columns, spread: np.ndarray) -> None:
        self.mean, self.spread, self.shape = columns.mean, spread, (columns.samples, len(spread))
        # Only a column without zeros can have an offset so large that float32 would lose its variation.
        self.offset = np.where(columns.nonzero == columns.samples, self.mean, 0)
        self.shift = ((self.mean - self.offset) / spread).astype(np.float32)
        self.blocks = repeatable(lambda: map(self._scaled, read()))

    def times(self, right: np.ndarray) -> np.ndarray:
        shift = self.shift @ right
        return np.concatenate([block @ right - shift * sparse.issparse(block) for block in self.blocks()])

    def transposed_times(self, left: np.ndarray) -> np.ndarray:
        total, uncentred, start = None, np.zeros(left.shape[1], np.float32), 0
        for block in self.blocks():
            part = left[start : start + block.shape[0]]
            total = block.T @ part if total is None else np.add(total, block.T @ part, out=total)
            uncentred += part.sum(axis=0) * sparse.issparse(block)
            start += block.shape[0]
        assert total is not None
        return linalg.blas.sger(-1, uncentred, self.shift, a=total.T, overwrite_a=True).T

    def _scaled(self, block: Block) -> Block:
        if not sparse.issparse(block):
            return ((block - self.mean) / self.spread).astype(np.float32)
        values = (block.data - self.offset[block.indices]) / self.spread[block.indices]
        scaled = sparse.csr_array(
            (values.astype(np.float32), block.indices.copy(), block.indptr.copy()), block.shape
        )
        scaled.eliminate_zeros()
        # This layout confines a product's random access to the smaller dense matrix, which fits in the cache.
        return scaled.tocsc() if block.shape[0] < block.shape[1] else scaled


def principal_axes(matrix: Centred, count: int, rng: np.random.Generator) -> np.ndarray:
    """Finds `count` principal axes by randomised subspace iteration, orthogonalising on the shorter side.

    Each axis is shortened so that its component loses the noise variance: that of the first component left
    out, or of `_FIRST_NOISE_AXIS` if that is later. Components therefore fade out, and their exact number
    matters little. An axis with no variance above the noise is zero.
    """
    wide = matrix.shape[0] < matrix.shape[1]
    out, back = (matrix.transposed_times, matrix.times) if wide else (matrix.times, matrix.transposed_times)
    side, noise_axis = min(matrix.shape), max(count, _FIRST_NOISE_AXIS)
    image = rng.standard_normal((side, min(noise_axis + _SPARE_AXES, side)), np.float32)
    for _ in range(_PASSES if image.shape[1] < side else 1):
        basis = linalg.qr(image, mode="economic", check_finite=False)[0]
        image = back(out(basis))
    basis = linalg.qr(image, mode="economic", check_finite=False)[0]
    far = out(basis)
    pieces = (piece.astype(np.float64) for piece in np.array_split(far, 1 + len(far) // 8192))
    squares, turn = np.linalg.eigh(sum(piece.T @ piece for piece in pieces))
    noise = max(squares[-1 - noise_axis], 0) if noise_axis < len(squares) else 0
    squares, turn = squares[::-1][:count], turn[:, ::-1][:, :count]
    # If all eigenvalues are equal, as for one-hot columns, subtracting the noise in full would leave nothing.
    noise = min(noise, 0.9 * squares[0])
    real = squares > max(noise, _NEGLIGIBLE_VARIANCE * squares[0])
    lengths = np.sqrt((1 - noise / squares[real]) / (squares[real] if wide else 1))
    padded = np.zeros((len(turn), count), np.float32)
    padded[:, np.flatnonzero(real)] = turn[:, real] * lengths
    return (far if wide else basis) @ padded
