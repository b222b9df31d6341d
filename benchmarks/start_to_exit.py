"""Times `gcfagg demo --out` from start to exit, against another checkout whose kernels are built in place.

python benchmarks/start_to_exit.py --release ../release
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import RESULTS, interleaved, parser_for, save

HERE = Path(__file__).parents[1]


def run(checkout: Path, cache: str, *words: str) -> None:
    """Both get their bytecode cached, as an installed package has."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "python")]),
        "PYTHONPYCACHEPREFIX": cache,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, *words], cwd=folder, env=environment, check=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--release", type=Path, required=True, help="the checkout to compare with")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    demo = "-m", "gcfagg", "demo", "--out", "run", "--quiet"
    with tempfile.TemporaryDirectory() as cache:
        contenders = {
            "ours": partial(run, HERE, cache, *demo),
            "release": partial(run, options.release.resolve(), cache, *demo),
            "imports": partial(run, HERE, cache, "-c", "import torch, sklearn.base, pandas"),
        }
        times = interleaved(contenders, seconds=0, fewest_rounds=options.rounds)
    print(times)
    save(options.results or RESULTS / "start_to_exit.json", {"ms": times})


if __name__ == "__main__":
    main()
