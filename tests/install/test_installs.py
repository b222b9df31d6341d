"""Installs of the wheel and of the committed tree, in new environments. They need a package index."""

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from buildtools.compile import host_compiler

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys, torch, gcfagg, gcfagg_ext
assert all(package.__file__.startswith(sys.prefix) for package in (gcfagg, gcfagg_ext))
x = torch.eye(2)
for _ in range(2):
    print(f"{gcfagg_ext.sgcl_loss([x], x, gcfagg_ext.structure(x, x), temperature=1):.4f}")
"""
LOADED_OPENMP = """
import re, torch, gcfagg_ext
x = torch.randn(600, 8)
gcfagg_ext.sgcl_loss([x], x, None)
print(*set(re.findall(r"/.*/lib[gi]?omp.*", open("/proc/self/maps").read())), sep="\\n")
"""
OWN_TOOLS = "--no-build-isolation"  # quicker, where nothing is compiled
LOSSES = "0.5514\n0.5514\n"  # log(e + 2) − 1


def run(*words, **options):
    result = subprocess.run(words, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture
def checkout(tmp_path):
    run("git", "clone", ROOT, tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The `bin` of a new environment. It borrows this one's dependencies, but not its gcfagg."""
    venv.create(tmp_path / "new")
    (packages,) = tmp_path.glob("new/lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    monkeypatch.chdir(tmp_path)
    return tmp_path / "new/bin"


def install(programs, source, *options, **variables):
    pip = [programs / "python", "-m", "pip", "install", "--no-cache-dir", "--no-deps", "--ignore-installed"]
    compiler = programs / "unoptimised"  # packaging is tested here, and optimising takes half of a build
    compiler.write_text(f'#!/bin/sh\nexec {shlex.join(host_compiler())} "$@" -O0\n')
    compiler.chmod(0o755)
    variables = {"CXX": str(compiler), "TORCH_CUDA_ARCH_LIST": "8.0"} | variables
    return subprocess.run(
        [*pip, *options, source], env=os.environ | variables, capture_output=True, text=True
    )


def assert_native(programs, **options):
    result = run(programs / "python", "-c", PROGRAM, **options)
    assert (result.stdout, result.stderr) == (LOSSES, "")
    assert "native" in run(programs / "gcfagg", "info", **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from a source package, which must therefore carry every header."""
    folder = tmp_path_factory.mktemp("dist")
    environment = os.environ | {"TORCH_CUDA_ARCH_LIST": "8.0", "MAKEFLAGS": ""}
    run("make", "wheel", f"PYTHON={sys.executable}", f"DIST={folder}", cwd=ROOT, env=environment)
    (built,) = folder.iterdir()
    return built


def test_the_wheel_holds_both_modules_and_no_other_library(wheel, tmp_path):
    assert "-manylinux_2_28_" in wheel.name
    shutil.unpack_archive(wheel, tmp_path, "zip")
    libraries = sorted(tmp_path.rglob("*.so*"))
    assert [each.name.partition(".")[0] for each in libraries] == ["_cpu_kernels", "_cuda_kernels"]
    assert not re.search("RPATH|RUNPATH|libgomp", run("readelf", "--dynamic", *libraries).stdout)
    assert (tmp_path / "gcfagg/_report/page.html").exists()


def test_the_wheel_needs_no_compiler_and_loads_only_torchs_openmp(programs, wheel):
    result = install(programs, wheel, PATH=str(programs), CXX="absent-compiler")
    assert result.returncode == 0, result.stderr
    bare = {"PATH": str(programs), "OPENBLAS_NUM_THREADS": "1"}
    assert_native(programs, env=bare)
    assert re.search(r"CUDA kernels built\W+yes", run(programs / "gcfagg", "info", env=bare).stdout)
    (openmp,) = run(programs / "python", "-c", LOADED_OPENMP, env=bare).stdout.splitlines()
    assert re.search(r"site-packages/torch(/lib|\.libs)/", openmp)
    run(programs / "gcfagg", "demo", env=bare)


def test_git_url_with_cuda_turned_off(programs, checkout):
    result = install(programs, f"git+file://{checkout}", GCFAGG_NO_CUDA="1")
    assert result.returncode == 0, result.stderr
    assert_native(programs)
    assert "GCFAGG_NO_CUDA was set" in run(programs / "gcfagg", "info").stdout


def test_no_compiler(programs, checkout):
    result = install(programs, checkout, OWN_TOOLS, CXX="absent-compiler")
    assert result.returncode == 0, result.stderr
    result = run(programs / "python", "-c", PROGRAM)
    assert result.stdout == LOSSES
    assert result.stderr.count("no C++ compiler was found") == 1


def test_cuda_can_be_required(programs, checkout):
    result = install(
        programs, checkout, OWN_TOOLS, CXX="absent-compiler", CUDA_HOME=str(checkout), GCFAGG_REQUIRE_CUDA="1"
    )
    assert result.returncode != 0
    assert "GCFAGG_REQUIRE_CUDA is set" in result.stderr
    assert "nvcc was not found" in result.stderr
