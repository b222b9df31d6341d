import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg._data import DataError
from gcfagg._io import load

N = 12
rng = np.random.default_rng(0)
A, B = rng.normal(size=(N, 3)).round(2), rng.normal(size=(N, 2)).round(2)
Y = np.arange(N) % 3
WORDS = np.array(["wt", "ko", "het"])[Y]
IDS = ["007", "=1+1", "NA", "1e3", *(f"s{i}" for i in range(4, N))]


def table(header, *parts):
    """CSV text from a header line, if any, and columns or matrices."""
    columns = [column for part in parts for column in np.atleast_2d(np.transpose(part)).tolist()]
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header] * bool(header) + rows) + "\n"


def assert_read(data, labels=None, n=N):
    assert data.n_views == 2
    assert_array_equal(data.views[0], A[:n])
    assert_array_equal(data.views[1], B[:n])
    assert (data.labels is None) if labels is None else data.labels.tolist() == list(labels)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def padded(title, text):
    return title + "," * (text.split("\n")[0].count(",") - title.count(",")) + "\n" + text


HABITS = {
    "clean": lambda text: text,
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "tabs and decimal commas": lambda text: european(text).replace(";", "\t"),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "sep hint": lambda text: "sep=;\n" + european(text),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "aligned by spaces": lambda text: text.replace(",", "   "),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "rows of separators": lambda text: text.replace("\n", "\n,,,\n", 3) + ",,,\n",
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "empty first column": lambda text: re.sub(r"(?m)^(?=.)", ",", text),
    "title": lambda text: "Results, spring 2024\n\n" + text,
    "padded titles": lambda text: padded("Results of the trial", text),
    "title and decimal commas": lambda text: "Results, final\n" + european(text),
    "comments": lambda text: "# exported\n# by a script\n" + text,
    "typographic minus": lambda text: text.replace("-", "−"),
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("kind", ["ids", "header", "bare"])
def test_a_table_as_people_save_it(folder, habit, kind):
    a, b = {
        "ids": (table("id,p,q,r", IDS, A), table("id,u,v", IDS[::-1], B[::-1])),
        "header": (table("p,q,r", A), table("u,v", B)),
        "bare": (table("", A), table("", B)),
    }[kind]
    data = load(folder(a=HABITS[habit](a), b=b))
    assert_read(data)
    assert data.column_names[0] == (None if kind == "bare" else ["p", "q", "r"])
    assert data.sample_ids.tolist() == (IDS if kind == "ids" else list(range(N)))


NUMBERS = np.arange(N) * 7 + 100
ID_LAYOUTS = {
    "named": ("Sample ID,p,q,r", "Sample ID,u,v", NUMBERS),
    "pandas": (",p,q,r", ",u,v", NUMBERS),
    "pandas without names": (",0,1,2", ",0,1", IDS),
    "R": ("p,q,r", "u,v", IDS),
    "text under any name": ("mouse,p,q,r", "animal,u,v", IDS),
    "numbers under one name": ("mouse,p,q,r", "mouse,u,v", NUMBERS),
    "no header": ("", "", [f"s{i}" for i in range(N)]),
    "leading zeros": ("", "", [f"{i:03}" for i in range(N)]),
}


@pytest.mark.parametrize("layout", ID_LAYOUTS)
def test_rows_are_matched_by_id(folder, layout):
    first, second, ids = ID_LAYOUTS[layout]
    data = load(folder(a=table(first, ids, A), b=table(second, ids[::-1], B[::-1])))
    assert_read(data)
    assert data.sample_ids.tolist() == list(map(str, ids))


def test_a_named_id_wins_over_a_saved_row_number(folder):
    rows = np.arange(N)
    assert_read(
        load(folder(a=table(",p,q,r,id", rows, A, IDS), b=table(",id,u,v", rows, IDS[::-1], B[::-1])))
    )


def test_an_absent_id_is_a_missing_view_and_its_label_is_kept(folder):
    a, b = table("id,p,q,r,label", IDS[:-1], A[:-1], Y[:-1]), table("id,u,v,Label", IDS[1:], B[1:], Y[1:])
    data = load(folder(a=a, b=b))
    assert np.argwhere(~data.present).tolist() == [[0, 1], [N - 1, 0]]
    assert_array_equal(data.views[1][1:], B[1:])
    assert_array_equal(data.labels, Y)


@pytest.mark.parametrize("labels", [{}, {"labels": table("label", Y)}])
def test_rows_of_nan_as_pandas_writes_them(folder, labels):
    path = folder(**labels)
    for name, view, rows in (("a", A, [0, 5]), ("b", B, [3, N - 1])):
        frame = pd.DataFrame(view.copy())
        frame.iloc[rows] = np.nan
        frame.to_csv(path / f"{name}.csv", index=False)
    data = load(path)
    assert np.argwhere(~data.present).tolist() == [[0, 0], [3, 1], [5, 0], [N - 1, 1]]
    assert_array_equal(data.views[0][6:], A[6:])


def test_empty_rows_in_every_table_are_not_samples(folder):
    a, b = (HABITS["rows of separators"](table("", view)) for view in (A, B))
    assert_read(load(folder(a=a, b=b)))


LABEL_LAYOUTS = {
    "named": ({"a": table("p,Class,q,r", A[:, 0], Y, A[:, 1:])}, Y),
    "text": ({"a": table("p,q,r,species", A, WORDS)}, WORDS),
    "y": ({"a": table("p,q,r,y", A, Y)}, Y),
    "last everywhere": ({"a": table("", A, Y), "b": table("", B, Y * 1.0)}, Y),
    "first everywhere": ({"a": table("", WORDS, A), "b": table("", WORDS, B)}, WORDS),
    "inside everywhere": ({"a": table("", A[:, 0], Y, A[:, 1:]), "b": table("", B[:, 0], Y, B[:, 1])}, Y),
    "own file and an inner column": ({"labels": table("", Y), "a": table("", A[:, 0], Y, A[:, 1:])}, Y),
    "numeric header": ({"a": table("0,1,2,0", A, Y), "b": table("0,1,0", B, Y)}, Y),
    "one name everywhere": ({"a": table("p,q,r,arm", A, Y), "b": table("u,arm,v", B[:, 0], Y, B[:, 1])}, Y),
    "own file": ({"diet": table("diet", WORDS)}, WORDS),
    "own file without header": ({"y": table("", WORDS)}, WORDS),
    "own file from pandas": ({"y": table("0", Y)}, Y),
    "own file from numpy": ({"y": table("", [f"{y:.18e}" for y in Y])}, Y),
    "own file and a column": ({"labels": table("", Y), "a": table("", A, Y)}, Y),
    "own array": ({"labels": Y}, Y),
    "one-hot": ({"labels": table("", np.eye(3, dtype=int)[Y])}, Y),
    "sample sheet": ({"metadata": table("weight,diet", B[:, 0], WORDS)}, WORDS),
}


@pytest.mark.parametrize("layout", LABEL_LAYOUTS)
def test_labels_never_become_features(folder, layout):
    files, labels = LABEL_LAYOUTS[layout]
    path = folder(**{"a": table("p,q,r", A), "b": table("u,v", B), **files})
    assert_read(load(path), labels)
    assert_read(load(path, labels="none"))


def test_labels_and_masks_are_matched_by_id(folder):
    mask = np.column_stack([Y != 0, Y != 1]).astype(int)
    path = folder(
        a=table("id,p,q,r", IDS, A),
        b=table("id,u,v", IDS, B),
        diet=table(",diet", IDS[::-1], WORDS[::-1]),
        mask=table("id,b,a", IDS[::-1], mask[::-1, ::-1]),
    )
    for data in (
        load(path),
        load([path / "a.csv", path / "b.csv"], labels=path / "diet.csv", mask=path / "mask.csv"),
    ):
        assert_read(data, WORDS)
        assert_array_equal(data.present, mask)


def test_two_label_files_need_a_choice(folder):
    path = folder(a=table("", A), b=table("", B), diet=table("diet", WORDS), sex=table("sex", ["f", "m"] * 6))
    with pytest.raises(DataError, match=r"diet, sex.*labels= \(--labels\)"):
        load(path)
    for name in ("diet", "diet.csv", path / "diet.csv"):
        assert_read(load(path, labels=name), WORDS)


def test_options_name_columns(folder):
    path = folder(
        a=table("p,tag,q,r,arm,remark", A[:, 0], NUMBERS, A[:, 1:], Y, WORDS),
        b=table("class,v,tag", B[::-1], NUMBERS[::-1]),
        c=table("junk,more", WORDS, Y),
    )
    options = {"views": "a,b.csv", "id_column": "TAG", "ignore_columns": "remark", "keep_columns": ["class"]}
    for labels in ("arm", "a:arm", "a.csv:arm"):
        assert_read(load(path, labels=labels, **options), Y)
    with pytest.raises(DataError, match=r"--id-column.*'nr'.*p, tag"):
        load(path, id_column="nr")


def test_a_doubtful_column_needs_a_choice(folder):
    path = folder(a=table("", A, Y), b=table("", B))
    with pytest.raises(DataError, match=r"labels or a feature.*--labels.*--keep-columns"):
        load(path)
    assert_read(load([path / "a.csv", path / "b.csv"], labels="a:last"), Y)
    assert load(path, keep_columns="last").widths == [4, 2]
    path = folder(a=table("no,p,q,r", np.arange(N), A), b=table("u,v", B))
    with pytest.raises(DataError, match=r"sample ids or a feature.*--id-column"):
        load(path)
    assert_read(load(path, id_column="no"))


@pytest.mark.parametrize("header", ["", "0,1,2,3"])
@pytest.mark.parametrize(("j", "choice"), list(enumerate(["a:first", "a:column2", "a:column3", "a:last"])))
def test_unnamed_classes_in_any_column_need_the_choice_that_is_offered(folder, header, j, choice):
    path = folder(a=table(header, A[:, :j], Y, A[:, j:]), b=table("", B))
    with pytest.raises(
        DataError, match=rf"column {j + 1} has only 3 whole values.*Give '{choice}' for labels"
    ):
        load(path)
    assert_read(load(path, labels=choice), Y)
    assert_read(load(path, ignore_columns=choice))
    for options in ({"keep_columns": choice}, {"widths": [4, 2]}):
        assert_array_equal(load(path, **options).views[0], np.insert(A, j, Y, axis=1))


@pytest.mark.parametrize("classes", [np.arange(240) // 80, np.arange(240) % 3], ids=["sorted", "in turns"])
def test_classes_inside_a_long_table_are_doubted(folder, classes):
    left, right = np.random.default_rng(0).normal(size=(2, 240, 4))
    with pytest.raises(DataError, match="'a:column6'"):
        load(folder(a=table("", left, np.ones(240), classes, right), b=right))


@pytest.mark.parametrize("j", range(4))
def test_classes_under_a_name_that_says_nothing_are_a_feature_with_a_note(folder, j):
    header = ",".join([*"pqr"[:j], "arm", *"pqr"[j:]])
    data = load(folder(a=table(header, A[:, :j], Y, A[:, j:]), b=B))
    assert_array_equal(data.views[0], np.insert(A, j, Y, axis=1))
    assert ["column 'arm' has only 3 whole values" in note for note in data.notes] == [True]


def test_a_named_column_is_also_known_by_its_place_in_one_table(folder):
    assert_read(load(folder(a=table("p,q,r,arm", A, Y), b=table("u,v", B)), labels="a:last"), Y)


def test_the_choice_offered_for_doubtful_ids_leaves_other_tables_alone(folder):
    path = folder(a=table("", np.arange(N), A), b=table("", B))
    with pytest.raises(DataError, match="Give 'a:first' for id_column"):
        load(path)
    assert_read(load(path, id_column="a:first"))


@pytest.mark.parametrize("header", [0, 1])
def test_a_row_number_for_the_header_is_refused(folder, header):
    with pytest.raises(DataError, match=f"'yes' or 'no', not {header}"):
        load(folder(a=table("", A), b=B), header=header)


def test_constant_columns_duplicate_rows_and_integers_just_work(folder):
    counts = np.column_stack([np.ones(N, int), rng.integers(9, size=(N, 3)), np.zeros(N, int)])
    counts[1] = counts[0]
    data = load(folder(a=table("", counts), b=table("", counts[::-1])))
    assert_array_equal(data.views[0], counts)
    assert_array_equal(data.views[1], counts[::-1])


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("layout", ["bare", "header", "ids", "numeric header", "unnamed labels"])
def test_a_few_new_samples(folder, n, layout):
    a, b, ids, y = A[:n], B[:n], ["s1", "s2", "s3"][:n], [4] * n
    first, second = {
        "bare": (table("", a), table("", b)),
        "header": (table("p,q,r", a), table("u,v", b)),
        "ids": (table("mouse,p,q,r", ids, a), table("", ids, b)),
        "numeric header": (table("0,1,2,0", a, y), table("0,1,0", b, y)),
        "unnamed labels": (table("", a, y), table("", b, y)),
    }[layout]
    assert_read(load(folder(a=first, b=second), labels="none", widths=[3, 2]), n=n)


def test_samples_in_columns(folder):
    header = ",".join(["gene", *IDS])
    path = folder(
        a=table(header, list("pqr"), A.T), b=table(header, list("uv"), B.T), y=table("id,y", IDS, Y)
    )
    with pytest.raises(DataError, match="--samples-in"):
        load(path)
    data = load(path, samples_in="columns")
    assert_read(data, Y)
    assert (data.sample_ids.tolist(), data.column_names[1]) == (IDS, ["u", "v"])


def test_a_header_of_numbers(folder):
    spectra = rng.normal(size=(N, 6)).round(2)
    text = table("400,410,420,430,440,450", spectra)
    assert_array_equal(load(folder(a=text, b=table("u,v", B))).views[0], spectra)
    path = folder(a=text, b=text)
    with pytest.raises(DataError, match=r"header of numbers or a sample.*header= \(--header\)"):
        load(path)
    assert (load(path, header=True).n_samples, load(path, header="no").n_samples) == (N, N + 1)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ('p,q\n"1,234",5\n"2,500",6\n', ".", [1234, 2500]),
        ("p;q\n1.234;5\n2.500;6\n", ",", [1234, 2500]),
        ("p\n1,5\n2,25\n", ",", [1.5, 2.25]),
    ],
)
def test_a_doubtful_decimal_mark_needs_a_choice(folder, text, decimal, expected):
    path = folder(a=text, b=B[:2])
    with pytest.raises(DataError, match=r"decimal= \(--decimal\)"):
        load(path)
    assert load(path, decimal=decimal).views[0][:, 0].tolist() == expected


def test_other_encodings_need_naming(folder):
    path = folder(b=B)
    (path / "a.csv").write_text(table("größe,q,r", A), "cp1252")
    with pytest.raises(DataError, match=r"not utf-8 text.*--encoding"):
        load(path)
    assert load(path, encoding="cp1252").column_names[0] == ["größe", "q", "r"]
    (path / "a.csv").write_text(table("größe,q,r", A), "utf-16")
    assert load(path).column_names[0] == ["größe", "q", "r"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,2\nb,3,4\na,5,6", "line 4, column 'id' has the duplicate id 'a'"),
        ("a,1,2\n,3,4\nc,5,6", "line 3.*id is empty"),
        ("a,1,2\nb,3,high\nc,5,6", "line 3, column 'q' has the text 'high'"),
        ("a,1,2\nb,3,1_0\nc,5,6", "line 3, column 'q' has the text '1_0'"),
        ("a,1,2\nb,-Inf,4\nc,5,6", r"id 'b'\), column 'p' is infinite"),
        ("a,1,2\nb,NA,4\nc,5,6", r"id 'b'\), column 'p' is NaN or empty"),
        ('a,1.5,2\nb,"3,5",4\nc,5,6', "line 3.*decimal mark"),
        ("a,1,2\nb,3,4\nc,5", "line 4 has 2 cell.*cut off"),
        ("a,1,2\nb,3,4,5\nc,5,6", "line 3 has 4 cell"),
        ("a,1,2\nb,3,4\nTotal,9,9", "'Total', is not a sample"),
        ("a,1,2\nb,3,4\nC,5,6", "look like one sample"),
        ("", "empty"),
    ],
)
def test_faults_are_located(folder, rows, message):
    with pytest.raises(DataError, match=message):
        load(folder(a="id,p,q\n" + rows, b="id,u\na,0.1\nb,0.2\nc,0.3\n"), allow_nan=False)


