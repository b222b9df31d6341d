PYTHON ?= python3
BIN := .venv/bin
SINGLE_CELL := .venv/single-cell/bin/python
WHEEL_TOOLS := .venv/wheel-tools/bin
SITE := import sysconfig; print(sysconfig.get_path("purelib"))
MINOR_VERSION := import sysconfig; print(sysconfig.get_python_version())
NATIVE_SOURCES := $(shell find csrc -type f)

.PHONY: setup demo test test-sanitizers test-install test-single-cell test-oldest test-cuda-host gpu-check test-gpu lint format clean
.PHONY: wheel test-peers test-arm test-clang lint-workflows tools docs

setup: .venv/built

.venv/requirements: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@

.venv/built: .venv/requirements setup.py pyproject.toml $(wildcard buildtools/*.py) $(NATIVE_SOURCES)
	$(BIN)/pip install --quiet --no-build-isolation --editable .
	touch $@

demo: setup
	$(BIN)/gcfagg demo

test: setup
	$(BIN)/pytest

test-sanitizers: setup
	$(BIN)/pytest tests/sanitizers

test-install: setup .venv/wheel-tools/ready .venv/manylinux/ready
	$(BIN)/pytest tests/install

test-clang: setup
	$(BIN)/pytest tests/portability/test_clang.py

test-arm: setup .venv/arm-python/ready
	$(BIN)/pytest tests/portability/test_arm.py

# Programs from conda-forge.
MACHINE := $(shell uname -m)
.venv/manylinux/ready: PACKAGES = gxx_impl_$(CONDA_PLATFORM)=12.4 sysroot_$(CONDA_PLATFORM)=2.28
.venv/manylinux/ready: CONDA_PLATFORM = linux-$(MACHINE:x86_64=64)
.venv/actionlint/ready: PACKAGES = actionlint=1.7.12
.venv/arm-python/ready: PACKAGES = --platform linux-aarch64 --no-pyc python=$(shell $(BIN)/python -c '$(MINOR_VERSION)')
.venv/arm-python/ready: | .venv/requirements
.venv/manylinux/ready .venv/actionlint/ready .venv/arm-python/ready:
	micromamba create --quiet --yes --prefix '$(CURDIR)/$(@D)' --override-channels --channel conda-forge $(PACKAGES)
	touch $@

.venv/wheel-tools/ready: buildtools/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(WHEEL_TOOLS)/pip install --quiet --requirement $<
	touch $@

tools: $(patsubst %,.venv/%/ready,manylinux actionlint arm-python wheel-tools docs) .venv/newest/conda/bin/python

DIST ?= dist

wheel: .venv/wheel-tools/ready .venv/manylinux/ready
	$(WHEEL_TOOLS)/python -m buildtools.wheel --python '$(PYTHON)' --destination '$(DIST)' \
	  --compiler .venv/manylinux/bin/$(MACHINE)-conda-linux-gnu-g++

# An environment that lies over the main one, for other versions of a few libraries.
define OVERLAY
$(BIN)/python -m venv $(@D)
echo "import site; site.addsitedir('$$($(BIN)/python -c '$(SITE)')')" > "$$($(@D)/bin/python -c '$(SITE)')/main.pth"
endef

# anndata needs pandas 2.
.venv/single-cell/ready: .venv/requirements tests/single_cell/requirements.txt
	$(OVERLAY)
	$(SINGLE_CELL) -m pip install --quiet --no-compile --requirement tests/single_cell/requirements.txt
	touch $@

test-single-cell: setup .venv/single-cell/ready
	$(SINGLE_CELL) -m pytest tests/single_cell

.venv/peers/ready: .venv/requirements tests/peers/requirements.txt
	$(OVERLAY)
	$(@D)/bin/python -m pip install --quiet --no-compile --no-deps --requirement tests/peers/requirements.txt
	touch $@

test-peers: setup .venv/peers/ready
	.venv/peers/bin/python -m pytest tests/peers

.venv/docs/ready: .venv/requirements docs/requirements.txt
	$(OVERLAY)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement docs/requirements.txt
	touch $@

# Needs no compiled kernels. Any warning, such as a broken link, fails it.
docs: .venv/docs/ready
	rm -rf site build/doctrees
	.venv/docs/bin/python -m sphinx --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . site

include tests/newest.mk

# The lowest versions that pyproject.toml allows, but for torch's, which is a download of gigabytes.
.venv/oldest/ready: .venv/requirements pyproject.toml
	$(OVERLAY)
	sed -n '/^dependencies/,/^]/p; /^office/p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed '/torch/d; s/>=/==/; s/$$/.*/' > $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $(@D)/pins.txt
	touch $@

test-oldest: setup .venv/oldest/ready
	.venv/oldest/bin/python -m pytest tests/model

.venv/cuda-tools: .venv/requirements tests/cuda/requirements.txt
	$(BIN)/pip install --quiet --no-deps --requirement tests/cuda/requirements.txt
	touch $@

test-cuda-host: setup .venv/cuda-tools
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest tests/cuda

DEVICE ?= cuda
RESULTS ?= build/gpucheck/results
GPU_CHECK = -m gpucheck --device '$(DEVICE)' --results '$(RESULTS)'

# Needs no .venv and no network.
gpu-check:
	$(PYTHON) $(GPU_CHECK) --stages '$(STAGES)'

test-gpu: setup
	$(BIN)/python $(GPU_CHECK) --stages all
	$(BIN)/pytest

FORMATTED_NATIVE = $(shell find csrc tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

lint: .venv/requirements
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(FORMATTED_NATIVE)

lint-workflows: .venv/actionlint/ready .venv/wheel-tools/ready
	.venv/actionlint/bin/actionlint .github/workflows/*.yml
	$(WHEEL_TOOLS)/cibuildwheel --print-build-identifiers --platform linux --archs x86_64,aarch64
	$(WHEEL_TOOLS)/cibuildwheel --print-build-identifiers --platform macos --archs arm64

format: .venv/requirements
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(FORMATTED_NATIVE)

clean:
	rm -rf build dist site docs/reference *.egg-info gcfagg_ext/*.so gcfagg_ext/*.skipped .venv/built
