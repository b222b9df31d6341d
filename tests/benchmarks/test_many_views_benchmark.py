import json

import many_views


def test_it_saves_a_row_for_each_method_and_number_of_views(tmp_path, monkeypatch):
    options = "--methods GCFAgg DSIMVCPlusPlus --views 2 4 --samples 100 --seeds 1 --steps 2 --results"
    monkeypatch.setattr("sys.argv", ["many_views.py", *options.split(), str(tmp_path / "times.json")])
    many_views.main()
    rows = json.loads((tmp_path / "times.json").read_text())["results"]
    assert [(row["missing_rate"], row["views"]) for row in rows] == [(0, 2), (0, 4), (0.5, 2), (0.5, 4)]
    assert all(row["seconds"] > 0 and row["ARI"] > 0.5 for row in rows)
