"""Workbooks, Parquet, compressed tables, and columns that are not numbers."""

import gzip
import tracemalloc
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg import Views, load
from gcfagg._data import DataError
from gcfagg._io import describe

N = 30
rng = np.random.default_rng(0)
IDS = pd.Index([f"{i:03}" for i in range(N)], name="id")
PROFILE = pd.DataFrame(
    {
        "age": rng.uniform(20, 70, N).round(1),
        "plan": np.array(["basic", "gold", "None"])[np.arange(N) % 3],
        "active": np.arange(N) % 4 == 0,
        "joined": pd.date_range("2024-01-01", periods=N),
        "remark": [f"Call {i}: wants a {'refund' if i % 2 else 'new phone'} today" for i in range(N)],
    },
    IDS,
)
USAGE = pd.DataFrame(rng.normal(size=(N, 2)).round(3), IDS, ["calls_day", "calls_night"])
FEATURES = [
    "age",
    "plan=None",
    "plan=basic",
    "plan=gold",
    "active",
    "joined",
    "remark:new",
    "remark:phone",
    "remark:refund",
]


def assert_customers(data):
    assert data.column_names == [FEATURES, list(USAGE)]
    assert data.sample_ids.tolist() == IDS.tolist()
    assert data.views[0][1].tolist() == [PROFILE.age.iloc[1], 0, 0, 1, 0, 19724, 0, 0, 1]
    assert_array_equal(data.views[0], Views([PROFILE, USAGE]).views[0])
    assert_array_equal(data.views[1], USAGE)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.bz2", "csv.xz", "csv.zip", "parquet", "xlsx"])
def test_every_format_gives_the_same_features(tmp_path, suffix):
    library, write = {"parquet": ("pyarrow", "to_parquet"), "xlsx": ("openpyxl", "to_excel")}.get(
        suffix, ("csv", "to_csv")
    )
    pytest.importorskip(library)
    for name, frame in (("profile", PROFILE), ("usage", USAGE[::-1])):
        getattr(frame, write)(tmp_path / f"{name}.{suffix}")
    data = load(tmp_path)
    assert_customers(data)
    assert data.view_names == ["profile", "usage"]
    whole = (path := tmp_path / f"usage.{suffix}").read_bytes()
    if suffix != "csv":
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(DataError, match=r"usage.*cut off or damaged"):
            load(tmp_path)


@pytest.fixture
def book(tmp_path):
    """Writes the customers below two rows of titles, lets `change` edit the workbook, and gives its path."""
    pytest.importorskip("openpyxl")

    def write(change):
        with pd.ExcelWriter(tmp_path / "book.xlsx", engine="openpyxl") as writer:
            PROFILE.to_excel(writer, sheet_name="Profile", startrow=2, startcol=1)
            USAGE.to_excel(writer, sheet_name="Usage", startrow=2)
            change(writer.book)
        return tmp_path / "book.xlsx"

    return write


def test_a_workbook_as_people_keep_it(book):
    def change(workbook):
        workbook["Profile"]["B1"] = "Our customers in 2024"
        workbook["Profile"].merge_cells("B1:G1")
        usage = workbook["Usage"]
        usage["A2"], usage["B2"] = "id", "Calls"
        usage.merge_cells("A2:A3")
        usage.merge_cells("B2:C2")
        usage.append(["Summe", "=SUM(B4:B33)", "=SUM(C4:C33)"])
        usage["H900"].number_format = "0.00"
        workbook.create_sheet("Empty")
        sheets = {
            "Notes": [["About this file"], [], ["Author", "Sales"], ["Version", 2]],
            "Pivot": [["plan", "mean age"], ["basic", 41.5], ["gold", 39.5]],
            "Old": [["id", "x"], *([sample, 1.5] for sample in IDS)],
        }
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title, 0)
            for row in rows:
                sheet.append(row)
        workbook["Old"].sheet_state = "hidden"

    path = book(change)
    assert_customers(load(path))
    assert all(word in describe(path) for word in ("'Notes'", "'Pivot'", "'Old'", "Summe"))
    assert load(path, views="usage,old").view_names == ["Usage", "Old"]


def test_a_merged_cell_holds_for_all_its_rows(book):
    data = load(book(lambda workbook: workbook["Profile"].merge_cells("D4:D6")))
    assert data.views[0][:4, FEATURES.index("plan=basic")].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("cell", "message"), [("=B8*2", "a formula with no result"), ("high", "the text 'high'")]
)
def test_a_fault_in_a_sheet_is_located(book, cell, message):
    with pytest.raises(DataError, match=f"sheet 'Usage', row 9, column 'calls_day' has {message}"):
        load(book(lambda workbook: workbook["Usage"].cell(9, 2, cell)))


def assert_refused_unread(path):
    tracemalloc.start()
    with pytest.raises(DataError, match="--max-bytes"):
        load(path, max_bytes="1M")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


def test_compressed_tables_are_measured_first(tmp_path):
    text = b"1,2\n" * 5_000_000
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text, 1))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.csv", text)
    assert_refused_unread(tmp_path / "a.csv.gz")
    assert_refused_unread(tmp_path / "a.zip")


def test_a_far_cell_does_not_fill_memory(book):
    assert_refused_unread(book(lambda workbook: workbook["Usage"].cell(50_000, 16_000, "x")))


def test_parquet_is_measured_first(tmp_path):
    pytest.importorskip("pyarrow.parquet")
    pd.DataFrame({"x": np.zeros(2_000_000)}).to_parquet(tmp_path / "a.parquet")
    assert_refused_unread(tmp_path / "a.parquet")


