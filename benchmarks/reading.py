"""The time of `gcfagg.load` on two clean CSV files, beside pandas' `read_csv` of the same files.

python benchmarks/reading.py
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timing

import gcfagg

# Rows, columns, and whether the values are counts.
SHAPES = {
    "measurements": (20_000, 100, False),
    "counts": (20_000, 100, True),
    "narrow": (200_000, 10, False),
    "wide": (300, 5_000, False),
}


def measure(folder: Path, rows: int, columns: int, are_counts: bool) -> dict[str, Any]:
    rng, paths = np.random.default_rng(0), [folder / "a.csv", folder / "b.csv"]
    for path in paths:
        values = rng.poisson(20, (rows, columns)) if are_counts else rng.normal(size=(rows, columns))
        frame = pd.DataFrame(values).add_prefix(path.stem).rename(index="s{}".format)
        frame.to_csv(path, index_label="id")
    np.testing.assert_array_equal(gcfagg.load(paths).views[1], values)
    ways = {"load": lambda: gcfagg.load(paths), "read_csv": lambda: [pd.read_csv(path) for path in paths]}
    return {"rows": rows, "columns": columns, "ms": timing.interleaved(ways, 20, fewest_rounds=5)}


def main() -> None:
    arguments = timing.parser_for(__doc__).parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in SHAPES.items():
            results[name] = measure(Path(folder), *shape)
            print(name, results[name], flush=True)
    timing.save(
        arguments.results or timing.RESULTS / "reading.json", {"pandas": pd.__version__, "files": results}
    )


if __name__ == "__main__":
    main()
