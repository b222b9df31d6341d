"""Builds gcfagg_ext._cuda_kernels. It needs nvcc, but neither a GPU nor a driver."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from .compile import SOURCES, BuildError, Unit, binding_flags, build_module, host_command, switched_on

_DEFAULT_ARCHITECTURES = "8.0;9.0+PTX"
_OLDEST = 80  # the first with the m16n8k16 mma instruction and asynchronous copies


def find_nvcc() -> str:
    home = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{home}/bin" if home else None)
    if nvcc is None:
        place = f"in CUDA_HOME ({home})" if home else "on the PATH, and CUDA_HOME is not set"
        raise BuildError(f"nvcc was not found {place}")
    return nvcc


def toolkit_root(nvcc: str) -> Path:
    """The CUDA toolkit's folder, as nvcc reports it, because the nvcc on the PATH may be a wrapper script."""
    plan = subprocess.run([nvcc, "--dryrun", "-c", "probe.cu"], capture_output=True, text=True).stderr
    top = re.search(r"^#\$ TOP=(.*)$", plan, re.MULTILINE)
    return Path(top[1] if top else Path(nvcc).parent.parent).resolve()


def architecture_flag() -> str:
    """nvcc's -gencode flag for TORCH_CUDA_ARCH_LIST.

    Entries below 8.0 are skipped, and use the fallback, because the list is often set machine-wide.
    """
    listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").strip() or _DEFAULT_ARCHITECTURES
    numbers, with_ptx = set(), False
    for entry in re.findall(r"[^;,\s]+", listed):
        match = re.fullmatch(r"(\d+)\.(\d)[af]?(\+PTX)?", entry, re.IGNORECASE)
        if match is None:
            raise BuildError(f"TORCH_CUDA_ARCH_LIST holds {entry!r}; write entries such as 8.0 or 9.0+PTX")
        numbers.add(int(match[1] + match[2]))
        with_ptx |= bool(match[3])
    targets = [f"sm_{number}" for number in sorted(numbers) if number >= _OLDEST]
    targets += [f"compute_{_OLDEST}"] if with_ptx else []
    if not targets:
        raise BuildError(f"TORCH_CUDA_ARCH_LIST is {listed!r}, but the kernels need 8.0 or later")
    # The kernels use no later instruction, so one pass of the compiler's front end serves every target.
    return f"-gencode=arch=compute_{_OLDEST},code=[{','.join(targets)}]"


def build(target: Path, scratch: Path) -> None:
    if switched_on("GCFAGG_NO_CUDA"):
        raise BuildError("GCFAGG_NO_CUDA was set")
    nvcc = find_nvcc()
    command = [nvcc, "-std=c++17", "-O3", "-Xcompiler=-fPIC,-fvisibility=hidden", architecture_flag()]
    if switched_on("GCFAGG_WERROR"):
        command += ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", "-Xptxas=--warn-on-spills"]
    units = [Unit(source.stem, source, command) for source in sorted(SOURCES.glob("cuda/*.cu"))]
    units.append(Unit("bindings", SOURCES / "cuda/bindings.cpp", [*host_command(), *binding_flags()]))
    root = toolkit_root(nvcc)
    libraries = [f"-L{root}/lib64", f"-L{root}/lib", "-lcudart_static", "-ldl", "-lrt", "-lpthread"]
    # Hide the static CUDA runtime's symbols, so that they never clash with those of torch's copy.
    build_module(units, [*libraries, "-Wl,--exclude-libs,ALL"], target, scratch)
