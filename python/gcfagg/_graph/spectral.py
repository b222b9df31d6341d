"""A graph's leading eigenvectors, and the diffusion map from which the loss's affinities S are computed."""

import numpy as np
from scipy import linalg, sparse

from .neighbours import diagonal

_SPARE_VECTORS = 6
_ROUNDS, _DEGREE = 4, 8
_LOWEST_VALUE = -0.6  # an approximate lower bound on the eigenvalues of a kNN graph's normalised adjacency
_DENSE_NODES = 300  # graphs up to this size get a full eigendecomposition
_DIFFUSION_WIDTH = 30
_DIFFUSION_STEPS = 3


def eigenvectors(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of the normalised adjacency, the largest first.

    Uses Chebyshev-filtered subspace iteration: each round damps all eigenvalues below those of the block.
    Lanczos could miss some of the equal eigenvalues that well-separated clusters have.
    """
    roots = diagonal(graph.sum(axis=1) ** -0.5)
    adjacency = (roots @ graph @ roots).tocsr().astype(np.float32)
    if adjacency.shape[0] <= max(_DENSE_NODES, 3 * count):
        values, vectors = np.linalg.eigh(adjacency.toarray())
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    vectors, damped_below = rng.standard_normal((graph.shape[0], count + _SPARE_VECTORS), np.float32), 0.5
    for _ in range(_ROUNDS):
        middle, radius = (damped_below + _LOWEST_VALUE) / 2, (damped_below - _LOWEST_VALUE) / 2
        earlier, vectors = vectors, (adjacency @ vectors - middle * vectors) / radius
        for _ in range(_DEGREE - 1):
            earlier, vectors = vectors, (adjacency @ vectors - middle * vectors) * (2 / radius) - earlier
        basis = linalg.qr(vectors, mode="economic", check_finite=False)[0]
        values, turn = np.linalg.eigh(basis.T @ (adjacency @ basis))
        values, vectors = values[::-1], basis @ turn[:, ::-1].copy()
        damped_below = min(max(float(values[-1]), 0.0), 0.97)
    return values[:count], vectors[:, :count]


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-20)


def diffusion_coordinates(graph: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """A diffusion map with unit rows. Two rows are alike if short random walks from their nodes end alike."""
    values, vectors = eigenvectors(graph, _DIFFUSION_WIDTH, rng)
    everywhere = unit_rows(np.sqrt(graph.sum(axis=1, dtype=np.float32))[None])[0]
    vectors = vectors - np.outer(everywhere, everywhere @ vectors)
    return unit_rows(vectors * values.clip(min=0) ** _DIFFUSION_STEPS)
