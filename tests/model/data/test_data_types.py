"""What a column or a row is, where its heading or its look could mislead."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gcfagg import Views, load
from gcfagg._data import DataError

N = 60
rng = np.random.default_rng(0)
IDS = [f"s{i}" for i in range(N)]
X = rng.normal(size=N).round(2)


def repeated(*cells):
    return [cells[i % len(cells)] for i in range(N)]


@pytest.fixture(params=["csv", "tsv", "xlsx", "parquet", "DataFrame"])
def read(request, tmp_path):
    """Reads columns beside ids and a measurement, from each kind of source."""

    def run(**columns):
        frame, path = (
            pd.DataFrame(columns | {"x": X}, pd.Index(IDS, name="id")),
            tmp_path / f"a.{request.param}",
        )
        if request.param == "DataFrame":
            return Views(frame)
        if request.param.endswith("sv"):
            frame.to_csv(path, sep="," if request.param == "csv" else "\t")
        else:
            (frame.to_excel if request.param == "xlsx" else frame.to_parquet)(path)
        return load(path)

    return run


@pytest.fixture
def book(tmp_path):
    """Writes sheets of rows. A cell given as a pair has a number format."""
    openpyxl = pytest.importorskip("openpyxl")

    def write(merged=(), **sheets):
        workbook = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for i, row in enumerate(rows, 1):
                for j, cell in enumerate(row, 1):
                    value, form = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.cell(i, j, value).number_format = form
            for cells in merged:
                sheet.merge_cells(cells)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("heading", ["target", "class", "response"])
@pytest.mark.parametrize("step", [0.01, 1, 100])
def test_amounts_are_no_classes_under_any_heading(read, heading, step):
    amounts = step * np.random.default_rng(0).integers(3000, 3030, N)
    assert_allclose(read(**{heading: amounts}).views[0][:, 0], amounts)


def test_many_classes_that_are_counted_off_are_labels(folder):
    data = load(folder(a=pd.DataFrame({"x": X, "label": np.arange(N) % 40}).to_csv(index=False)))
    assert (data.widths, len(set(data.labels))) == ([1], 40)


@pytest.mark.parametrize(
    "codes",
    [{"area": [f"{997 * i:05}" for i in range(1, N + 1)]}, {"Postal Code": 10000 + 997 * np.arange(N)}],
)
def test_codes_are_no_amounts(read, codes):
    data = read(**codes)
    assert data.column_names == [["x"]]
    assert repr(next(iter(codes))) in data.notes[-1]


def test_codes_that_repeat_are_categories_and_months_are_numbers(read):
    data = read(branch=repeated("02139", "10001"), month=repeated("01", "12"))
    assert data.column_names == [["branch=02139", "branch=10001", "month", "x"]]


def test_declared_categories_stay_categories(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(
        {"region": pd.Categorical(repeated(10, 97)), "ward": pd.Categorical(repeated("1", "1", "2"))}
    )
    frame["grade"] = pd.Categorical(repeated(1, 2, 3, 3), ordered=True)
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (Views(frame), load(tmp_path)):
        assert data.column_names == [["region=10", "region=97", "ward=1", "ward=2", "grade"]]


@pytest.mark.parametrize("limit", ["<0.5", "> 200", "<LOD", "trace"])
@pytest.mark.parametrize("rows", [range(1), range(45), range(15, 60)])
def test_values_beyond_a_limit_never_make_amounts_categories(read, limit, rows):
    with pytest.raises(DataError, match=f"has the text '{limit}' where a number belongs"):
        read(lead=[limit if i in rows else str(0.6 + i) for i in range(N)])


@pytest.mark.parametrize(
    "ticks",
    [
        ("1", "2", "1,2", "3", "2,3"),
        ("1,2", "2,3", "1,4"),
        ("1", "2", "1,2"),
        ("1", "4", "10", "4,10", "1,4,10"),
    ],
)
def test_ticked_boxes_are_no_decimals(read, ticks):
    with pytest.raises(DataError, match=r"'channels'.*list of choices.*--decimal"):
        read(channels=repeated(*ticks))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_lengths_with_decimal_commas_are_no_ticked_boxes(folder, separator):
    lengths = repeated("5,1", "4,9", "4,7", "5", "6,4", "4,6")
    text = pd.DataFrame({"length": lengths, "n": 3}).to_csv(sep=separator, index=False)
    assert load(folder(a=text)).views[0][:4, 0].tolist() == [5.1, 4.9, 4.7, 5]


def test_halves_with_decimal_commas_are_numbers(folder):
    text = pd.DataFrame({"stars": repeated("1", "1,5", "2", "4,5", "5"), "n": 3}).to_csv(sep=";", index=False)
    assert load(folder(a=text)).views[0][:4, 0].tolist() == [1, 1.5, 2, 4.5]


@pytest.mark.parametrize(
    "words", ["नदी पहाड़ी जंगल सूरज", "நாய் பூனை மரம் வீடு", "বাড়ি নদী পাখি ফুল", "บ้าน แม่ ข้าว รถไฟ"]
)
def test_words_keep_their_vowel_signs(read, words):
    words = words.split()
    remarks = [" ".join([*words[: i % 4], *words[i % 4 + 1 :], str(i)]) for i in range(N)]
    assert read(remark=remarks).column_names == [[*(f"remark:{word}" for word in sorted(words)), "x"]]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#ÜBERLAUF!", "#NAME?", "#N/A"])
def test_a_spreadsheets_error_is_an_empty_cell(read, error):
    data = read(y=[error, *map(str, range(1, N))], plan=[error, *repeated("a", "b")[1:]])
    assert_array_equal(data.views[0][:2, :3], [[np.nan, 0, 0], [1, 0, 1]])


@pytest.mark.parametrize(
    "ends",
    [
        repeated("9999-12-31", "2024-01-31", "9999-12-31"),
        repeated("31/12/9999", "31/01/2024"),
        np.array(repeated("9999-12-31", "2024-01-31"), "M8[s]"),
    ],
)
def test_the_date_for_no_end_is_an_empty_cell(read, ends):
    assert_array_equal(read(until=ends).views[0][:2, 0], [np.nan, 19753])


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d-%b-%y"])
def test_two_digits_that_spreadsheets_disagree_on_need_a_century(folder, form):
    born = pd.to_datetime([datetime.date(1949 + 2 * i, 3, 14) for i in range(12)])
    path = folder(a=pd.DataFrame({"x": X[:12], "born": born.strftime(form)}).to_csv(index=False))
    with pytest.raises(DataError, match=r"line 2, column 'born'.*1949 or 2049.*--last-year"):
        load(path)
    data = load(path, last_year=2025)
    assert_array_equal(data.views[0][:, 1], (born - pd.Timestamp(0)).days)
    assert_array_equal(load(path, schema=data.schema).views[0], data.views[0])


def test_a_workbooks_cells_are_what_it_shows(book):
    shares = [(0.1, "0%"), "15%", (0.075, "0.0%"), (7, '0"%"')]
    data = load(book(a=[["id", "share"], *([(i, "000"), share] for i, share in enumerate(shares))]))
    assert (data.views[0].ravel().tolist(), data.sample_ids[1]) == ([10, 15, 7.5, 7], "001")
    with pytest.raises(DataError, match=r"row 3.*'0\.2' is not in the unit of '15%'"):
        load(book(a=[["id", "share"], ["s1", "15%"], ["s2", 0.2]]))


def test_text_cells_share_one_decimal_mark_that_typed_numbers_do_not_need(book):
    rows = [["id", "spend", "visits"], ["s1", "2.706,66", 1.125], ["s2", 521.39, "1.131"]]
    assert load(book(a=rows)).views[0].tolist() == [[2706.66, 1.125], [521.39, 1131]]
    with pytest.raises(DataError, match=r"'1\.131' could mark decimals or thousands"):
        load(book(a=[row[::2] for row in rows]))
    frame = pd.DataFrame({"spend": ["2.706,66", "521,39"], "visits": ["145", "1.131"]})
    assert Views(frame).views[0][:, 1].tolist() == [145, 1131]


@pytest.mark.parametrize(
    "top",
    [
        [["id", "Before", None, "After", None], [None, "iron", "zinc", "iron", "zinc"]],
        [[None, "Before", None, "After", None], ["id", "iron", "zinc", "iron", "zinc"]],
        [["id", "Before", "Before", "After", "After"], [None, "iron", "zinc", "iron", "zinc"]],
    ],
)
def test_headings_in_two_rows_are_joined(book, folder, top):
    rows = [*top, *([sample, x, 1.5, 2.5, 3.5] for sample, x in zip(IDS, X.tolist(), strict=True))]
    for path in (folder(a=pd.DataFrame(rows).to_csv(index=False, header=False)) / "a.csv", book(a=rows)):
        data = load(path)
        assert data.column_names == [["Before iron", "Before zinc", "After iron", "After zinc"]]
        assert data.sample_ids.tolist() == IDS
        assert_array_equal(load(path, schema=data.schema).views[0], data.views[0])


def test_a_heading_that_repeats_is_numbered(folder):
    assert load(folder(a="iron,iron\n1.5,2.5\n3.5,4.5\n")).column_names == [["iron", "iron (2)"]]


@pytest.mark.parametrize("ids", [IDS, ["R_" + "".join(rng.choice(list("abcXYZ123"), 9)) for _ in IDS]])
def test_questions_below_the_header_are_no_samples(folder, ids):
    answers = pd.DataFrame(
        {"ResponseId": ids, "Q1": repeated("Very", "Hardly", "Never"), "Q2": repeated("Daily", "Weekly")}
    )
    top = pd.DataFrame(
        [
            ["Response ID", "Happy?", "How often?"],
            ['{"ImportId":"r"}', '{"ImportId":"1"}', '{"ImportId":"2"}'],
        ],
        columns=answers.columns,
    )
    path = folder(a=pd.concat([top, answers]).to_csv(index=False))
    if ids is IDS:
        assert (len(load(path)), load(path).widths) == (N, [5])
    else:
        with pytest.raises(DataError, match=r"line 3.*--header"):
            load(path)


@pytest.mark.parametrize(
    "other", [{"plan": repeated("basic", "gold")}, {"joined": pd.date_range("2024", periods=N)}]
)
def test_the_last_people_are_samples_although_they_have_no_number(folder, other):
    people = [
        f"{a} {b} van {c}"
        for a in ("Ann", "Bob", "Cyd")
        for b in "ABCD"
        for c in ("Dyk", "Eyk", "Os", "Riet", "Dam")
    ]
    frame = pd.DataFrame({"name": people, **other, "age": [*X[:-2], None, None]})
    assert (
        load(folder(a=frame.to_csv(index=False) + "Source: our own survey,,\n")).sample_ids.tolist() == people
    )


def test_sheets_and_files_that_are_not_asked_for_are_not_read(book, folder):
    profile = [["id", "age"], *([sample, 20.5] for sample in IDS)]
    path = book(
        profile=profile,
        orders=[["id", "sum"], *[["s1", "=1+1"]] * 99],
        sites=[["id", "site"], *zip(IDS, repeated("a", "b"), strict=True)],
    )
    assert load(path, views="profile").widths == [1]
    assert load(path, views="profile", batch="site").batch.tolist() == repeated("a", "b")
    path = folder(a="x,y\n1.5,2.5\n3.5,4.5\n", cut="x,y\n1,2\n3,4\n5\n", labels="label\nu\nv\n")
    assert load(path, views="a").labels.tolist() == ["u", "v"]


@pytest.mark.parametrize("name", ["part-0000{}-a1b2.snappy", "part.{}", "data_{}", "train-0000{}-of-00002"])
@pytest.mark.parametrize("index", [None, False])
def test_parquet_parts_are_one_table(tmp_path, name, index):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"x": X, "y": -X})
    for i in range(2):
        frame[30 * i : 30 * i + 30].to_parquet(tmp_path / f"{name.format(i)}.parquet", index=index)
    assert_array_equal(load(tmp_path).views, [frame])


def test_parquet_files_that_could_be_parts_or_views(tmp_path):
    pytest.importorskip("pyarrow")
    for name in ("north", "south"):
        pd.DataFrame({"x": X}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(DataError, match=r"parts of one table.*--views"):
        load(tmp_path)
    assert load(tmp_path, views="north,south").n_views == 2
    assert len(load(tmp_path.rename(tmp_path.with_suffix(".parquet")))) == 2 * N


def test_a_null_record_in_parquet_is_empty_cells(tmp_path):
    pytest.importorskip("pyarrow")
    records = [None, {"w": 1.5, "size": {"h": 2.5}}, {"w": 3.5, "size": None}]
    pd.DataFrame({"x": X[:3], "box": records}).to_parquet(tmp_path / "a.parquet")
    data = load(tmp_path)
    found = pd.DataFrame(data.views[0], columns=data.column_names[0])
    assert_array_equal(found[["box_w", "box_size_h"]], [[np.nan, np.nan], [1.5, 2.5], [3.5, np.nan]])


def test_several_limits_beside_few_values_are_still_amounts(read):
    with pytest.raises(DataError, match=r"has the text '<0\.1' where a number belongs"):
        read(lead=["2.7", *(f"<0.{1 + i % 8}" for i in range(N - 1))])


def test_sizes_of_both_kinds_are_categories(read):
    assert read(size=repeated("S", "M", "38", "40", "S", "L", "M", "42", "S", "44")).widths == [8]


def test_keep_columns_makes_codes_numbers(folder):
    assert load(folder(a="x,zip\n1.5,02139\n2.5,10001\n"), keep_columns="zip").views[0][0, 1] == 2139


def test_a_lone_table_of_genes_needs_its_orientation(folder):
    path = folder(a=pd.DataFrame(np.eye(4), list("ABCD"), IDS[:4]).to_csv(index_label="gene"))
    with pytest.raises(DataError, match="--samples-in"):
        load(path)
    assert load(path, samples_in="columns").sample_ids.tolist() == IDS[:4]


def test_a_table_of_dates_or_words_beside_one_other_is_a_view(folder):
    assert load(folder(a="born\n" + "2024-01-31\n2020-02-28\n" * 30, b=np.eye(N))).widths == [1, N]
    assert load(folder(a="plan,town\n" + "a,x\nb,x\nb,y\n" * 20)).widths == [4, N]


def test_a_folder_of_parquet_data_sets(tmp_path):
    pytest.importorskip("pyarrow")
    for name in "ab":
        (tmp_path / f"{name}.parquet").mkdir()
        for i in range(2):
            pd.DataFrame({name: X[i::2]}, IDS[i::2]).to_parquet(tmp_path / f"{name}.parquet/{i}.parquet")
    data = load(tmp_path)
    assert (data.view_names, len(data), data.is_complete) == (["a", "b"], N, True)


def test_years_below_merged_headings(book):
    rows = [["id", "Sales", None, "Costs", None], [None, 2023, 2024, 2023, 2024]]
    path = book(["A1:A2", "B1:C1", "D1:E1"], a=rows + [[sample, 0.5, 1.5, 2.5, 3.5] for sample in IDS])
    data = load(path)
    assert data.column_names == [["Sales 2023", "Sales 2024", "Costs 2023", "Costs 2024"]]
    assert load(path, schema=data.schema).column_names == data.column_names


@pytest.mark.parametrize(("digits", "year"), [("00", 2000), ("29", 2029), ("50", 1950), ("99", 1999)])
def test_two_digits_that_spreadsheets_agree_on_need_no_century(folder, digits, year):
    data = load(folder(a=f"x,due\n1.5,14/03/{digits}\n2.5,15/03/{digits}\n"))
    assert data.views[0][0, 1] == (pd.Timestamp(year, 3, 14) - pd.Timestamp(0)).days


def test_a_later_word_that_is_neither_yes_nor_no_is_refused(folder):
    schema = load(folder(a="x,member\n1.5,yes\n2.5,no\n")).schema
    later = load(folder(a="x,member\n1.5,TRUE\n2.5,n\n3.5,unknown\n4.5,1\n"), schema=schema)
    assert_array_equal(later.views[0][:, 1], [1, 0, np.nan, 1])
    with pytest.raises(DataError, match="line 3, column 'member' has the text 'maybe' where yes or no"):
        load(folder(a="x,member\n1.5,yes\n2.5,maybe\n"), schema=schema)
