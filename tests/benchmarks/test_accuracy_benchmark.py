"""The accuracy benchmark changes the data as it says, and its shards share out every run."""

import sys

import accuracy
import numpy as np
import suite

from gcfagg import Views
from gcfagg._compare import Results


def test_imbalance_is_ten_to_one_and_keeps_rows_with_their_classes():
    classes = np.arange(400) % 4
    data = suite.imbalanced(Views([classes[:, None]] * 2, labels=classes), seed=0)
    assert sorted(np.bincount(data.labels)) == [10, 22, 46, 100]
    np.testing.assert_array_equal(data.views[0][:, 0], data.labels)


def test_shards_do_every_run_once_with_the_headline_first(tmp_path, monkeypatch):
    monkeypatch.setattr(accuracy, "measure", lambda run, folder: {})
    path, runs = tmp_path / "runs.jsonl", accuracy.in_order(accuracy.PARTS)
    for shard in ("1/2", "2/2", "1/1"):
        monkeypatch.setattr(sys, "argv", ["accuracy", "data", "--shard", shard, "--results", str(path)])
        accuracy.main()
    done = [accuracy.Run(*map(row.get, accuracy.Run._fields)) for row in Results(path).rows]
    assert done == runs[::2] + runs[1::2]
    assert runs[:20] == [accuracy.Run(name) for name in suite.APPLIED | suite.SUITE]
