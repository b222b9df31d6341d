"""inspect saves a schema, fit takes it, and predict applies the model's."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import gcfagg as package

N = 60
KIND = np.arange(N) % 3
rng = np.random.default_rng(0)
IDS = pd.Index([f"s{i}" for i in range(N)], name="id")
AMOUNTS = pd.DataFrame(
    (np.take([5000, 20000, 60000], KIND)[:, None] * rng.lognormal(0, 0.1, (N, 2))).astype(int),
    IDS,
    ["sales", "costs"],
)
AMOUNTS = AMOUNTS.add(0.5 * (np.arange(N) >= 20), axis=0)
USAGE = pd.DataFrame({"calls": rng.normal(KIND, 1).round(2), "region": 10 * (KIND + 1)}, IDS)


def write(folder, rows=N, marks=",.", separator=";"):
    """Amounts have thousands marks, and cents only where there are any: not in the first 20 rows."""
    folder.mkdir()
    written = AMOUNTS[:rows].map(
        lambda x: f"{x:,.2f}".removesuffix(".00").translate(str.maketrans(",.", marks))
    )
    written.to_csv(folder / "amounts.csv", sep=separator)
    USAGE[:rows].to_csv(folder / "usage.csv")
    return folder


def test_an_edited_schema_is_used_by_fit_and_kept_for_predict(gcfagg, fit, tmp_path):
    data, path = write(tmp_path / "data"), tmp_path / "schema.json"
    shown = gcfagg("inspect", data, "--save-schema", path)
    assert str(package.load(data).schema) in shown.out
    document = json.loads(path.read_text())
    document["tables"][0]["columns"][2]["role"] = "ignored"
    document["tables"][1]["columns"][2]["type"] = "category"
    path.write_text(json.dumps(document))
    assert fit(data, tmp_path / "run", "--schema", path).status == 0
    features = set(pd.read_csv(tmp_path / "run/explanation.csv").feature)
    assert features == {"sales", "calls", "region=10", "region=20", "region=30"}
    path.unlink()
    result = gcfagg("predict", tmp_path / "run", write(tmp_path / "new", 2))
    fitted = pd.read_csv(tmp_path / "run/labels.csv")
    assert pd.read_csv(io.StringIO(result.out)).cluster.equals(fitted.cluster[:2])


def test_saving_a_schema_replaces_nothing_unasked(gcfagg, tmp_path):
    data, path = write(tmp_path / "data"), tmp_path / "schema.json"
    path.write_text("edited")
    assert "--overwrite" in gcfagg("inspect", data, "--save-schema", path).err
    assert path.read_text() == "edited"
    assert gcfagg("inspect", data, "--save-schema", path, "--overwrite").status == 0
    table = data / "usage.csv"
    assert "is an input" in gcfagg("inspect", table, "--save-schema", table, "--overwrite").err


@pytest.mark.parametrize(("marks", "separator"), [(".,", ";"), (",.", ";"), (".,", "\t"), (".,", ",")])
def test_round_thousands_in_a_later_file_stay_thousands(gcfagg, fit, tmp_path, marks, separator):
    assert fit(write(tmp_path / "old", N, marks, separator), tmp_path / "run").status == 0
    new = write(tmp_path / "new", 20, marks, separator)
    assert gcfagg("predict", tmp_path / "run", new, "--out", tmp_path / "out").status == 0
    embeddings = [np.load(tmp_path / name / "embedding.npy")[:20] for name in ("run", "out")]
    np.testing.assert_allclose(*embeddings, atol=1e-5)
    with pytest.raises(ValueError, match="decimal mark"):  # read without the schema
        package.GCFAgg.load(tmp_path / "run/model.safetensors").predict(package.load(new))


def test_a_model_of_dataframes_reads_files_and_their_batches(gcfagg, tmp_path):
    table = USAGE.assign(site=["north", "south"] * 30)
    model = package.GCFAgg(3, settings={"steps": 2}, random_state=0).fit(table, batch="site")
    model.save(tmp_path / "model")
    table.to_csv(tmp_path / "new.csv")
    assert gcfagg("predict", tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / "out").status == 0
    np.testing.assert_allclose(np.load(tmp_path / "out/embedding.npy"), model.embedding_, atol=1e-5)


def write_support(folder, suffix, rows, support_rows):
    """Customers and their tickets, as two files or as two sheets of a workbook named like the first."""
    folder.mkdir()
    support = USAGE.assign(by=np.take(["chat", "mail", "phone"], KIND), on=pd.Timestamp("2024-01-31"))
    tables = {"Customers": AMOUNTS[:rows], "Support": support[:support_rows]}
    if suffix == "xlsx":
        with pd.ExcelWriter(folder / "customers.xlsx") as book:
            for name, table in tables.items():
                table.to_excel(book, sheet_name=name)
    else:
        for name, table in tables.items():
            getattr(table, f"to_{suffix}")(folder / f"{name}.{suffix}")
    return folder


def test_a_known_table_without_rows_is_a_view_that_every_sample_lacks(gcfagg, fit, tmp_path):
    run, schema = tmp_path / "run", tmp_path / "schema.json"
    assert fit(write_support(tmp_path / "data", "csv", N, N - 5), run).status == 0
    package.load(tmp_path / "data").schema.save(schema)
    for suffix in ("csv", "xlsx", "parquet"):
        new = write_support(tmp_path / suffix, suffix, 1, 0)
        assert package.load(new, schema=schema).present.tolist() == [[True, False]]
        result = gcfagg("predict", run, new)
        assert result.status == 0
        assert result.out == gcfagg("predict", run, new, "--views", "Customers").out
    assert "no samples" in gcfagg("predict", run, write_support(tmp_path / "none", "csv", 0, 0)).err
    data = write_support(tmp_path / "empty", "csv", N, 0)
    assert "a header and no rows. Leave it out" in fit(data, tmp_path / "a").err
    assert "No sample has the view 'Support'" in fit(data, tmp_path / "b", "--schema", schema).err


def test_an_outcome_in_a_table_without_rows_is_refused_as_such(tmp_path):
    schema = package.load(write_support(tmp_path / "data", "csv", N, N), describe="by").schema
    new = write_support(tmp_path / "new", "csv", 3, 0)
    assert len(package.load(new, schema=schema)) == 3
    with pytest.raises(ValueError, match=r"names 'by', but Support\.csv has no rows"):
        package.load(new, schema=schema, describe="by")


def test_a_sheet_that_views_excludes_is_not_read(gcfagg, tmp_path):
    data = write_support(tmp_path / "data", "xlsx", N, N)
    assert "Support" not in gcfagg("inspect", data, "--views", "Customers").out
    assert package.load(data, views="customers.xlsx").view_names == ["Customers", "Support"]


def test_inspect_lists_the_ignored_columns(gcfagg, tmp_path):
    data = write(tmp_path / "data")
    assert "Ignored:        nothing" in gcfagg("inspect", data).out
    assert "Ignored:        usage:region\n" in gcfagg("inspect", data, "--ignore-columns", "region").out
