import numpy as np
import preparation
import pytest


def test_mixing_is_0_for_separate_batches_and_1_where_only_classes_separate():
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 2
    batch = rng.random(600) < np.where(classes, 0.8, 0.3)
    points = rng.normal(size=(600, 2)) + 50 * classes[:, None]
    assert preparation.mixing(points, classes, batch) == pytest.approx(1, abs=0.05)
    assert preparation.mixing(points + 20 * batch[:, None], classes, batch) == 0