def test_a_parquet_column_of_vectors(tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame({"id": range(N), "vector": list(USAGE.to_numpy())}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"id": range(N), "x": 1.5}).to_parquet(tmp_path / "b.parquet")
    assert_array_equal(load(tmp_path).views[0], USAGE)


def test_a_folder_that_is_whole_without_its_archives_reads_as_before(folder):
    path = folder(a=USAGE.to_csv(), b=USAGE.to_csv())
    USAGE.to_csv(path / "backup.csv.gz")
    assert load(path).view_names == ["a", "b"]


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d", "%Y-%m-%dT00:00Z"]
)
def test_ways_to_write_a_date(folder, form):
    assert_customers(load(folder(a=PROFILE.to_csv(date_format=form), b=USAGE.to_csv())))


def test_dates_with_two_readings_need_a_choice(folder):
    path = folder(a=PROFILE[:9].to_csv(date_format="%d/%m/%Y"), b=USAGE[:9].to_csv())
    with pytest.raises(DataError, match=r"line 3, column 'joined'.*--day-first"):
        load(path)
    for day_first, day in ((True, 19724), (False, 19754)):
        data = load(path, day_first=day_first)
        assert data.views[0][1, data.column_names[0].index("joined")] == day


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if c.isascii() and c.isalpha() else c for c in text)


@pytest.mark.parametrize("respell", [lambda text: unicodedata.normalize("NFD", text), full_width])
def test_unicode_forms_make_no_new_category_word_or_column(folder, respell):
    clean = pd.DataFrame(
        {
            "catégorie": ["thé", "café", "crème"] * 10,
            "active": ["yes", "no"] * 15,
            "remark": [f"Call {i}: wants a {'résumé' if i % 2 else 'crêpe'} today" for i in range(N)],
        },
        IDS,
    )
    typed = clean.copy()
    typed.iloc[:4] = [[respell(cell) for cell in row] for row in clean.values[:4]]
    wanted, found = (load(folder(a=USAGE.to_csv(), b=frame.to_csv())) for frame in (clean, typed))
    assert found.column_names == wanted.column_names
    assert found.widths == [2, 6]
    assert_array_equal(found.views[1], wanted.views[1])
    assert load(folder(), ignore_columns=respell("catégorie")).widths == [2, 3]


def test_ids_and_labels_are_known_by_their_names_at_full_width(folder):
    rows = [f"{i}.5,{i % 7}.25,{900 + 3 * i},{i % 3}" for i in range(N)]
    for ids in ("sample", "mouse_id"):
        header = full_width(f"iron,zinc,{ids},label")
        data = load(folder(a="\n".join([header, *rows]), b=USAGE.to_csv(index=False)))
        assert data.widths == [2, 2]
        assert data.sample_ids.tolist() == [str(900 + 3 * i) for i in range(N)]
        assert data.labels.tolist() == [i % 3 for i in range(N)]


def test_a_hidden_sheet_is_asked_for_in_any_unicode_form(book):
    def hide(workbook):
        workbook["Usage"].sheet_state = "hidden"
        workbook["Usage"].title = "Données"

    asked = ["Profile", unicodedata.normalize("NFD", "données")]
    assert load(book(hide), views=asked).view_names == ["Profile", "Données"]


def test_a_table_of_only_words_is_a_view_when_it_cannot_be_labels(folder):
    plan, remark = PROFILE[["plan"]].to_csv(), PROFILE[["remark"]].to_csv()
    path = folder(a=USAGE.to_csv(), b=USAGE.to_csv(), plan=plan, remark=remark)
    assert load(path).view_names == ["a", "b"]
    data = load(sorted(path.iterdir()))
    assert (data.view_names, data.labels.tolist()) == (["a", "b", "remark"], PROFILE.plan.tolist())
    assert load(path, views="a,plan").widths == [2, 3]


def test_words_under_no_heading_do_not_become_features(folder):
    with pytest.raises(DataError, match="--labels"):
        load(folder(a=PROFILE[["age", "plan"]].to_csv(index=False, header=False), b=np.eye(N)))


@pytest.mark.parametrize(
    "groups", [{"who": ["age", "plan"], "use": "calls_*"}, ["who=age,plan", "use=CALLS*"]]
)
def test_groups_of_one_wide_table(folder, groups):
    path = folder(wide=PROFILE.join(USAGE).assign(label=np.arange(N) % 2).to_csv())
    data = load(path, groups=groups)
    assert (data.view_names, data.column_names) == (["who", "use"], [FEATURES[:4], list(USAGE)])
    assert data.labels.tolist() == [0, 1] * 15
    assert "left out active, joined, remark" in data.notes[0]
    assert load(path).column_names == [[*FEATURES, *USAGE]]
    with pytest.raises(DataError, match="no table has a feature 'agee'"):
        load(path, groups="a=age,agee")


def test_the_batch_is_no_feature(folder):
    sites = pd.Series(["north", "south"] * 15, IDS, name="site")
    frames = [PROFILE.assign(site=sites), USAGE.assign(site=sites)[::-1]]
    path = folder(a=frames[0].to_csv(), b=frames[1].to_csv())
    found = [load(path, batch="site"), Views(frames, batch="site")]
    path = folder(a=PROFILE.to_csv(), b=USAGE.to_csv(), sites=sites[::-1].to_csv())
    for data in (*found, load(path, batch=path / "sites.csv"), load(path, batch="site")):
        assert_customers(data)
        assert (data.batch.tolist(), data.labels) == (sites.tolist(), None)
