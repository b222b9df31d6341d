"""The settings of each method's two presets: the default, and its paper's."""

from typing import Any

from .options import one_of
from .settings import GCFAGG, Settings

_DEFAULT: dict[str, Any] = {
    "scaling": "auto",
    "view_weights": "agreement",
    "latent_width": 32,
    "feature_width": 32,
    "dropout": 0.0,
    "input_noise": 0.5,
    "decay_share": 0.5,
    "pretrain_epochs": 0,
    "steps": None,
    "sample_size": 50_000,
    "clustering": "graph",
}
_GCFAGG_DEFAULT: dict[str, Any] = _DEFAULT | {
    "input_width": 64,
    "hidden_widths": [256],
    "feedforward_width": 128,
    "block_views": 6,
    "neighbour_share": 0.6,
    "affinity_floor": 0.3,
    "learning_rate": 4e-3,
    "batch_size": 128,
}
_IMPUTING_DEFAULT: dict[str, Any] = _DEFAULT | {
    "hidden_widths": [192],
    "feedforward_width": 64,
    "block_views": 3,
    "neighbour_share": 0.5,
    "learning_rate": 4e-3,
    "batch_size": 256,
    "donors": 15,
    "views_length": 0.7,
    "weight_source": "donors",
    "weight_every": 15,
    "weight_learning_rate": 1e-2,
    "longest_feature": 2.5,
}

_PAPER: dict[str, Any] = {
    "view_weights": "equal",
    "input_width": None,
    "hidden_widths": [500, 500, 2000],
    "latent_width": 512,
    "feature_width": 128,
    "feedforward_width": 256,
    "dropout": 0.1,
    "input_noise": 0.0,
    "neighbour_share": 0.0,
    "learning_rate": 3e-4,
    "decay_share": 0.0,
    "batch_size": 256,
}
_GCFAGG_PAPER: dict[str, Any] = _PAPER | {
    "scaling": "none",
    "reconstruction": True,
    "pretrain_epochs": 200,
    "epochs": 100,
    "steps": None,
    "clustering": "kmeans",
    "kmeans_starts": 100,
}
_IMPUTING_PAPER: dict[str, Any] = _PAPER | {
    "scaling": "minmax",
    "scout_pretrain_epochs": 200,
    "scout_epochs": 30,
    "pretrain_epochs": 100,
    "steps": 100,
    "weight_every": 1,
    "clustering": "assignments",
}


def preset(method: str, name: str, n_samples: int) -> Settings:
    if one_of("preset", name, ("default", "paper")) == "paper":
        return Settings(method=method, **_GCFAGG_PAPER if method == GCFAGG else _IMPUTING_PAPER)
    if method == GCFAGG:
        return Settings(method=method, **_GCFAGG_DEFAULT)
    # The later principal components of few samples are mostly noise, which would spoil the kNN imputation.
    width, between_searches = _clamp(n_samples // 16, 16, 128), _clamp(n_samples // 640 * 10, 40, 120)
    return Settings(method=method, input_width=width, refresh_every=between_searches, **_IMPUTING_DEFAULT)


def training_steps(settings: Settings, n_samples: int, per_epoch: int) -> int:
    """The number of steps after any pretraining."""
    if settings.epochs is not None:
        return settings.epochs * per_epoch
    if settings.steps is not None:
        return settings.steps
    return _clamp(n_samples // 8, 150, 1000) if settings.imputes else _clamp(40 * per_epoch, 150, 1600)


def _clamp(value: int, least: int, most: int) -> int:
    return min(max(value, least), most)
