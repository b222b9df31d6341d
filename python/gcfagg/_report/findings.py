"""The data that the report's template displays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One feature in one cluster."""

    name: str
    view: str
    effect: float  # from −1 to 1, or NaN
    value: str
    rest_value: str


@dataclass(frozen=True, kw_only=True)
class Cluster:
    number: int
    name: str
    description: str = ""  # set only if the user named the cluster
    size: int
    stability: float  # NaN if the model is too old to tell
    is_stable: bool
    features: Sequence[Feature]
    view_shares: Sequence[float]
    typical: Mapping[str, Sequence[str]]  # by sample id, the values of `features`
    profile: Sequence[Feature]  # the heat map's rows, which are the same features in every cluster


@dataclass(frozen=True, kw_only=True)
class View:
    name: str
    n_columns: int
    n_missing: int
    preparation: str
    agreement: float  # the share of samples that this view alone assigns to their final cluster


@dataclass(frozen=True, kw_only=True)
class Level:
    heading: str
    labels: np.ndarray  # every level labels the same samples
    is_present: bool = False  # True for the clustering that the report describes


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """An outcome in one cluster. Its figures are NaN where too few members have a value."""

    mean: float
    low: float
    high: float
    count: int
    mean_text: str
    interval_text: str
    lift_text: str


@dataclass(frozen=True, kw_only=True)
class Measure:
    """The mean of an outcome, or the rate of one of its values."""

    name: str
    overall: float
    overall_text: str
    estimates: Sequence[Estimate]  # in the order of the clusters


@dataclass(frozen=True, kw_only=True)
class Findings:
    title: str
    has_structure: bool | None  # None if the model is too old to tell
    n_clusters: int
    clusters: Sequence[Cluster]  # empty clusters are omitted
    views: Sequence[View]
    # A few hundred samples with some of every cluster: their embedding, their clusters, and S among them.
    points: np.ndarray
    point_clusters: np.ndarray
    structure: np.ndarray | None = None
    history: Mapping[str, Sequence]
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    candidates: Mapping[int, float] = field(default_factory=dict)  # the score of each number of clusters
    score_name: str = "score"
    edits: Sequence[str] = ()  # the options of each `gcfagg edit` since the fit
    levels: Sequence[Level] = ()  # coarsest first
    level_weights: np.ndarray | None = None  # sampling weights of the levels' samples, if subsampled
    outcomes: Sequence[Measure] = ()
    n_more_outcomes: int = 0  # the number of rarer values, which appear only in outcomes.csv
    unusual: Sequence[tuple[str, int, float]] = ()  # id, cluster and novelty of the most novel samples
    n_unusual: int = 0
    classes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # each class's count per cluster
    scores: Mapping[str, float] = field(default_factory=dict)
    facts: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
