"""Installs of the committed tree, in new environments outside the checkout. They need a package index."""

import os
import shlex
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


def assert_native(programs):
    result = run(programs / "python", "-c", PROGRAM)
    assert (result.stdout, result.stderr) == (LOSSES, "")
    assert "native" in run(programs / "gcfagg", "info").stdout


def test_source_package(programs, checkout):
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", checkout)
    result = install(programs, *checkout.glob("dist/*.tar.gz"))
    assert result.returncode == 0, result.stderr
    assert_native(programs)
    assert "compiling failed" not in run(programs / "gcfagg", "info").stdout  # as a missing header would give
    assert list(programs.parent.glob("lib/*/site-packages/gcfagg/_report/page.html"))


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
