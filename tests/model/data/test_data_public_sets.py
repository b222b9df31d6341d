import json

import pytest

from gcfagg._data import DataError
from gcfagg._io import load


def test_every_set_has_the_shape_in_its_catalog(data_folder):
    expected, found = {}, {}
    for entry in json.loads((data_folder / "catalog.json").read_text()):
        if entry["samples"]:
            data = load(data_folder / entry["file"], labels="diet" if "nutrimouse" in entry["file"] else None)
            found[entry["file"]] = data.n_samples, data.widths, len(set(data.labels))
            expected[entry["file"]] = entry["samples"], entry["view_widths"], entry["classes"]
    assert expected
    assert found == expected


def test_missing_views(data_folder):
    assert load(data_folder / "3sources_incomplete.mat").present.sum(axis=0).tolist() == [352, 302, 294]
    assert load(data_folder / "NGs_nan_0.5.mat").present.sum(axis=0).tolist() == [374, 372, 378]
    assert load(data_folder / "Cora_sparse.mat").is_complete
    folds = data_folder / "3sources_folds_0.5.mat"
    masked = load(data_folder / "3sources_for_folds.mat", mask=folds, fold=2)
    assert masked.present.sum(axis=0).tolist() == [85, 85, 85]
    with pytest.raises(DataError, match="only a mask"):
        load(folds)


def test_two_label_files(data_folder):
    with pytest.raises(DataError, match=r"diet, genotype.*--labels"):
        load(data_folder / "nutrimouse_csv")
