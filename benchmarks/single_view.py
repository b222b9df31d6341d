"""Accuracy on single tables, beside k-means and the same pipeline without the network.

python benchmarks/single_view.py FOLDER

FOLDER holds corpus/, whose catalog.json lists labelled tables. All of a table's columns make one view.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pages.markdown import share, table
from sklearn.datasets import load_digits, load_iris

from gcfagg import Views
from gcfagg._compare.trial import Trial

RESULT = Path(__file__).parent / "results/single_view.jsonl"
METHODS = {"gcfagg": "GCFAgg", "no_network": "Without the network", "k-means": "k-means"}
SEEDS = range(3)


def data_sets(folder: Path) -> Iterator[tuple[str, Views]]:
    """Every table of the corpus, and every other set that has one view."""
    for entry in json.loads((folder / "corpus/catalog.json").read_text()):
        path = folder / "corpus" / entry["file"]
        if path.suffix == ".csv":
            rows = pd.read_csv(path)
            groups = entry["column_groups"] or {"all": rows.columns.drop(entry["label_column"])}
            columns = [column for group in groups.values() for column in group]
            yield entry["name"], Views(rows[columns], labels=rows[entry["label_column"]])
        elif len(entry["views"]) == 1:
            with np.load(path) as file:
                yield entry["name"], Views(file["view0"], labels=file["labels"])
    for name, bundled in (("iris", load_iris()), ("digits", load_digits())):
        yield name, Views(bundled.data, labels=bundled.target)


def tables() -> dict[str, str]:
    runs = pd.read_json(RESULT, lines=True)
    rows = []
    for (name, n, width), own in runs.groupby(["data", "samples", "columns"], sort=False):
        scores = (" / ".join(f"{x:.2f}" for x in own.ARI[own.method == method]) for method in METHODS)
        rows.append([name, f"{n:,} × {width:,}", *scores])
    rows.append(["Mean", "", *(share(runs.ARI[runs.method == method].mean(), 3) for method in METHODS)])
    return {"single_view": table(["Data", "Shape", *METHODS.values()], rows)}


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    lines = []
    for name, data in data_sets(Path(folder)):
        for seed in SEEDS:
            trial, run = Trial(data, seed), {"data": name, "samples": len(data), "columns": data.widths[0]}
            for method in METHODS:
                scores = trial.run(method, device="cpu")
                lines.append(
                    run | {"method": method, "seed": seed, "ACC": scores["ACC"], "ARI": scores["ARI"]}
                )
    RESULT.write_text("".join(json.dumps(line) + "\n" for line in lines))
    print(tables()["single_view"])


if __name__ == "__main__":
    main(*sys.argv[1:])
