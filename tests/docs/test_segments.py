"""The tutorial's code and commands run as printed, and find what its text says."""

import re
import shlex
from pathlib import Path

import pandas as pd

from gcfagg._cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "segments.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_tables_become_named_segments_that_hold_on_new_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python")[0], {})
    for line in "".join(blocks("sh")).splitlines():
        assert main(shlex.split(line)[1:]) == 0
    assert set(pd.read_excel("segments.xlsx", "Samples").cluster_name) == {"Large", "Irregular", "Small"}
    for folder, n_samples in (("named", 455), ("new", 114)):
        malignant = pd.read_csv(f"{folder}/outcomes.csv").query("value == 'malignant'")
        assert malignant["count"].sum() == n_samples
        assert malignant["mean"].min() < 0.3 < 0.9 < malignant["mean"].max()
