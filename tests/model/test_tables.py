import io

import numpy as np
import pandas as pd
import pytest

from gcfagg._store import tables

TEXTS = ["plain", "", "a,b", 'a"b', "a;b", "a\nb", "\tb", "=1", " +A1", "-3", "-x", "@a", "é", np.nan, None]


def written(table):
    tables.write_table(file := io.StringIO(), table)
    return file.getvalue()


@pytest.mark.parametrize("text", TEXTS)
def test_a_block_at_a_time_gives_the_text_of_a_row_at_a_time(text, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_CELLS", 12)
    floats = [0.0, -0.0, 1.0, 0.1 + 0.2, 1e-5, 1e16, np.nan, np.inf, 0.999999]
    table = pd.DataFrame({"id": pd.Series(["a"] * 9, dtype=object), "x": floats, "k": np.arange(9) ** 9 - 1})
    table.loc[5, "id"] = text
    tables._write_rows(by_row := io.StringIO(), [tuple(table), *table.itertuples(index=False, name=None)])
    assert written(table) == written([table[:2], table[2:]]) == by_row.getvalue()


def test_a_formula_stays_text_and_a_blank_is_empty():
    assert written(pd.DataFrame({"id": ["=A1", "b"], "x": [np.nan, -1.5]})) == "id,x\n'=A1,\nb,-1.5\n"
    assert written(pd.DataFrame({"a": pd.array([True, None]), "b": [1, 2]})) == "a,b\nTrue,1\n,2\n"
