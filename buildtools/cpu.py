"""Builds gcfagg_ext._cpu_kernels: one source, once per instruction set."""

import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .compile import SOURCES, Unit, binding_flags, build_module, host_command, host_compiler

# Name: lanes and compiler flags.
_PORTABLE: dict[str, tuple[int, list[str]]] = {"baseline": (4, [])}
_X86 = {"avx2": (8, ["-mavx2", "-mfma"]), "avx512": (16, ["-mavx512f", "-mfma"])}
_X86_FOR_TESTS = {"avx2_wide": (16, ["-mavx2", "-mfma", "-Wno-psabi"])}


def _openmp_flags(scratch: Path) -> list[str]:
    """Empty for a compiler without OpenMP, whose kernels run on one thread."""
    scratch.mkdir(parents=True, exist_ok=True)
    command = [*host_compiler(), "-fopenmp", "-x", "c++", "-", "-o", str(scratch / "openmp-probe")]
    program = b"#include <omp.h>\nint main() { return omp_get_thread_num(); }"
    return [] if subprocess.run(command, input=program, capture_output=True).returncode else ["-fopenmp"]


def kernels_unit(name: str, flags: Sequence[str]) -> Unit:
    lanes, features = (_PORTABLE | _X86 | _X86_FOR_TESTS)[name]
    variant = ["-ffp-contract=off", f"-DGCFAGG_TABLE={name}", f"-DGCFAGG_LANES={lanes}", *features]
    return Unit(name, SOURCES / "cpu/kernels.cpp", [*host_command(), *flags, *variant])


def build(target: Path, scratch: Path, *, for_tests: bool = False, flags: Sequence[str] = ()) -> None:
    """`for_tests` adds AVX-512's vector width in AVX2 instructions, for processors without AVX-512.

    `flags` are for the kernels and the linker. A sanitizer would double the time that pybind11 takes.
    """
    instruction_sets, defines = list(_PORTABLE), []
    if platform.machine().lower() in {"x86_64", "amd64"}:
        instruction_sets += [*_X86, *(_X86_FOR_TESTS if for_tests else [])]
        defines = ["-DGCFAGG_X86", *(["-DGCFAGG_AVX2_WIDE"] if for_tests else [])]
    openmp = _openmp_flags(scratch)
    command = [*host_command(), *openmp, *binding_flags(), *defines]
    units = [Unit("bindings", SOURCES / "cpu/bindings.cpp", command)]
    units += [kernels_unit(name, [*openmp, *flags]) for name in instruction_sets]
    build_module(units, [*openmp, *flags], target, scratch)
