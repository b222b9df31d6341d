PYTHON ?= python3
BIN := .venv/bin
SINGLE_CELL := .venv/single-cell/bin/python
SITE := import sysconfig; print(sysconfig.get_path("purelib"))
NATIVE_SOURCES := $(shell find csrc -type f)

.PHONY: setup demo test test-sanitizers test-install test-single-cell test-oldest test-cuda-host gpu-check test-gpu lint format clean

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

test-install: setup
	$(BIN)/pytest tests/install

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

# The lowest versions that pyproject.toml allows, but for torch's, which is a download of gigabytes.
.venv/oldest/ready: .venv/requirements pyproject.toml
	$(OVERLAY)
	grep -E '^  "|^office' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed '/torch/d; s/>=/==/; s/$$/.*/' > $(@D)/pins.txt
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

format: .venv/requirements
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(FORMATTED_NATIVE)

clean:
	rm -rf build dist *.egg-info gcfagg_ext/*.so gcfagg_ext/*.skipped .venv/built
