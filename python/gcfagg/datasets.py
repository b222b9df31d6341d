"""Multi-view data that needs no download, and masks that take views away from samples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.datasets import load_digits

__all__ = ["apply_mask", "load_digit_views", "make_mask", "make_views"]

_Seed = int | np.random.Generator | None


def load_digit_views() -> tuple[list[np.ndarray], np.ndarray]:
    """Three views of scikit-learn's 1,797 handwritten digits, and the digit that each shows.

    The views are the 64 pixels, histograms of edge directions (128 columns), and the ink in each row and
    column with its distance from each border (48 columns). The images are E. Alpaydin and C. Kaynak's
    "Optical Recognition of Handwritten Digits", from the UCI Machine Learning Repository.

    Returns:
        A list of three float32 arrays, [1797, d], and the digits, [1797].

    Examples:
        >>> from gcfagg import datasets
        >>> views, digits = datasets.load_digit_views()
        >>> [view.shape for view in views], digits[:3]
        ([(1797, 64), (1797, 128), (1797, 48)], array([0, 1, 2]))
    """
    digits = load_digits()
    images = digits.images / 16
    views = [digits.data / 16, _edge_histograms(images), _profiles(images)]
    return [view.astype(np.float32) for view in views], digits.target


def _edge_histograms(images: np.ndarray) -> np.ndarray:
    """The strength of the edges in each of 8 directions, within each 2 × 2 cell."""
    down, across = np.gradient(np.pad(images, [(0, 0), (1, 1), (1, 1)]), axis=(1, 2))
    angles = np.arange(8) * np.pi / 4
    along = down[:, 1:-1, 1:-1, None] * np.sin(angles) + across[:, 1:-1, 1:-1, None] * np.cos(angles)
    cells = np.maximum(along, 0).reshape(-1, 4, 2, 4, 2, 8).sum(axis=(2, 4))
    return cells.reshape(len(images), -1)


def _profiles(images: np.ndarray) -> np.ndarray:
    parts = []
    for lines in (images, images.transpose(0, 2, 1)):
        blank = lines < 0.25
        margins = [blank.cumprod(axis=2).mean(axis=2), blank[:, :, ::-1].cumprod(axis=2).mean(axis=2)]
        parts += [lines.mean(axis=2), *margins]
    return np.hstack(parts)


def make_views(
    n_samples: int = 300,
    n_clusters: int = 3,
    *,
    widths: Sequence[int] = (20, 12),
    noise: float = 0.5,
    random_state: _Seed = None,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Generate views that share Gaussian clusters of near-equal size, with rows in random order.

    In each view the clusters have centres of their own, drawn from a standard normal distribution.

    Args:
        n_samples, n_clusters: The numbers of samples and of clusters.
        widths: Each view's number of columns.
        noise: The standard deviation of the normal noise that a sample adds to its centre.
        random_state: A seed, a numpy generator, or None for a new seed.

    Returns:
        A list of float32 arrays, [n_samples, width], and each sample's cluster, [n_samples].

    Examples:
        >>> from gcfagg import datasets
        >>> views, classes = datasets.make_views(100, 4, widths=[5, 8], random_state=0)
        >>> [view.shape for view in views], classes.shape
        ([(100, 5), (100, 8)], (100,))
    """
    if not 1 <= n_clusters <= n_samples:
        raise ValueError(f"n_clusters must be from 1 to n_samples ({n_samples}), not {n_clusters}")
    if len(widths) == 0 or min(widths) < 1:
        raise ValueError(f"widths must give each view at least one column, not {widths}")
    if not noise >= 0:
        raise ValueError(f"noise must not be negative, and is {noise}")
    generator = np.random.default_rng(random_state)
    labels = generator.permutation(n_samples) % n_clusters
    views = []
    for width in widths:
        centres = generator.standard_normal((n_clusters, width), dtype=np.float32)
        offsets = generator.standard_normal((n_samples, width), dtype=np.float32)
        views.append(centres[labels] + np.float32(noise) * offsets)
    return views, labels


def make_mask(n_samples: int, n_views: int, missing_rate: float, *, random_state: _Seed = None) -> np.ndarray:
    """Draw a mask of views that are missing completely at random.

    Args:
        n_samples, n_views: The mask's shape.
        missing_rate: The share of samples that are incomplete: exactly `round(missing_rate * n_samples)` of
            them. Each keeps a random subset of its views, of a size drawn evenly from 1 to n_views − 1.
        random_state: A seed, a numpy generator, or None for a new seed.

    Returns:
        Booleans, [n_samples, n_views], which are True where a sample has the view.

    Examples:
        >>> from gcfagg import datasets
        >>> present = datasets.make_mask(100, 3, missing_rate=0.25, random_state=0)
        >>> present.shape, int(present.all(axis=1).sum())
        ((100, 3), 75)
    """
    if not 0 <= missing_rate <= 1:
        raise ValueError(f"missing_rate is a share of the samples, from 0 to 1, not {missing_rate}")
    if n_views < 2 and missing_rate:
        raise ValueError(f"a sample can lack a view only if there are two or more, and n_views is {n_views}")
    generator = np.random.default_rng(random_state)
    incomplete = generator.permutation(n_samples)[: round(missing_rate * n_samples)]
    n_kept = generator.integers(1, max(n_views, 2), size=(len(incomplete), 1))
    present = np.ones((n_samples, n_views), dtype=bool)
    present[incomplete] = generator.permuted(np.arange(n_views) < n_kept, axis=1)
    return present


def apply_mask(views: Sequence[ArrayLike], present: ArrayLike) -> list[np.ndarray]:
    """Take views away from samples.

    Args:
        views: One matrix for each view, [n, d].
        present: Booleans, [n, V], as from `make_mask`.

    Returns:
        Dense floating-point copies of the views, with a row of NaN wherever `present` is False.

    Examples:
        >>> from gcfagg import datasets
        >>> datasets.apply_mask([[[1], [2]], [[3], [4]]], present=[[True, True], [True, False]])[1]
        array([[ 3.],
               [nan]])
    """
    mask = np.asarray(present, dtype=bool)
    arrays = [
        sparse.csr_array(view).toarray() if sparse.issparse(view) else np.asarray(view) for view in views
    ]
    if mask.ndim != 2 or [len(array) for array in arrays] != [mask.shape[0]] * mask.shape[1]:
        raise ValueError(
            f"present must be samples × views, but has shape {mask.shape} "
            f"for views of {[len(array) for array in arrays]} rows"
        )
    copies = [array.astype(np.result_type(array.dtype, np.float32)) for array in arrays]
    for copy, has_view in zip(copies, mask.T, strict=True):
        copy[~has_view] = np.nan
    return copies
