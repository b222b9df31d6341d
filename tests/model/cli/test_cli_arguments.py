import inspect
import shlex
import subprocess
import sys

import pytest

import gcfagg as package
from gcfagg._cli.arguments import READING_OPTIONS, build_parser

COMMANDS = ["demo", "fit", "edit", "predict", "inspect", "compare", "info"]


def parse_fit(*more):
    return build_parser().parse_args(["fit", "data.mat", "--out", "run", "-k", "3", *more])


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gcfagg", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "gcfagg._cli" in imported
    assert not imported & {"torch", "numpy", "sklearn", "pandas", "matplotlib"}


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_has_examples_that_parse(gcfagg, command):
    result = gcfagg(*command, "--help")
    examples = result.out.partition("examples:\n")[2].splitlines()
    assert result.status == 0
    assert examples
    for line in examples:
        words = shlex.split(line.partition("gcfagg ")[2].partition(">")[0], comments=True)
        assert "--help" in words or build_parser().parse_args(words).command in (command or COMMANDS)


def test_version(gcfagg):
    assert gcfagg("--version").out == f"gcfagg {package.__version__}\n"


def test_options_cannot_be_abbreviated(gcfagg):
    assert gcfagg("--vers").status == gcfagg("info", "--trace").status == 2


def test_every_option_of_load_has_a_flag():
    without_flag = {"path_or_paths", "allow_nan", "widths"}
    assert set(READING_OPTIONS) == set(inspect.signature(package.load).parameters) - without_flag


@pytest.mark.parametrize(
    ("text", "counts"),
    [("10", 10), ("4-4", 4), ("2-4", [2, 3, 4]), ("2..4", [2, 3, 4]), ("2:3", [2, 3]), ("8, 2-3", [2, 3, 8])],
)
def test_cluster_counts(text, counts):
    assert parse_fit("-k", text).n_clusters == counts


def test_values_are_read_as_users_type_them():
    options = parse_fit(
        *("--batch-size", "All", "--memory-budget", "2M", "--method", "DSIMVC++"),
        *("--set", "learning-rate=1e-3", "--set", "hidden_widths=[8, 4]", "--set", "form=printed"),
    )
    assert (options.batch_size, options.memory_budget, options.method) == (None, 2 << 20, "dsimvc++")
    assert dict(options.settings) == {"learning_rate": 1e-3, "hidden_widths": [8, 4], "form": "printed"}


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("-k", "ten", "a range (2-12)"),
        ("-k", "9-3", "a range (2-12)"),
        ("-k", "1", "at least 2"),
        ("--set", "steps", "NAME=VALUE"),
        ("--batch-size", "big", "'all'"),
        ("--memory-budget", "lots", "500M"),
        ("--checkpoint-seconds", "nan", "from 0 up"),
    ],
)
def test_a_bad_value_is_explained(gcfagg, option, value, message):
    result = gcfagg("fit", "data.mat", "--out", "run", "-k", 3, option, value)
    last_line = result.err.splitlines()[-1]
    assert result.status == 2
    assert option in last_line
    assert message in last_line
