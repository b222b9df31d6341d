"""Ordinary files that could be misread in silence."""

import numpy as np
import pandas as pd
import pytest
from made_tables import CHANGES, assert_same, pair
from numpy.testing import assert_array_equal

from gcfagg import Views, load
from gcfagg._data import DataError
from gcfagg._io import describe


def rows(pattern, n=12):
    return "".join(pattern(i) + "\n" for i in range(n))


OTHER = "id,u,v\n" + rows(lambda i: f"s{i},{i}.25,{i}.75")
BODY = rows(lambda i: f"s{i},{i}.5,{i * i % 7}.25")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "changes", [*([c] for c in CHANGES), CHANGES], ids=[*(c.__name__ for c in CHANGES), "all"]
)
def test_how_a_table_is_saved_does_not_change_it(folder, changes, seed):
    rng = np.random.default_rng(seed)
    saved = tables = pair(rng)
    for change in changes:
        saved = [change(made, rng) for made in saved]
    assert_same(load(folder(a=saved[0].text(), b=saved[1].text())), tables)


@pytest.mark.parametrize("counter", ["", "index", "Unnamed: 0", "No"])
@pytest.mark.parametrize(
    ("first", "second", "prefix"), [("MRN", "MRN", "5"), ("MRN", "patient_id", "5"), ("code", "tag", "x")]
)
def test_real_ids_win_over_row_numbers(folder, counter, first, second, prefix):
    a = f"{counter},{first},x,y\n" + rows(lambda i: f"{i},{prefix}{i},{i}.5,1.5")
    b = f"{counter},{second},z,w\n" + rows(lambda i: f"{i},{prefix}{11 - i},{11 - i}.5,2.5")
    data = load(folder(a=a, b=b))
    assert data.widths == [2, 2]
    assert_array_equal(data.views[0][:, 0], data.views[1][:, 0])


def test_of_two_kinds_of_id_all_tables_use_the_same(folder):
    a = "sample_id,patient_id,x\n" + rows(lambda i: f"{i},{11 - i},{i}.5")
    b = "patient_id,sample_id,z\n" + rows(lambda i: f"{11 - i},{i},{i}.5")
    assert_array_equal(*load(folder(a=a, b=b)).views)


def test_rows_numbered_from_0_and_from_1_need_a_choice(folder):
    path = folder(a=",x\n" + rows(lambda i: f"{i},{i}.5"), b='"","z"\n' + rows(lambda i: f'"{i + 1}",{i}.5'))
    with pytest.raises(DataError, match=r"from 0.*from 1.*--id-column"):
        load(path)
    assert_array_equal(*load(path, id_column="none").views)
    assert len(load(path, id_column="first")) == 13


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Mean,6.0,2.2\nSD,3.6,1.4\nCV,60.1,70\n"),
        ("", "\nΣύνολο,72,26\n"),
        ("", ",72,26\n"),
        ("", "Summe 2024,72,\n"),
        ("Celkem,72,26\n", ""),
        (",mg/l,mmol\n", "* measured twice,,\n"),
        ("unit,%,kg\n", "\nSource: a survey\nAll values are rounded, and final, as agreed, today\n"),
        ("", "id,x,y\n"),
        (",-,-\n", ""),
    ],
)
def test_what_is_not_a_sample_is_left_out_and_listed(folder, above, below):
    path = folder(a="id,x,y\n" + above + BODY + below, b=OTHER)
    assert_array_equal(load(path).views[0][:, 0], np.arange(12) + 0.5)
    assert "a.csv: left out line" in describe(path)


def test_subtotals(folder):
    lines = BODY.splitlines(keepends=True)
    text = "".join(["id,x,y\n", *lines[:6], "North,18,14.5\n", *lines[6:], "South,54,11.5\n", "All,72,26\n"])
    assert len(load(folder(a=text, b=OTHER))) == 12


@pytest.mark.parametrize("ids", [None, [f"{a}{b}" for a in "ABCDE" for b in "aeiou"]])
def test_totals_among_names_and_without_ids(folder, ids):
    path, values = folder(), np.random.default_rng(0).normal(5, 1, (2, 25, 3)).round(3)
    for name, own in zip("ab", values, strict=True):
        frame = pd.DataFrame(own, ids).add_prefix(name)
        frame.loc["Yhteensä"] = frame.sum()
        frame.to_csv(path / f"{name}.csv", index=bool(ids))
    assert_array_equal(load(path).views, values)


@pytest.mark.parametrize("last", ["s12,6.0,2.167", "control,3.5,1.25", "blank,0,0"])
def test_samples_that_resemble_a_summary_stay(folder, last):
    assert len(load(folder(a=f"id,x,y\n{BODY}{last}\n", b=OTHER))) == 13


@pytest.mark.parametrize("last", [1, 3])
def test_a_sample_with_one_answer_to_everything_stays(folder, last):
    ratings = np.vstack([np.random.default_rng(0).binomial(4, 0.5, (60, 20)) + 1, np.full(20, last)])
    text = pd.DataFrame(ratings, [*(f"s{i}" for i in range(60)), "pilot"]).add_prefix("q")
    for index in (True, False):
        assert len(load(folder(a=text.to_csv(index=index), b=np.eye(61)))) == 61


