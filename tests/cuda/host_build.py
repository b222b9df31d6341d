"""Builds csrc/cuda for the emulator, with a host compiler."""

import shutil
from pathlib import Path

from buildtools.compile import SOURCES, Unit, binding_flags, build_module, host_command

EMULATOR = Path(__file__).parent / "emulator"
FOLDER = SOURCES.parent / "build" / "cuda-host"

SANITIZERS = {
    "plain": ["-O2"],
    "thread": ["-O1", "-g1", "-fsanitize=thread"],
    "address": ["-Og", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
}


def _command():
    # With fused multiply-adds, as on a GPU.
    return [
        *host_command(),
        *("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"),
        *("-march=x86-64-v3", "-ffp-contract=fast", f"-I{EMULATOR}"),
    ]


def _mutated_sources(name, header, old, new):
    folder = FOLDER / f"{name}-sources"
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    path = folder / "cuda" / header
    text = path.read_text()
    assert text.count(old) == 1, f"{header} no longer holds exactly one {old!r}"
    path.write_text(text.replace(old, new))
    return folder


def build(sanitizer="plain", mutation=None):
    """The module's path. A mutation, (header, old text, new text), applies to the forward loss."""
    command, flags = _command(), SANITIZERS[sanitizer]
    units = [Unit("bindings", SOURCES / "cuda/bindings.cpp", [*command, *binding_flags()])]
    units += [Unit(source.stem, source, command) for source in sorted(EMULATOR.glob("*.cpp"))]
    name = f"{sanitizer}-mutant" if mutation else sanitizer
    for source in sorted(SOURCES.glob("cuda/*.cu")):
        unit_name = f"{sanitizer}-{source.stem}"
        if mutation and source.stem == "loss_forward":
            unit_name, source = name, _mutated_sources(name, *mutation) / "cuda" / source.name
        units.append(Unit(unit_name, source, [*command, *flags, "-x", "c++"]))
    units.sort(key=lambda unit: unit.name != name)  # the linker keeps the first copy of an inline function
    target = FOLDER / name / "_cuda_kernels.so"
    build_module(units, flags, target, FOLDER / "objects")
    return target
