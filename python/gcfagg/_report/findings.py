"""What the page is made from."""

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
    size: int
    stability: float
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
    agreement: float  # the share of its samples that it alone puts in their cluster


@dataclass(frozen=True, kw_only=True)
class Findings:
    title: str
    has_structure: bool
    n_clusters: int
    clusters: Sequence[Cluster]  # those that have members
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
    unusual: Sequence[tuple[str, int, float]] = ()  # the id, cluster and novelty of the strangest samples
    n_unusual: int = 0
    classes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # each one's members in each cluster
    scores: Mapping[str, float] = field(default_factory=dict)
    facts: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
