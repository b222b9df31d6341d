"""The table of docs/new-data.md."""

import json
from pathlib import Path

import pandas as pd

from .markdown import share, table

RESULT = Path(__file__).parents[1] / "results" / "label_transfer.json"
_HEADINGS = {
    "clusters": "Named clusters",
    "clusters by scanpy": "The same, by scanpy",
    "types": "Cell types by kNN",
    "types by scanpy": "The same, by scanpy",
}


def tables() -> dict[str, str]:
    result = json.loads(RESULT.read_text())
    runs, rows = pd.DataFrame(result["runs"]), []
    for query, own in runs.groupby("query", sort=False):
        means = own.groupby("data", sort=False)[list(_HEADINGS)].mean()
        for name, scores in [*means.iterrows(), ("**Mean**", means.mean())]:
            rows.append([name, query, *(share(score, 3) for score in scores)])
    versions = " and ".join(f"{name} {version}" for name, version in result["versions"].items())
    conditions = (
        f"`python benchmarks/label_transfer.py DATA` gives the mean of {runs.seed.nunique()} splits, each of "
        f"at most {runs.cells.max():,} cells, with {versions}."
    )
    return {"transfer": f"{table(['Data', 'Query has', *_HEADINGS.values()], rows)}\n\n{conditions}"}
