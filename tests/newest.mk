# `make test-newest`: the readers, the single-cell job and the command line, with the newest release of
# every dependency but torch. The pinned environment cannot have them, as they need Python 3.12.
#
# NEWEST_PYTHON names an interpreter of 3.12 or later. If it has no torch, pip downloads one of gigabytes.
# Without the variable, micromamba installs Python 3.12 with conda-forge's small CPU build of torch.

NEWEST := .venv/newest
NEWEST_PYTHON ?= $(NEWEST)/conda/bin/python
NEWEST_ENV := $(NEWEST)/env/bin/python
NEWEST_TESTS ?= tests/model/data tests/single_cell tests/model/cli
NEWEST_SITE := import sysconfig; print(sysconfig.get_path("purelib"))
# What is deprecated in our own calls will break with the next release.
NEWEST_WARNINGS := filterwarnings=$$(printf 'error::%sWarning:gcfagg.*\n' Deprecation PendingDeprecation Future)

.PHONY: test-newest

$(NEWEST)/conda/bin/python:
	@command -v micromamba > /dev/null || { echo "Install micromamba, or set NEWEST_PYTHON to Python 3.12 or later." >&2; exit 1; }
	micromamba create --quiet --yes --prefix '$(abspath $(NEWEST))/conda' --override-channels --channel conda-forge python=3.12 'pytorch=*=cpu_generic*'

# Every run starts afresh, to meet that day's releases. It builds in a copy, to leave this tree's kernels alone.
test-newest: $(filter $(NEWEST)/conda/bin/python,$(NEWEST_PYTHON))
	'$(NEWEST_PYTHON)' -c 'import sys; sys.exit("NEWEST_PYTHON must be 3.12 or later" if sys.version_info < (3, 12) else 0)'
	rm -rf $(NEWEST)/env $(NEWEST)/source && mkdir -p $(NEWEST)/source
	git ls-files -z --cached --others --exclude-standard | tar --null --files-from - --create --file - | tar --extract --file - --directory $(NEWEST)/source
	'$(NEWEST_PYTHON)' -m venv $(NEWEST)/env
	'$(NEWEST_PYTHON)' -c '$(NEWEST_SITE)' > "$$($(NEWEST_ENV) -c '$(NEWEST_SITE)')/lent-torch.pth"
	$(NEWEST_ENV) -m pip list --format freeze | sed -n '/^torch==/p' > $(NEWEST)/torch.txt
	GCFAGG_REQUIRE_CPU=1 GCFAGG_NO_CUDA=1 $(NEWEST_ENV) -m pip install --quiet --no-compile --upgrade --upgrade-strategy eager \
	  --constraint $(NEWEST)/torch.txt --editable '$(NEWEST)/source[compare,office,single-cell]' pytest scanpy
	$(NEWEST_ENV) -m pip freeze --local --exclude-editable | xargs
	cd $(NEWEST)/source && ../env/bin/python -m pytest --override-ini "$(NEWEST_WARNINGS)" $(NEWEST_TESTS)
