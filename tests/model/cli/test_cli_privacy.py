"""What a run keeps of the user's cells: all of them in the annotated copy, and no rare ones elsewhere."""

from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gcfagg
from gcfagg._cli import main

N = 60
CLASSES = np.arange(N) % 2
QUICK = ["-k", "2", "--set", "steps=2", "-q", "--out", "run"]


def write(**columns):
    rng, ids = np.random.default_rng(0), [f"person{i}" for i in range(N)]
    pd.DataFrame({"id": ids, "hours": rng.normal(9 * CLASSES, 1)}).to_csv("a.csv", index=False)
    table = pd.DataFrame({"id": ids, "spend": rng.normal(50 * CLASSES, 1), **columns})
    table[::-1].to_csv("b.csv", index=False)


def test_a_value_or_word_of_one_or_two_rows_is_in_no_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    remarks = [f"call {i} was about the {'bill' if k else 'router'}" for i, k in enumerate(CLASSES)]
    remarks[:2] = ["ask for Mrs Secretova", "Secretova has called again"]
    remarks[2:6] = [f"please write about the bill to {name}@secret.example" for name in "defg"]
    write(
        referrer=["none"] * 54 + ["a friend"] * 3 + ["b@secret.example"] * 2 + ["c@secret.example"],
        remark=remarks,
    )
    assert not main(["fit", "a.csv", "b.csv", *QUICK])
    assert [
        path.name for path in (tmp_path / "run").iterdir() if b"secret" in path.read_bytes().lower()
    ] == []
    stored = (tmp_path / "run/model.safetensors").read_bytes()
    assert b"a friend" in stored
    assert b"person" not in stored


def test_a_view_of_rare_values_can_be_predicted_but_not_fitted():
    views = {
        "a": pd.DataFrame({"plan": np.array(["basic", "gold"])[CLASSES]}),
        "b": pd.DataFrame({"x": CLASSES}),
    }
    model = gcfagg.GCFAgg(2, random_state=0, settings={"steps": 2}).fit(views)
    few = gcfagg.Views({name: view[:3] for name, view in views.items()})
    assert model.predict(few).tolist() == model.labels_[:3].tolist()
    with pytest.raises(ValueError, match="only 'plan', in which no value is in three rows"):
        model.fit(few)


def test_the_annotated_workbook_has_every_column_as_it_was_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {
        "branch": ["02139", "10001"] * 30,
        "month": ["01", "02", "11"] * 20,
        "phone": [f"0044{i:04}" for i in range(N)],
        "card": [f"4000123412341234{i:02}" for i in range(N)],
        "mobile": [f"+4420700{i:04}" for i in range(N)],
        "serial": [str(10**17 + 13 * i) for i in range(N)],
        "site": ["north", "north", "south", "south"] * 15,
        "label": ["kept", "left"] * 30,
    }
    write(**columns)
    options = [
        "--ignore-columns",
        "phone",
        "card",
        "--batch",
        "site",
        "--no-report",
        "--annotate",
        "out.xlsx",
    ]
    assert not main(["fit", "a.csv", "b.csv", *QUICK, *options])
    header, *rows = openpyxl.load_workbook("out.xlsx")["b"].values
    sheet = pd.DataFrame(rows, columns=header)
    assert {name: sheet[name].tolist() for name in columns} == columns


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_annotated_workbook_keeps_dates_that_are_no_feature_or_older_than_excel(
    tmp_path, monkeypatch, suffix
):
    monkeypatch.chdir(tmp_path)
    days = [datetime(2020, 1 + i % 12, 1 + i % 28) for i in range(N - 2)]
    ends = [*days, datetime(1850, 3, 4), datetime(9999, 12, 31)]
    book = openpyxl.Workbook()
    for row in [("id", "spend", "ends"), *((f"p{i}", i / 7, end) for i, end in enumerate(ends))]:
        book.active.append(row)
    book.save("a.xlsx")
    Path("a.csv").write_text("\n".join(",".join(map(str, row)) for row in book.active.values))

    assert not main(["fit", f"a.{suffix}", *QUICK, "--no-report", "--annotate", "out.xlsx"])
    *written, old, endless = (row[-1] for row in openpyxl.load_workbook("out.xlsx").worksheets[-1].values)
    assert written == ["ends", *days]
    assert old == "1850-03-04"
    assert str(endless).startswith("9999-12-31")


def test_the_report_pools_rare_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(label=["kept", "left"] * 28 + ["left", "Mr Secretov", "Mrs Secretova", "Mrs Secretova"])
    assert not main(["fit", "a.csv", "b.csv", *QUICK])
    report = Path("run/report.html").read_text(encoding="utf-8")
    assert "Secret" not in report
    assert all(f"<div>{name}</div>" in report for name in ("kept", "left", "(other)"))


def test_the_annotated_workbook_keeps_percentages_and_currencies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(discount=[f"{i % 9}%" for i in range(N)], fee=[f"€{i}.50" for i in range(N)])
    assert not main(["fit", "a.csv", "b.csv", *QUICK, "--no-report", "--annotate", "out.xlsx"])
    *_, discount, fee = openpyxl.load_workbook("out.xlsx")["b"][8]
    assert (discount.value, discount.number_format) == (0.06, "0.00%")
    assert (fee.value, fee.number_format) == (6.5, r"#,##0.00 \€")
