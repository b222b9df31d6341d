"""The walk-through's commands run as printed, and find the kinds of customer that it made up."""

import re
import shlex
from pathlib import Path

import pandas as pd

from gcfagg import metrics
from gcfagg._cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "segments.md").read_text(encoding="utf-8")


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]


def test_tables_become_named_segments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = {}
    exec(first_block("python"), made)
    for line in first_block("sh").splitlines():
        assert main(shlex.split(line, comments=True)[1:]) == 0
    customers = pd.read_excel("segments.xlsx", "Samples")
    assert metrics.ari(made["kind"], customers.cluster) > 0.98
    assert pd.read_csv("new.csv").cluster.equals(customers.cluster)
    for kind, trait in enumerate(["mostly channel=shop", "mostly channel=app", "high basket_eur"]):
        assert trait in customers.cluster_name[made["kind"] == kind].mode()[0]
