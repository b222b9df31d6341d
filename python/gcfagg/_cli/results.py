"""Writing what a fit found."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import folder
from .csv_files import save_table
from .outcome import Outcome


def save(outcome: Outcome, summary: dict[str, Any], out: Path) -> None:
    model = outcome.model
    writers: dict[str, Callable[[Path], object]] = {
        folder.LABELS: lambda path: save_table(path, outcome.labels),
        folder.CLUSTERS: lambda path: save_table(path, outcome.clusters),
        folder.EXPLANATION: lambda path: save_table(path, outcome.features()),
        folder.EMBEDDING: lambda path: folder.save_array(path, model.embedding_),
        folder.MODEL: model.save,
        folder.SUMMARY: lambda path: path.write_text(json.dumps(summary, indent=2) + "\n"),
    }
    if model.cluster_scores_:
        writers[folder.CANDIDATES] = lambda path: save_table(path, outcome.candidates())
    folder.write_together(out, writers)
    for name in set(folder.RESULTS) - set(writers):  # they describe the run that was just replaced
        (out / name).unlink(missing_ok=True)
