"""The public data sets, and the results files that let a benchmark continue where it stopped."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gcfagg
from gcfagg._store.atomic import atomic_path

# The file, and the views to take where it holds others too or names them freely.
SUITE: dict[str, tuple[str, list[str] | None]] = {
    "MNIST-USPS": ("MNIST_USPS.mat", None),
    "Hdigit": ("Hdigit.mat", None),
    "Synthetic3d": ("synthetic3d.mat", None),
    "Prokaryotic": ("prokaryotic_named.mat", ["text", "proteome_comp", "gene_repert"]),
    "BDGP": ("BDGP.mat", None),
    "NGs": ("NGs.mat", None),
    "UCI handwritten": ("mfeat_csv", None),
    "Cora": ("Cora_named.mat", ["coracites", "coracontent"]),
    "Scene-15": ("Scene-15.mat", None),
    "BBCSport": ("BBCSport.mat", None),
}
FILES = SUITE | {"reduced CCV": ("CCV_20d.mat", None)}


@dataclass
class Labelled:
    views: list[Any]
    classes: np.ndarray  # numbered from 0

    @property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled([view[rows] for view in self.views], self.classes[rows])

    def scores(self, clusters: np.ndarray) -> dict[str, float]:
        return {
            name: round(value, 4) for name, value in gcfagg.metrics.scores(self.classes, clusters).items()
        }


def load_labelled(folder: Path, name: str) -> Labelled:
    """In the file's order."""
    file, views = FILES[name]
    data = gcfagg.load(folder / file, views=views)
    return Labelled(data.views, np.unique(np.asarray(data.labels), return_inverse=True)[1])


def load_shuffled(folder: Path, name: str, seed: int) -> Labelled:
    """Most of the files are sorted by class, which no method may profit from."""
    data = load_labelled(folder, name)
    return data.take(np.random.default_rng(seed).permutation(len(data.classes)))


class Results:
    """A JSON list with one run on each line, saved after every run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[dict[str, Any]] = json.loads(path.read_text()) if path.exists() else []

    def where(self, **key: Any) -> list[dict[str, Any]]:
        return [row for row in self.rows if all(row.get(name) == value for name, value in key.items())]

    def add(self, row: dict[str, Any]) -> None:
        print(json.dumps(row), flush=True)
        self.rows.append(row)
        with atomic_path(self.path) as temporary:
            temporary.write_text("[\n" + ",\n".join(map(json.dumps, self.rows)) + "\n]\n")