@pytest.mark.parametrize("above", ["", "A title\n\n", '"Two\nlines"\n'])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s150,1.5,high", ", column 'q' has the text 'high'"),
        ("s150,1.5", " has 2 cell"),
        ('s150,"1.5,2.5"', " has 2 cell"),
        ("s150,1.5,2.5,3.5", " has 4 cell"),
        ("s3,1.5,2.5", ", column 'id' has the duplicate"),
    ],
)
def test_faults_far_down_are_located(folder, above, row, message):
    rows = [row if i == 150 else f"s{i},{i}.5,2.5" for i in range(200)]
    line = above.count("\n") + 152
    with pytest.raises(DataError, match=f"line {line}{message}"):
        load(folder(a=above + "id,p,q\n" + "\n".join(rows), b=np.zeros((200, 2))))


def test_long_numbers_and_late_zeros_are_read_exactly(folder):
    values = np.random.default_rng(0).normal(size=(200, 2)) * [1e-4, 1e30]
    ids = [*map(str, range(1, 200)), "007"]
    data = load(folder(a=table("p,q,id", values, ids), b=table("id,u,v", ids[::-1], values[::-1])))
    assert_array_equal(data.views, [values, values])
    assert data.sample_ids.tolist() == ids


def test_tables_that_cannot_be_paired(folder):
    assert_array_equal(load(folder(a=table("p,q,r", A))).views, [A])
    with pytest.raises(DataError, match="unequal row counts: 'a' has 12, 'b' has 11"):
        load(folder(b=table("p,q,r", A[1:])))
    with pytest.raises(DataError, match="rows of c have no ids"):
        load(folder(a=table("id,p,q,r", IDS, A), b=table("id,u,v", IDS[::-1], B), c=B))


