"""Time, memory and accuracy as the number of generated samples grows, beside two usual pipelines.

    python benchmarks/large_data.py [--scanpy PYTHON]

Each measurement runs in a new process, on memory-mapped views. Ten million samples need 10 GB of disk.
scanpy 1.11.5 needs pynndescent 0.5.13.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timing
import torch
from large_data_job import SCANPY_SECONDS

JOB = Path(__file__).with_name("large_data_job.py")
WIDTHS = (64, 32)
SHARES = np.geomspace(0.2, 0.001, 20) / np.geomspace(0.2, 0.001, 20).sum()
ROWS_AT_A_TIME = 50_000
MILLION = 1_000_000


def write_views(folder: Path, n_samples: int) -> None:
    """Gaussian clusters, written a part at a time."""
    rng = np.random.default_rng(0)
    centres = [rng.standard_normal((len(SHARES), width), np.float32) for width in WIDTHS]
    np.save(folder / "classes.npy", classes := rng.choice(len(SHARES), n_samples, p=SHARES))
    for v, width in enumerate(WIDTHS):
        view = np.lib.format.open_memmap(folder / f"view{v}.npy", "w+", np.float32, (n_samples, width))
        for start in range(0, n_samples, ROWS_AT_A_TIME):
            means = centres[v][classes[start : start + ROWS_AT_A_TIME]]
            view[start : start + ROWS_AT_A_TIME] = means + 1.5 * rng.standard_normal(means.shape, np.float32)
        view.flush()


def measure(*words: Any, python: Any = sys.executable, ranks: int = 0) -> Any:
    """With `ranks`, in so many processes of one thread. None if it ran out of time."""
    launcher = f"-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node {ranks}"
    command = [python, *(launcher.split() if ranks > 1 else []), JOB, *words]
    environment = os.environ | ({"OMP_NUM_THREADS": "1"} if ranks else {})
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode == -signal.SIGALRM:
        return None
    done.check_returncode()
    return json.loads(done.stdout.splitlines()[-1])


def run(n_samples: int, arguments: Any) -> dict[str, Any]:
    """Past a million, only what need not hold the embedding or a graph is run."""
    found: dict[str, Any] = {"samples": n_samples}
    with tempfile.TemporaryDirectory() as folder:
        write_views(Path(folder), n_samples)
        for job in arguments.jobs:
            if job == "ranks" and n_samples == MILLION:
                found |= {f"{ranks} ranks": measure("fit", folder, ranks=ranks) for ranks in (1, 2)}
            elif job in ("command", "kmeans") or (job != "ranks" and n_samples <= MILLION):
                found[job] = measure(job, folder, arguments.device)
        if arguments.scanpy and n_samples <= MILLION:
            found["leiden"] = measure("leiden", folder, python=arguments.scanpy)
    return found | {"limit": SCANPY_SECONDS}


def main() -> None:
    jobs = ["fit", "predict", "command", "kmeans", "ranks"]
    parser = timing.parser_for(__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[10**4, 10**5, 10**6, 10**7])
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--device", default="cpu", help="memory is always the host's")
    parser.add_argument("--scanpy", metavar="PYTHON", help="an interpreter with scanpy and igraph")
    parser.add_argument("--least-ari", type=float, default=0, help="fail if a fit is less accurate")
    arguments = parser.parse_args()
    path, rows = arguments.results or timing.RESULTS / "large_data.json", []
    for n_samples in arguments.samples:
        rows.append(row := run(n_samples, arguments))
        print(json.dumps(row), flush=True)
        timing.save(path, rows, torch.device(arguments.device))
        if any(row[job]["ARI"] < arguments.least_ari for job in ("fit", "predict") if job in row):
            raise SystemExit(f"The ARI is below {arguments.least_ari}.")


if __name__ == "__main__":
    main()
