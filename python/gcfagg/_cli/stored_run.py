"""A finished run's folder, read back and checked."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._blocks import dense_blocks
from .._data.blank_rows import NO_CLUSTER
from .._estimators import load_model
from . import folder
from .summary import FORMAT_VERSION

TOLERANCE = 1e-3  # for embeddings and confidences, whose rounding differs between devices and releases
_SUMMARY_PARTS = ("data", "estimator", "settings", "training", "clusters", "versions", "kernels")


@dataclass(frozen=True)
class StoredRun:
    path: Path
    model: Any
    summary: dict[str, Any]
    labels: pd.DataFrame  # labels.csv as text, including blank rows
    is_kept: np.ndarray  # False for the blank rows
    embedding: np.ndarray  # without blank rows
    clusters: np.ndarray  # without blank rows

    def descriptions(self, labels: np.ndarray) -> dict[int, str]:
        """The stored descriptions of the clusters with unchanged members, by their number in `labels`."""
        if not (self.path / folder.CLUSTERS).exists():
            return {}
        table = _read_table(self.path / folder.CLUSTERS, ["cluster", "name"])
        said = dict(zip(table.cluster, table.get("description", table["name"]), strict=True))
        pairs = pd.DataFrame({"old": self.clusters, "new": labels}).drop_duplicates()
        same = pairs[~(pairs.old.duplicated(keep=False) | pairs.new.duplicated(keep=False))]
        return {new: said.get(str(old), "") for old, new in same.itertuples(index=False)}


def read_run(path: Path, device: str) -> StoredRun:
    for name in (folder.MODEL, folder.SUMMARY, folder.LABELS, folder.EMBEDDING):
        if not (path / name).is_file():
            raise FileNotFoundError(f"{path} is not the folder of a finished run: there is no {path / name}")
    summary, model = _read_summary(path / folder.SUMMARY), load_model(path / folder.MODEL, device)
    labels = _read_table(path / folder.LABELS, ["id", "cluster", "confidence"])
    is_kept = (labels.cluster != str(NO_CLUSTER)).to_numpy()
    try:
        embedding = np.load(path / folder.EMBEDDING, mmap_mode="r", allow_pickle=False)
        if len(embedding) != len(is_kept) or not is_kept.all():
            embedding = embedding[is_kept]
        clusters = labels.cluster[is_kept].astype(int).to_numpy()
        agree = _agree(model, embedding, clusters, labels.confidence[is_kept].astype(float).to_numpy())
    except (ValueError, IndexError, EOFError):
        agree = False
    if not agree:
        raise ValueError(
            f"{folder.LABELS}, {folder.EMBEDDING} and the model in {path} do not agree, as when a table was "
            f"sorted or changed by hand. `gcfagg predict {path} DATA... --out {path} --overwrite` writes the "
            "first two again."
        )
    return StoredRun(path, model, summary, labels, is_kept, embedding, clusters)


def _agree(model: Any, embedding: np.ndarray, clusters: np.ndarray, confidence: np.ndarray) -> bool:
    """Whether the model reproduces the stored confidences from the stored embedding.

    This detects a reordered labels.csv: only the row order links its ids to the embedding.
    """
    if not len(embedding) or embedding.shape[1:] != model.get_feature_names_out().shape:
        return False
    for rows in dense_blocks(*embedding.shape):
        of_own = np.take_along_axis(model._model.probabilities(embedding[rows]), clusters[rows, None], 1)
        if not np.allclose(of_own[:, 0], confidence[rows], rtol=0, atol=TOLERANCE):
            return False
    return True


def _read_summary(path: Path) -> dict[str, Any]:
    try:
        summary = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    is_ours = isinstance(summary, dict) and all(part in summary for part in _SUMMARY_PARTS)
    if not is_ours or summary.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"{path} is no summary that this gcfagg knows. If a newer one wrote it, upgrade.")
    return dict(summary)


def _read_table(path: Path, needed: list[str]) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype=object, keep_default_na=False)
    except ValueError as error:
        raise ValueError(f"{path} is no longer as gcfagg wrote it: {error}") from error
    if absent := [name for name in needed if name not in table]:
        raise ValueError(f"{path} is no longer as gcfagg wrote it: it has no column {absent[0]!r}")
    return table