@pytest.mark.parametrize(
    ("cell", "value"), [("1.5-", -1.5), ("１２．５", 12.5), ("$ -", 0), ("1,23,456.5", 123456.5)]
)
def test_rarer_ways_to_write_a_number(folder, cell, value):
    assert load(folder(a=f'p,q\n0.5,"{cell}"\n1.5,2.5\n', b=np.eye(2))).views[0][0, 1] == value


def test_a_named_file_of_names_is_refused(folder):
    path = folder(a=OTHER, b=OTHER, people="id,email\n" + rows(lambda i: f"s{i},u{i}@example.org"))
    with pytest.raises(DataError, match=r"people\.csv.*differs in nearly every row"):
        load(sorted(path.iterdir()))


@pytest.mark.parametrize(("heading", "column"), [("gene", "S"), ("", "Sample_"), ("Hugo_Symbol", "t")])
@pytest.mark.parametrize("second", ["", "gene_name", "Entrez_Gene_Id"])
def test_a_row_for_each_gene(folder, heading, column, second):
    def genes(first):
        extra = {"": lambda i: "", "gene_name": lambda i: f"N{i},"}.get(second, lambda i: f"{900 + i},")
        header = ",".join([heading, *[second] * bool(second), *(f"{column}{j}" for j in range(8))]) + "\n"
        return header + rows(
            lambda i: f"G{first + i},{extra(i)}" + ",".join(f"{i}.{j + 1}" for j in range(8)), 30
        )

    path = folder(rna=genes(0), methylation=genes(10))
    with pytest.raises(DataError, match="--samples-in"):
        load(path)
    data = load(path, samples_in="columns")
    assert (data.sample_ids.tolist(), data.widths) == ([f"{column}{j}" for j in range(8)], [30, 30])


def test_genes_in_rows_beside_samples_in_rows(folder):
    genes = (
        "gene," + ",".join(f"s{j}" for j in range(12)) + "\n" + rows(lambda i: f"G{i}" + f",{i}.5" * 12, 5)
    )
    data = load(folder(clinical=OTHER, rna=genes), samples_in="columns")
    assert (len(data), data.widths, data.is_complete) == (12, [2, 5], True)


def test_a_total_below_numbers_as_ids_and_beside_categories(folder):
    a = "no,plan,x\n" + rows(lambda i: f"{100 + 7 * i},{'ab'[i % 2]},{i}.5") + "Summe,,72\n"
    assert len(load(folder(a=a, b="no,u\n" + rows(lambda i: f"{100 + 7 * i},{i}.5")))) == 12


def test_the_same_features_measured_twice_are_not_genes(folder):
    text = "id,x,y,z\n" + rows(lambda i: f"s{i},{i}.5,1.5,2.{i}")
    assert len(load(folder(before=text, after=text))) == 12


@pytest.mark.parametrize(
    ("name", "value"), [("IDS", "{}.125"), ("IDS", "{}"), ("Ids", "1"), ("ratio_id", "{}.5")]
)
def test_a_feature_named_like_an_id(folder, name, value):
    text = f"cell,TP53,{name},MYC\n" + rows(lambda i: f"s{i},{i}.5,{value.format(i)},{i}.25")
    path = folder(a=text, b=OTHER)
    assert load(path).column_names[0] == ["TP53", name, "MYC"]
    assert Views([pd.read_csv(path / f"{own}.csv", index_col=0) for own in "ab"]).widths == [3, 2]


@pytest.mark.parametrize("spelling", [".", "-", "–", "n.a.", "\\N", "#DIV/0!", "#VALUE!", "Missing", "NULL"])
def test_spellings_of_a_missing_value(folder, spelling):
    path = folder(a="id,x,y\n" + rows(lambda i: f"s{i},{spelling if i == 3 else i + 0.5},1.5"), b=OTHER)
    assert np.argwhere(np.isnan(load(path).views[0])).tolist() == [[3, 0]]
    with pytest.raises(DataError, match="--fill-nan"):
        load(path, allow_nan=False)


def test_plus_and_minus_are_still_classes(folder):
    data = load(folder(a="id,x,class\n" + rows(lambda i: f"s{i},{i}.5,{'+-'[i % 2]}"), b=OTHER))
    assert data.labels.tolist() == ["+", "-"] * 6


@pytest.mark.parametrize("header", ["", "rate,price\n"])
def test_a_file_of_only_formatted_numbers_is_a_view(folder, header):
    data = load(folder(a=header + rows(lambda i: f"{i}.3%,${i}.50"), b=np.eye(12), c=np.eye(12)))
    assert data.views[0][2].tolist() == [2.3, 2.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda i: f"{'$€'[i > 4]}{i}.50", "line 7.*not in the unit"),
        (lambda i: f"{i}.5 kg", "where a number belongs"),
    ],
)
def test_amounts_that_cannot_be_compared_are_refused(folder, cell, message):
    with pytest.raises(DataError, match=message):
        load(folder(a="x,w\n" + rows(lambda i: f"{i}.5,{cell(i)}", 30), b=np.eye(30)))


def test_inspect_lists_all_that_is_left_out(folder):
    a = "A title\nid,user_id,x,y,email,label\n" + rows(
        lambda i: f"s{i},{i},{i}.5,1.5,u{i}@example.org,{i % 2}"
    )
    path = folder(a=a, b=OTHER, genes="gene\nTP53\nMYC\n")
    (path / "report.pdf").write_text("")
    text = describe(path, ignore_columns="y")
    for part in ("A title", "'user_id'", "left out y", "'email'", "a:label", "genes", "report.pdf"):
        assert part in text
