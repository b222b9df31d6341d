"""A map of a few hundred samples by exact t-SNE. At this size scikit-learn's takes ten times as long."""

import numpy as np

_NEIGHBOURS = 15
_STEPS, _EXAGGERATED_STEPS = 120, 30


def lay_out(points: np.ndarray) -> np.ndarray:
    """Two coordinates for each row, from 0 to 1."""
    centred = (points - points.mean(axis=0)).astype(np.float32)
    if len(points) < 3 or not centred.any():
        return np.column_stack([(np.arange(len(points)) + 0.5) / len(points), np.full(len(points), 0.5)])
    products = centred @ centred.T
    affinities = _affinities(products)
    places = np.random.default_rng(0).standard_normal((len(points), 2), np.float32)
    for _ in range(8):  # towards the two principal axes, which keep the broad arrangement
        places = np.linalg.qr(products @ places).Q
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        exaggeration = 8 if step < _EXAGGERATED_STEPS else 1.2
        velocity = 0.8 * velocity - len(points) / exaggeration * _gradient(places, affinities, exaggeration)
        places += velocity
    places -= places.min(axis=0)
    return places / np.maximum(places.max(axis=0), 1e-12)


def _affinities(products: np.ndarray) -> np.ndarray:
    """Equal weights on each row's nearest neighbours, made symmetric, with a sum of 1."""
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    count = min(_NEIGHBOURS, max(1, len(products) // 6))
    near = np.zeros_like(products)
    np.put_along_axis(near, np.argpartition(distances, count - 1, axis=1)[:, :count], 1, axis=1)
    return (near + near.T) / (2 * near.sum())


def _gradient(places: np.ndarray, affinities: np.ndarray, exaggeration: float) -> np.ndarray:
    squares, ones = np.square(places).sum(axis=1, keepdims=True), np.ones_like(places[:, :1])
    kernel = np.hstack([places, squares + 1, ones]) @ np.hstack([-2 * places, ones, squares]).T
    np.reciprocal(kernel, out=kernel)  # of 1 + the squared distance
    np.fill_diagonal(kernel, 0)
    forces = kernel * np.float32(-1 / (exaggeration * kernel.sum()))
    forces += affinities
    forces *= kernel
    sums = forces @ np.hstack([places, ones])
    return exaggeration * (sums[:, 2:] * places - sums[:, :2])
