"""A fit's hyperparameters. Files store them, so a new field's default must suit files that lack it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np

from .options import one_of, real_number, whole_number

LOSSES = ("sgcl", "sgcl_without_s", "standard", "standard_with_s")
FORMS = ("symmetric", "printed")

GCFAGG, DSIMVC_PLUS_PLUS, DSIMVC = "GCFAgg", "DSIMVCPlusPlus", "DSIMVC"  # as files name them


def _gcfagg_only(default: Any) -> Any:
    return field(default=default, metadata={"methods": (GCFAGG,)})


def _imputing_only(default: Any) -> Any:
    return field(default=default, metadata={"methods": (DSIMVC_PLUS_PLUS, DSIMVC)})


@dataclass(kw_only=True)
class Settings:
    method: str = field(metadata={"methods": ()})
    scaling: str | Sequence[str]
    view_weights: str | Sequence[float]
    input_width: int | None
    hidden_widths: Sequence[int]
    latent_width: int
    feature_width: int
    feedforward_width: int
    block_views: int | None = None  # the block is at most this many latents wide. None: no limit
    dropout: float
    input_noise: float
    neighbours: int = 10
    neighbour_share: float
    learning_rate: float
    decay_share: float
    batch_size: int | None
    pretrain_epochs: int
    steps: int | None  # None: the number of samples decides
    pool_size: int = 5000
    sample_size: int | None = None  # how many rows the model is fitted on. None: all
    clustering: str
    kmeans_starts: int = 10
    consensus_length: float = 1.0  # the norm of c in the embedding that is clustered

    reconstruction: bool = _gcfagg_only(False)
    loss: str = _gcfagg_only("sgcl")
    form: str = _gcfagg_only("symmetric")
    temperature: float = _gcfagg_only(0.5)
    epochs: int | None = _gcfagg_only(None)  # if given, it wins over `steps`
    anchors: int = _gcfagg_only(1024)
    affinity_floor: float | None = _gcfagg_only(None)  # None: the loss's S is the block's attention

    assignment_width: int | None = _imputing_only(None)  # None: the number of clusters
    # The scout is a preliminary network. The first kNN imputation searches its features instead of the views.
    scout_pretrain_epochs: int = _imputing_only(0)
    scout_epochs: int = _imputing_only(0)
    donors: int = _imputing_only(3)  # the k of the kNN imputation
    refresh_every: int = _imputing_only(10)
    views_length: float | None = _imputing_only(None)  # scales the embedding's views. None: unit norm
    weight_source: str = _imputing_only("learned")  # g is "learned", or from the agreement of "donors"
    weight_every: int | None = _imputing_only(None)  # steps between updates of a learned g. None: g is 1
    weight_learning_rate: float = _imputing_only(4e-4)
    trial_step: float = _imputing_only(1e-3)
    longest_feature: float = _imputing_only(3**0.5)

    def __post_init__(self) -> None:
        """Check every field, and make it a plain value that JSON can hold."""
        if self.epochs is not None:
            self.steps = None
        if not isinstance(self.scaling, str | list | tuple):
            raise ValueError(f"scaling must be a name or a list of names, not {self.scaling!r}.")
        if not isinstance(self.hidden_widths, list | tuple):
            raise ValueError(f"hidden_widths must be a list of widths, not {self.hidden_widths!r}.")
        if not isinstance(self.reconstruction, bool):
            raise ValueError(f"reconstruction must be True or False, not {self.reconstruction!r}.")
        self.hidden_widths = [whole_number("Each hidden width", w, least=1) for w in self.hidden_widths]
        self.view_weights = _checked_view_weights(self.view_weights)
        self._at_least(latent_width=1, feature_width=1, feedforward_width=1, neighbours=1, anchors=1)
        self._at_least(pretrain_epochs=0, scout_pretrain_epochs=0, scout_epochs=0)
        self._at_least(pool_size=2, kmeans_starts=1, donors=1, refresh_every=1)
        self._none_or_at_least(steps=0, epochs=0, batch_size=2, input_width=1, block_views=1)
        self._none_or_at_least(assignment_width=2, weight_every=1, sample_size=2)
        for name in ("learning_rate", "temperature", "weight_learning_rate", "trial_step", "longest_feature"):
            setattr(self, name, real_number(name, getattr(self, name), positive=True))
        self.input_noise = real_number("input_noise", self.input_noise)
        self.consensus_length = real_number("consensus_length", self.consensus_length)
        if self.views_length is not None:
            self.views_length = real_number("views_length", self.views_length, positive=True)
        if self.affinity_floor is not None:
            self.affinity_floor = real_number("affinity_floor", self.affinity_floor, below=1)
        for name in ("dropout", "neighbour_share", "decay_share"):
            setattr(self, name, real_number(name, getattr(self, name), below=1))
        one_of("loss", self.loss, LOSSES)
        one_of("weight_source", self.weight_source, ("learned", "donors"))
        one_of("form", self.form, FORMS)
        one_of("clustering", self.clustering, ("graph", "kmeans", *["assignments"] * self.imputes))
        if self.clustering == "assignments" and self.assignment_width:
            raise ValueError("With clustering='assignments', n_clusters sets assignment_width: leave it out.")

    @property
    def imputes(self) -> bool:
        return self.method != GCFAGG

    @property
    def has_consensus(self) -> bool:
        """Whether a consensus is trained. DSIMVC and the standard losses contrast pairs of views instead."""
        return self.method != DSIMVC and self.loss.startswith("sgcl")

    def as_dict(self) -> dict[str, Any]:
        """The fields that this method has, as users see them and files store them."""
        values = asdict(self)
        return {
            each.name: values[each.name]
            for each in fields(self)
            if self.method in each.metadata.get("methods", (self.method,))
        }

    def overridden(self, overrides: Mapping[str, Any] | None) -> "Settings":
        """A copy with the user's `settings` applied."""
        if not isinstance(overrides, Mapping | None):
            raise ValueError(f"settings must be a dict or None, not {overrides!r}.")
        changes = dict(overrides or {})
        for name in changes:
            one_of("Each key of settings", name, self.as_dict())
        if changes.get("steps") is not None:
            changes.setdefault("epochs", None)
        # An untrained network only adds noise.
        if 0 in (changes.get("steps"), changes.get("epochs")) and not self.pretrain_epochs:
            changes.setdefault("consensus_length", 0.0)
        return replace(self, **changes)

    def _at_least(self, **least: int) -> None:
        for name, lowest in least.items():
            setattr(self, name, whole_number(name, getattr(self, name), least=lowest))

    def _none_or_at_least(self, **least: int) -> None:
        self._at_least(**{name: lowest for name, lowest in least.items() if getattr(self, name) is not None})


def _checked_view_weights(weights: Any) -> str | list[float]:
    if isinstance(weights, str):
        return one_of("view_weights, if not a list of numbers,", weights, ("agreement", "equal"))
    if not isinstance(weights, list | tuple) and np.ndim(weights) != 1:
        raise ValueError(f"view_weights must be a list with a number for each view, not {weights!r}.")
    numbers = [real_number("Each of view_weights", weight) for weight in weights]
    if not any(numbers):
        raise ValueError(f"At least one of view_weights must be above 0, but they are {numbers}.")
    return numbers