def test_a_label_file_with_a_title(folder):
    labels = "Trial of 2024\nExported on Monday\n\n" + table("diet", WORDS)
    assert_read(load(folder(a=table("", A), b=table("", B), diet=labels)), WORDS)


def test_labels_without_ids_cannot_follow_reordered_views(folder):
    path = folder(a=table("id,p,q,r", IDS, A), b=table("id,u,v", IDS[::-1], B), y=table("y", Y))
    with pytest.raises(DataError, match="y has no sample ids"):
        load(path)


def test_measurements_under_an_empty_heading_are_not_taken_for_ids(folder):
    path = folder(a=table(",q,r", A), b=table("u,v", B))
    with pytest.raises(DataError, match="sample ids or a feature"):
        load(path)
    assert_read(load(path, keep_columns="first"))


def test_text_in_the_first_sample_is_not_taken_for_a_header(folder):
    with pytest.raises(DataError, match="line 1, column 1 has the text 'low'"):
        load(folder(a=table("", A), b="low,0.5\n" + table("", B[1:])))


@pytest.mark.parametrize("ids", [IDS, NUMBERS])
def test_ids_in_any_column_under_any_name(folder, ids):
    a, b = table("p,q,r,mouse", A, ids), table("u,mouse,v", B[::-1, 0], ids[::-1], B[::-1, 1])
    assert_read(load(folder(a=a, b=b)))


def test_saved_row_numbers_do_not_hide_a_lost_row(folder):
    path = folder(a=table(",p,q,r", np.arange(N), A), b=table(",u,v", np.arange(N - 1), B[1:]))
    with pytest.raises(DataError, match="unequal row counts"):
        load(path)
    assert load(path, id_column="first").present.sum() == 2 * N - 1


@pytest.mark.parametrize("lists", [["a;b"], ["a;b", "b;c", "a"], ["a|b", "b|c"]])
def test_lists_in_the_cells_of_a_comma_file_do_not_become_its_separator(tmp_path, lists):
    rows = [f"c{i},{lists[i % len(lists)]},{i}.5,{i % 7}" for i in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["id,tags,x,y", *rows]))
    data = load(tmp_path / "t.csv")
    assert data.sample_ids[:2].tolist() == ["c0", "c1"]
    assert data.views[0][:2, data.column_names[0].index("x")].tolist() == [0.5, 1.5]
