"""Builds gcfagg_ext._cpu_kernels: one source, once per instruction set."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from .compile import SOURCES, Unit, binding_flags, build_module, host_command, host_compiler

_NO_FUSING = "-ffp-contract=off"  # or a * b + c would round once on Arm and twice on x86

# Name: lanes and compiler flags.
_PORTABLE: dict[str, tuple[int, list[str]]] = {"baseline": (4, [])}
_X86 = {"avx2": (8, ["-mavx2", "-mfma"]), "avx512": (16, ["-mavx512f", "-mfma"])}
_X86_FOR_TESTS = {"avx2_wide": (16, ["-mavx2", "-mfma", "-Wno-psabi"])}


def _targets_x86() -> bool:
    """Whether the compiler targets x86-64. It may be a cross-compiler, so the host's type does not tell."""
    command = [*host_compiler(), "-dM", "-E", "-x", "c++", "-"]
    return b"__x86_64__" in subprocess.run(command, input=b"", capture_output=True).stdout


def kernels_unit(name: str, flags: Sequence[str]) -> Unit:
    lanes, features = (_PORTABLE | _X86 | _X86_FOR_TESTS)[name]
    variant = [_NO_FUSING, f"-DGCFAGG_TABLE={name}", f"-DGCFAGG_LANES={lanes}", *features]
    return Unit(name, SOURCES / "cpu/kernels.cpp", [*host_command(), *flags, *variant])


def build(target: Path, scratch: Path, *, for_tests: bool = False, flags: Sequence[str] = ()) -> None:
    """Builds the CPU module at `target`.

    `for_tests` adds a variant with AVX-512's vector width in AVX2 instructions, for processors without
    AVX-512. `flags` go to the kernels and the linker but not to the bindings, whose compile time a sanitizer
    would double.
    """
    instruction_sets, defines = list(_PORTABLE), []
    if _targets_x86():
        instruction_sets += [*_X86, *(_X86_FOR_TESTS if for_tests else [])]
        defines = ["-DGCFAGG_X86", *(["-DGCFAGG_AVX2_WIDE"] if for_tests else [])]
    bindings = [*host_command(), *binding_flags(), _NO_FUSING, *defines]
    units = [
        Unit("bindings", SOURCES / "cpu/bindings.cpp", bindings),
        Unit("team", SOURCES / "cpu/team.cpp", [*host_command(), *flags]),
        *(kernels_unit(name, flags) for name in instruction_sets),
    ]
    build_module(units, flags, target, scratch)
