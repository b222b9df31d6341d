"""Builds, checks and times gcfagg with this Python. Installs nothing, and needs no network and no data."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from . import BUILD, ROOT
from .runner import run_stages
from .stages import DEFAULT_SECONDS, ONLY_BY_NAME, all_stages


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpucheck", description=__doc__)
    parser.add_argument("--results", type=Path, default=BUILD / "results", help="the folder for the results")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    parser.add_argument("--stages", default="", help="names, separated by commas or spaces, or 'all'")
    options = parser.parse_args()
    results, names = options.results.resolve(), set(options.stages.replace(",", " ").split())

    # The checkout comes first, so that an installed copy is not what gets checked.
    paths = [ROOT, ROOT / "python", BUILD, ROOT / "tests/ext", os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(map(str, filter(None, paths))), PYTHONUNBUFFERED="1")
    os.environ["PYTHONFAULTHANDLER"] = "1"
    if options.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the running stage is ended too
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    with tempfile.TemporaryDirectory() as scratch:
        stages = all_stages(options.device, results, Path(scratch))
        known = [stage.name for stage in stages]
        if unknown := names - {"all", *known}:
            parser.error(f"there is no stage {min(unknown)!r}; the stages are {', '.join(known)}")
        wanted = set(known) if "all" in names else names or set(known) - ONLY_BY_NAME
        chosen = [stage for stage in stages if stage.name in wanted or stage.required]
        passed = run_stages(chosen, results, options.device, float("inf") if names else DEFAULT_SECONDS)
    if others := [stage.name for stage in stages if stage not in chosen]:
        print(f"Not run; choose with --stages {','.join(others)}")
    print(f"The results are in {results}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
