"""The peak memory of reading a large .h5mu file, and of a whole fit on it.

    python benchmarks/single_cell.py [--cells 100000]

Needs Linux, the single-cell extra, and 1 GB on disk. `publish.py` puts the result in the docs.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import gcfagg

RESULT = Path(__file__).parent / "results" / "single_cell.json"
GENES, PER_CELL, PROTEINS, TYPES = 20_000, 1000, 30, 8


def write(path: Path, n: int) -> int:
    """Each cell has one gene of every twenty, often its type's favourite. Returns the genes' bytes."""
    import anndata
    import mudata

    rng, types, stride = np.random.default_rng(0), np.arange(n) % TYPES, GENES // PER_CELL
    favourites = rng.integers(stride, size=(TYPES, PER_CELL), dtype=np.int8)
    offsets = rng.integers(stride + 4, size=(n, PER_CELL), dtype=np.int8)
    starts = stride * np.arange(PER_CELL, dtype=np.int32)
    columns = starts + np.where(offsets < stride, offsets, favourites[types])
    counts = rng.integers(1, 8, columns.size, np.int8).astype(np.float32)
    genes = sparse.csr_matrix((counts, columns.ravel(), PER_CELL * np.arange(n + 1)), (n, GENES))
    proteins = rng.poisson(rng.lognormal(3, 1, (TYPES, PROTEINS))[types]).astype(np.float32)
    modalities = {"rna": anndata.AnnData(genes), "prot": anndata.AnnData(proteins)}
    modalities["prot"].var_names = [f"CD{j}" for j in range(PROTEINS)]
    with mudata.set_options(pull_on_update=False):
        mudata.MuData(modalities).write(path)
    return genes.data.nbytes + genes.indices.nbytes + genes.indptr.nbytes


def so_far() -> dict[str, float]:
    """Of the whole process, with Python and its libraries."""
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"peak_bytes": int(peak) * 1024, "cpu_seconds": round(time.process_time(), 1)}


def measure(path: Path) -> dict[str, dict[str, float]]:
    data = gcfagg.load(path)
    stages = {"load": so_far()}
    labels = gcfagg.GCFAgg(TYPES, random_state=0, device="cpu").fit(data).labels_
    return stages | {"fit": so_far() | {"ARI": gcfagg.metrics.ari(np.arange(len(data)) % TYPES, labels)}}


def tables() -> dict[str, str]:
    result = json.loads(RESULT.read_text())
    load, fit = (result[stage]["peak_bytes"] / result["matrix_bytes"] for stage in ("load", "fit"))
    size, seconds = result["matrix_bytes"] / 1e9, result["fit"]["cpu_seconds"]
    return {
        "memory": f"On {result['cells']:,} synthetic cells × {GENES:,} genes at 5% ({size:.1f} GB), with "
        f"{PROTEINS} proteins, the whole process peaks at {load:.1f} times the matrix in `load`, and at "
        f"{fit:.1f} times by the end of `fit`, after {seconds:.0f} CPU seconds."
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.h5mu"
        result = {"cells": arguments.cells, "matrix_bytes": write(path, arguments.cells)}
        result |= json.loads(subprocess.check_output([sys.executable, __file__, "--measure", path]))
    RESULT.write_text(json.dumps(result, indent=1) + "\n")
    print(tables()["memory"])


if __name__ == "__main__":
    main()
