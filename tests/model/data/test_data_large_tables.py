"""From 5 MB on, pandas parses a plain file on several threads, and a compressed one in a single pass."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gcfagg

ROWS = 12_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 4)), index=[f"{i:0400d}" for i in range(ROWS)]).add_prefix(
        "x"
    )
    return frame.assign(visits=rng.poisson(20, ROWS), rate=rng.poisson(20, ROWS)).astype(str)


@pytest.mark.parametrize(
    ("heading", "quoting"), [("rate", csv.QUOTE_MINIMAL), ("rate\nper day", csv.QUOTE_ALL)]
)
@pytest.mark.parametrize(("cell", "value"), [("2.5", 2.5), ("", np.nan), ("$1200", 1200)])
def test_a_late_odd_cell_is_read_as_in_a_single_pass(tmp_path, frame, heading, quoting, cell, value):
    frame = frame.rename(columns={"rate": heading})
    frame.iloc[-100, -1] = cell
    text = frame.to_csv(index_label="id", quoting=quoting, lineterminator="\n").encode()
    assert len(text) > 5 * 2**20
    (tmp_path / "a.csv").write_bytes(text)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(text, 1))
    data = gcfagg.load(tmp_path, labels="none")
    assert list(data.sample_ids) == list(frame.index)
    assert_array_equal(data.views[0], data.views[1])
    assert_array_equal(data.views[0][-100, -1], value)
    assert_array_equal(data.views[0][:, 0], frame["x0"].map(float))
