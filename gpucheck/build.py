"""Builds both modules in place, without pip or setuptools, unless they are newer than their sources."""

import os
import re
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from buildtools import cpu, cuda
from buildtools.compile import SOURCES, BuildError

from . import BUILD, ROOT


def _write_metadata() -> None:
    """Writes the package metadata from which gcfagg reads its version, as an installation would."""
    version = re.findall(r'(?m)^version = "(.*)"', (ROOT / "pyproject.toml").read_text("utf-8"))[0]
    folder = BUILD / "gcfagg.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: gcfagg\nVersion: {version}\n")


def _build(kind: str, builder: Callable[[Path, Path], None]) -> None:
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    target = ROOT / "gcfagg_ext" / f"_{kind}_kernels{suffix}"
    sources = [*SOURCES.glob("*.h"), *(SOURCES / kind).rglob("*"), *ROOT.glob("buildtools/*.py")]
    if target.exists() and target.stat().st_mtime >= max(source.stat().st_mtime for source in sources):
        print(f"{target.name} is up to date")
        return
    builder(target, BUILD / target.stem)
    print(f"built {target.name}")


def main(device: str) -> None:
    builders: dict[str, Callable[[Path, Path], None]] = {"cpu": cpu.build, "cuda": cuda.build}
    if device == "cuda":
        if not torch.cuda.is_available():
            sys.exit(f"torch {torch.__version__} sees no GPU. `--device cpu` rehearses without one")
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    else:
        try:
            cuda.find_nvcc()
        except BuildError as error:
            print(f"The rehearsal leaves out the CUDA module: {error}")
            del builders["cuda"]
    _write_metadata()
    with ThreadPoolExecutor() as threads:
        list(threads.map(_build, builders, builders.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
