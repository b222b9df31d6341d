"""What a run keeps of the user's cells: all of them in the annotated copy, and no rare ones elsewhere."""

from datetime import datetime, time, timedelta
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
    assert (discount.value, discount.number_format) == (0.06, "0%")
    assert (fee.value, fee.number_format) == (6.5, r"#,##0.00 \€")


def annotated(*arguments):
    """The last sheet of the annotated workbook, as each column's values and number formats."""
    assert not main(["fit", *arguments, *QUICK, "--no-report", "--annotate", "out.xlsx"])
    return cells_of("out.xlsx")


def cells_of(path):
    columns = list(openpyxl.load_workbook(path).worksheets[-1].columns)
    assert not any(cell.data_type == "f" for column in columns for cell in column)
    return {head.value: [(cell.value, cell.number_format) for cell in rest] for head, *rest in columns}


def test_the_annotated_workbook_has_a_workbooks_own_cells_in_their_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {
        "margin": (lambda i: i / 1000, "0.0%"),
        "price": (lambda i: i + 0.5, '"$"#,##0.00'),
        "share": (lambda i: i / 100 or None, "0%"),
        "at": (lambda i: time(i % 24, 30), "h:mm"),
        "took": (lambda i: timedelta(hours=i + 1), "[h]:mm"),
        "paid": (lambda i: i % 3 == 0, "General"),
        "zip": (lambda i: i % 3, "00000"),
        "note": (lambda i: f"=two\n  lines{i}", "General"),
    }
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["Spring trial"])
    sheet.append(["id", *columns])
    for i in range(N):
        sheet.append([f"p{i}", *(value(i) for value, _ in columns.values())])
        for cell, (_, number_format) in zip(sheet[i + 3][1:], columns.values(), strict=True):
            cell.number_format = "General" if cell.value is None else number_format
        sheet[i + 3][-1].data_type = "s"
    book.save("a.xlsx")
    sheet.delete_rows(1)
    book.save("untitled.xlsx")
    found = annotated("a.xlsx", "--describe", "margin", "--ignore-columns", "share")
    assert list(found.items())[3:] == list(cells_of("untitled.xlsx").items())[1:]


def test_the_annotated_workbook_turns_text_into_numbers_only_without_loss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {
        "icd": {"250.10": ("250.10", "General"), "250.1": ("250.1", "General")},
        "price": {"9.50": (9.5, "0.00"), "7.25": (7.25, "0.00")},
        "count": {"3": (3, "General"), "0.5": (0.5, "General")},
        "margin": {"27.7%": (0.277, "0.0%"), "0.042%": (0.00042, "0.000%")},
        "joined": {
            f"2024-03-0{day} 00:00:00+01:00": (f"2024-03-0{day} 00:00:00+01:00", "General") for day in "12"
        },
    }
    write(**{name: list(cells) * 30 for name, cells in columns.items()})
    found = annotated("a.csv", "b.csv", "--describe", "margin", "--ignore-columns", "icd", "price", "count")
    assert {name: found[name] for name in columns} == {
        name: list(x.values()) * 30 for name, x in columns.items()
    }

    Path("b.csv").rename("renamed.csv")
    assert not main(
        [
            "edit",
            "run",
            "--out",
            "new",
            "--data",
            "a.csv",
            "renamed.csv",
            "--annotate",
            "new.xlsx",
            "--no-report",
        ]
    )
    assert cells_of("new.xlsx")["icd"] == found["icd"]


def test_the_annotated_workbook_has_the_cells_from_before_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(plan=["basic", "gold"] * 30)
    fit = gcfagg.GCFAgg.fit

    def without_the_file(*arguments, **options):
        Path("b.csv").unlink()
        return fit(*arguments, **options)

    monkeypatch.setattr(gcfagg.GCFAgg, "fit", without_the_file)
    assert [value for value, _ in annotated("a.csv", "b.csv")["plan"]] == ["basic", "gold"] * 30


def test_the_annotated_workbook_has_parquets_types_and_local_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {
        "joined": [*pd.date_range("2024-03-01", periods=N - 1), None],
        "paid": [True, False, None] * 20,
        "took": [timedelta(hours=i + 1) for i in range(N)],
        "store": ["12", "13"] * 30,
    }
    table = pd.DataFrame({"spend": np.arange(N) / 7, **columns})
    table.assign(joined=table.joined.dt.tz_localize("Europe/Berlin")).to_parquet("a.parquet")
    found = annotated("a.parquet", "--ignore-columns", "store")
    assert {name: [value for value, _ in found[name]] for name in columns} == columns
    assert found["paid"][0][0] is True
