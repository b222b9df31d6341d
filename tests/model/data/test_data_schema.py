"""The schema: what it shows, and how it reads other files."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg import Views, load
from gcfagg._data import DataError

N = 24
rng = np.random.default_rng(0)
IDS = pd.Index([f"c{i}" for i in range(N)], name="id")
PROFILE = pd.DataFrame(
    {
        "spend": rng.uniform(900, 3000, N).round(2),
        "plan": ["basic", "gold", "team"] * 8,
        "joined": pd.date_range("2024-01-02", periods=N),
        "email": [f"u{i}@example.org" for i in range(N)],
    },
    IDS,
)
USAGE = pd.DataFrame({"calls": rng.poisson(9, N), "data": rng.poisson(30, N)}, IDS)
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}


@pytest.fixture
def first(folder):
    return load(folder(profile=PROFILE.to_csv(**GERMAN), usage=USAGE.assign(label=[0, 1] * 12).to_csv()))


@pytest.fixture
def later(tmp_path):
    (tmp_path / "later").mkdir()
    return tmp_path / "later"


def test_it_prints_as_a_table(first):
    assert str(first.schema).splitlines() == [
        "Table    Column  Role     Type      Format     Encoding           Reason",
        "profile  id      key                                              named like ids",
        "profile  spend   feature  number    1234,5                        numbers",
        "profile  plan    feature  category             basic, gold, team  values that repeat",
        "profile  joined  feature  date      day first                     written as dates",
        "profile  email   ignored  text                                    nearly every value differs",
        "usage    id      key                                              named like ids",
        "usage    calls   feature  number    1234                          numbers",
        "usage    data    feature  number    1234                          numbers",
        "usage    label   labels                                           named like labels",
    ]


def test_wide_tables_and_matrices_take_a_line_each():
    wide = pd.DataFrame(rng.random((N, 500))).add_prefix("gene")
    lines = str(Views({"rna": wide, "image": np.eye(N)}).schema).splitlines()
    assert [line.split("  ")[0] for line in lines] == ["Table", "rna", "image"]
    assert "gene0 to gene499 (500)" in lines[1]


def test_its_file_gives_the_same_data_and_the_same_schema(first, tmp_path):
    first.schema.save(tmp_path / "schema.json")
    for schema in (first.schema, tmp_path / "schema.json"):
        again = load(tmp_path, schema=schema)
        assert (again.schema, str(again.schema)) == (first.schema, str(first.schema))
        assert_array_equal(again.views[0], first.views[0])
        assert_array_equal(again.labels, first.labels)


def test_dataframes_get_the_types_of_files(first):
    typed = [
        [(c.name, c.role, c.type, c.levels) for c in data.schema.tables[0].columns]
        for data in (first, Views([PROFILE, USAGE]))
    ]
    assert typed[0] == typed[1]


SAVERS = {
    "as before": lambda frame, path: frame.to_csv(path.with_suffix(".csv"), **GERMAN),
    "in English": lambda frame, path: frame.to_csv(path.with_suffix(".csv")),
    "headings in capitals": lambda frame, path: frame.rename(columns=str.upper).to_csv(
        path.with_suffix(".tsv"), sep="\t"
    ),
    "columns reversed": lambda frame, path: frame.iloc[:, ::-1].to_csv(path.with_suffix(".csv")),
    "without unused columns": lambda frame, path: frame.drop(columns="email", errors="ignore").to_csv(
        path.with_suffix(".csv")
    ),
    "workbook": lambda frame, path: frame.to_excel(path.with_suffix(".xlsx")),
    "Parquet": lambda frame, path: frame.to_parquet(path.with_suffix(".parquet")),
}


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("saver", SAVERS)
def test_a_few_later_rows_get_the_same_features(first, later, saver, n):
    SAVERS[saver](PROFILE[:n], later / "january")
    SAVERS[saver](USAGE[:n][::-1], later / "use")
    data = load(later, schema=first.schema)
    assert (data.column_names, data.sample_ids.tolist()) == (first.column_names, IDS[:n].tolist())
    for view, expected in zip(data.views, first.views, strict=True):
        assert_array_equal(view, expected[:n])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="plan"), "lacks the columns 'plan'"),
        (lambda frame: frame.assign(age=3.5), "unknown columns 'age'.*--ignore-columns"),
        (lambda frame: frame.assign(spend="high"), "line 2, column 'spend' has the text 'high'"),
        (lambda frame: frame.assign(spend="15%"), "'spend' is in %, but the schema has it in plain numbers"),
        (lambda frame: frame.assign(joined=45000), "where a date belongs"),
        (lambda frame: frame.add_prefix("x_"), "none of the schema's tables"),
    ],
)
def test_a_later_table_that_differs_is_refused(first, later, change, message):
    change(PROFILE).to_csv(later / "new.csv")
    with pytest.raises(DataError, match=message):
        load(later, schema=first.schema)


def test_options_win_over_the_schema(first, tmp_path):
    assert load(tmp_path, schema=first.schema, ignore_columns="plan").column_names[0] == ["spend", "joined"]


def test_a_schema_may_name_only_what_the_rules_get_wrong(folder):
    rows = [f"c{i},{ticks},{30 + i}\n" for i, ticks in enumerate(['"1,2"', "2", "1"] * 3)]
    path = folder(survey="id,ticks,age\n" + "".join(rows))
    (path / "s.json").write_text(
        '{"tables": [{"name": "survey", "columns": [{"name": "ticks", "type": "category"}]}]}'
    )
    assert load(path, schema=path / "s.json").column_names == [["ticks=1", "ticks=1,2", "ticks=2", "age"]]


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        (1, {"role": "featur"}, "table 'profile', column 'spend': the role must be one of 'key'"),
        (1, {"type": "money"}, "the type must be one of 'number'"),
        (1, {"format": "day first"}, "the format of a number must be"),
        (1, {"kind": "date"}, "'spend' has the unknown field 'kind'"),
        (1, {"name": None}, 'must be an object with a "name"'),
        (2, {"levels": "gold"}, "levels must be a list"),
        (2, {"role": "key"}, "has the keys id, plan"),
        (4, {"role": "feature"}, "Choose category or words"),
    ],
)
def test_a_fault_in_the_file_is_located(first, tmp_path, column, change, message):
    first.schema.save(path := tmp_path / "schema.json")
    document = json.loads(path.read_text())
    document["tables"][0]["columns"][column] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(DataError, match=f"schema.json.*{message}"):
        load(tmp_path, schema=path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tables": [\n}', "not valid JSON.*line 2 column 1"),
        ('{"format": "gcfagg-run"}', "not a schema"),
        ('{"gcfagg_schema": 2}', "upgrade"),
        ('{"tables": [], "options": {"decimals": ","}}', "unknown option 'decimals'"),
    ],
)
def test_a_file_that_is_no_schema(first, tmp_path, text, message):
    (tmp_path / "schema.json").write_text(text)
    with pytest.raises(DataError, match=message):
        load(tmp_path, schema=tmp_path / "schema.json")


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("id,Q1,Q2\nWho,Happy?,How often?\n", lambda i: f"s{i},{'ab'[i % 2]}x,{'cde'[i % 3]}x"),
        ("400,410,420,430,440,450\n", lambda i: f"{i}.5,2.5,1.5,0.5,0.25,0.125"),
    ],
    ids=["questions", "wavelengths"],
)
def test_one_later_row_stands_below_the_same_headings(folder, top, row):
    first = load(folder(a=top + "".join(f"{row(i)}\n" for i in range(60)), b=np.eye(60)))
    assert_array_equal(
        load(folder(a=f"{top}{row(0)}\n") / "a.csv", schema=first.schema).views, [first.views[0][:1]]
    )


def test_fields_that_are_left_out_are_inferred(first, tmp_path):
    plan = first.schema.tables[0].columns[2]
    plan.role = plan.type = plan.levels = None
    assert load(tmp_path, schema=first.schema).column_names == first.column_names


def test_a_written_schema_must_name_a_table(first, tmp_path):
    (tmp_path / "s.json").write_text('{"tables": [{"name": "profil", "columns": [{"name": "tier"}]}]}')
    with pytest.raises(DataError, match="names the table 'profil', but the data's tables are profile, usage"):
        load(tmp_path, schema=tmp_path / "s.json")
