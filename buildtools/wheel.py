"""Builds a manylinux wheel with both modules, from a source package. `make wheel` brings the tools."""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
_PLATFORM = f"manylinux_2_28_{platform.machine()}"  # as torch's own wheels
_NOT_SOURCES = shutil.ignore_patterns(".*", "build", "dist", "run", "*.egg-info", "*.so", "*.skipped")


def _run(*words: str | Path, environment: dict[str, str] | None = None) -> None:
    if status := subprocess.run(words, env=environment).returncode:
        sys.exit(f"{shlex.join(map(str, words))} failed with status {status}")


def _build_environment(compiler: Path) -> dict[str, str]:
    # The compiler's libstdc++ is newer than the platform's, so link it statically and hide its symbols.
    command = [str(compiler), "-static-libstdc++", "-Wl,--exclude-libs,ALL"]
    required = {"GCFAGG_REQUIRE_CPU": "1", "GCFAGG_REQUIRE_CUDA": "1"}
    return required | os.environ | {"CXX": shlex.join(command), "NVCC_CCBIN": str(compiler)}


def build(python: str, compiler: Path, destination: Path, scratch: Path) -> None:
    tool = [sys.executable, "-m"]
    # A copy, because setuptools writes into the tree and remembers the files of earlier builds.
    tree = shutil.copytree(ROOT, scratch / "tree", ignore=_NOT_SOURCES)
    _run(*tool, "build", "--sdist", "--outdir", scratch, tree)
    (sources,) = scratch.glob("*.tar.gz")
    pip = [*tool, "pip", "--python", python, "wheel", "--no-deps", "--no-cache-dir"]
    _run(*pip, "--wheel-dir", scratch, sources, environment=_build_environment(compiler))

    # conda-forge's compiler leaves its own folder in each module, as a place to search for libraries.
    _run(*tool, "wheel", "unpack", "--dest", scratch / "unpacked", *scratch.glob("*.whl"))
    _run("patchelf", "--remove-rpath", *scratch.glob("unpacked/**/*.so"))
    _run(*tool, "wheel", "pack", "--dest-dir", scratch, *scratch.glob("unpacked/*"))

    repair = ["repair", "--plat", _PLATFORM, "--only-plat", "--strip"]  # fails on any newer symbol
    _run(*tool, "auditwheel", *repair, "--wheel-dir", destination, *scratch.glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="the interpreter that the wheel is for")
    parser.add_argument("--compiler", type=Path, required=True, help="a g++ that links against glibc 2.28")
    parser.add_argument("--destination", type=Path, required=True)
    arguments = parser.parse_args()
    python = shutil.which(arguments.python) or sys.exit(f"{arguments.python} was not found")
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # for patchelf
    with TemporaryDirectory() as scratch:
        build(python, arguments.compiler.absolute(), arguments.destination, Path(scratch))


if __name__ == "__main__":
    main()
