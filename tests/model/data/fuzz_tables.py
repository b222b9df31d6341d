"""Tries the rules for tables on random files, for a bounded time. Not part of CI.

    python tests/model/data/fuzz_tables.py [SECONDS] [FIRST_SEED]

A table saved in another way must read the same. A damaged one must be read, or refused with a DataError.
"""

import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from made_tables import CHANGES, assert_same, pair

from gcfagg import load
from gcfagg._data import DataError

DAMAGE = [
    *'",;\t|\n\r .-%(#\0\xa0',
    "",
    "NA",
    "Total",
    "id",
    "1e999",
    "\n\n",
    '""',
    "2024-02-30",
    "label",
    "yes",
]
OPTIONS = [{}, {}, {"samples_in": "columns"}, {"header": False}, {"id_column": "none"}, {"decimal": ","}]


def try_seed(seed, folder):
    rng = np.random.default_rng(seed)
    tables, paths, texts = pair(rng), [folder / "a.csv", folder / "b.csv"], []
    for made, path in zip(tables, paths, strict=True):
        for change in CHANGES:
            made = change(made, rng) if rng.random() < 0.5 else made
        texts.append(made.text())
        path.write_bytes(texts[-1].encode())
    assert_same(load(paths), tables)
    text = texts[0]
    for _ in range(4):
        start = rng.integers(min(len(text), rng.choice([60, 10**6])) + 1)
        text = (
            text[:start]
            + DAMAGE[rng.integers(len(DAMAGE))]
            + text[start + rng.choice([0, 1, 8, 200, 10**6]) :]
        )
        paths[0].write_bytes(text.encode())
        with suppress(DataError):
            load(paths, **OPTIONS[rng.integers(len(OPTIONS))])


def main(seconds=60, seed=0):
    warnings.simplefilter("error")
    end, first, failures = time.monotonic() + seconds, seed, 0
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end and failures < 10:
            try:
                try_seed(seed, Path(folder))
            except Exception:
                failures += 1
                print(f"Seed {seed}:", traceback.format_exc(limit=-2))
            seed += 1
    print(f"{seed - first} seeds, {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
