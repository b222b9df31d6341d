import numpy as np
import pytest

from gcfagg import DSIMVCPlusPlus, datasets

SMALL = {"hidden_widths": [16], "latent_width": 8, "feature_width": 8, "feedforward_width": 8}
SHORT = {"steps": 6, "refresh_every": 2, "weight_every": 2, "kmeans_starts": 2}
SHORT_PAPER = {"scout_pretrain_epochs": 1, "scout_epochs": 1, "pretrain_epochs": 1}


@pytest.fixture(scope="session")
def classes():
    return np.repeat(np.arange(3), 30)


@pytest.fixture
def views(classes):
    rng = np.random.default_rng(0)
    return [4 * np.eye(3, width)[classes] + rng.normal(0, 0.4, (90, width)) for width in (6, 4, 5)]


@pytest.fixture
def present():
    return datasets.make_mask(90, 3, 0.4, random_state=0)


@pytest.fixture
def holed(views, present):
    return datasets.apply_mask(views, present)


@pytest.fixture
def learning():
    """Settings with which a small model gets as far as learning the clusters."""
    widths = {"hidden_widths": [64], "latent_width": 32, "feature_width": 16}
    return widths | {"steps": 30, "learning_rate": 5e-3, "refresh_every": 20, "weight_every": 20}


@pytest.fixture
def small():
    """Makes an estimator that fits in a fraction of a second."""

    def make(n_clusters=3, *, kind=DSIMVCPlusPlus, preset="default", settings=(), **options):
        settings = SMALL | SHORT | (SHORT_PAPER if preset == "paper" else {}) | dict(settings)
        options = {"random_state": 0, "device": "cpu"} | options
        return kind(n_clusters, preset=preset, settings=settings, **options)

    return make
