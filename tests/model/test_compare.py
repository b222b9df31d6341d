import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin

import gcfagg
from gcfagg._cli import main
from gcfagg._compare import METHODS, PEERS, Trial
from gcfagg._compare.components import joined_components
from gcfagg._compare.tables import FORMATS, summarise
from gcfagg._data.errors import MissingExtraError
from gcfagg._prepare import SCALINGS

VIEWS, CLASSES = gcfagg.datasets.make_views(60, 3, widths=(6, 4), noise=0.2, random_state=0)
DATA = gcfagg.Views(VIEWS, labels=CLASSES)
QUICK = {"settings": {"steps": 2}}


class Spy(ClusterMixin, BaseEstimator):
    """Another library's estimator."""

    seen = None

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, views):
        Spy.seen.append((self.random_state, np.hstack(views)))
        self.labels_ = np.arange(len(views[0])) % 3
        return self


def test_every_method_runs_where_it_applies():
    table = gcfagg.compare(DATA, seeds=1, missing_rates=[0, 0.2], **QUICK)
    complete, thinned = (table[table.missing_rate == rate] for rate in (0, 0.2))
    assert complete.method.tolist() == list(METHODS)
    assert thinned.method.tolist() == ["dsimvc++", "dsimvc", "no_network", *PEERS]
    assert (complete.ACC_mean > 0.9).all()


def test_ablations_take_their_part_out():
    trial = Trial(DATA, 0)
    trial.run("no_network", settings={"epochs": 1})
    assert (trial.model.settings_["steps"], trial.model.settings_["epochs"]) == (0, None)
    trial.run("gcfagg", settings={"epochs": 0})
    assert trial.model.settings_["consensus_length"] == 0
    trial.run("standard_with_s", **QUICK)
    assert trial.model.settings_["loss"] == "standard_with_s"
    assert trial.data.labels is None


def test_methods_share_each_seeds_rows_and_mask(monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    gcfagg.compare(DATA, {"a": Spy(), "b": Spy()}, seeds=2, missing_rates=[0.5])
    seeds, inputs = zip(*Spy.seen, strict=True)
    assert seeds == (0, 0, 1, 1)
    assert_array_equal(inputs[0], inputs[1])
    assert not np.array_equal(np.isnan(inputs[0]), np.isnan(inputs[2]))
    assert np.isnan(inputs[0]).any(axis=1).sum() == 30


def test_no_sample_loses_its_last_view():
    present = np.column_stack([np.arange(60) % 2 == 0, np.ones(60, bool)])
    assert (
        Trial(gcfagg.Views(VIEWS, present=present, labels=CLASSES), 0, 1.0).data.present.sum(1) == 1
    ).all()


def test_it_continues_but_never_from_other_data_or_options(tmp_path):
    def new_runs(data=DATA, seeds=2, **options):
        before = len(runs.read_text().splitlines()) if runs.exists() else 0
        table = gcfagg.compare(data, ["k-means", "no_network"], seeds=seeds, out=tmp_path, **options)
        assert table.seeds.tolist() == [seeds] * 2
        return len(runs.read_text().splitlines()) - before

    runs = tmp_path / "runs.jsonl"
    assert [new_runs(seeds=1), new_runs(), new_runs(), new_runs(seeds=1)] == [2, 2, 0, 0]
    runs.write_text(runs.read_text()[:-20])
    assert [new_runs(), new_runs()] == [1, 0]
    assert new_runs(seeds=1, view_weights="equal") == 1
    assert new_runs(gcfagg.Views([VIEWS[0], VIEWS[1] + 1], labels=CLASSES), seeds=1) == 2


def test_a_run_with_code_of_its_own_is_never_taken_for_another(tmp_path):
    seen = []

    class Term(torch.nn.Module):  # whose repr hides the weight
        def forward(self, out):
            seen.append(self.weight)
            return self.weight * out.consensus.mean()

    for weight in (0, 100):
        term = Term()
        term.weight = weight
        mine = gcfagg.GCFAgg(3, extra_losses={"term": term}, **QUICK)
        gcfagg.compare(DATA, {"mine": mine}, seeds=1, out=tmp_path)
    assert set(seen) == {0, 100}


def test_tables_give_mean_and_spread_and_keep_names_as_text():
    def run(method, value):
        scores = dict.fromkeys(("ACC", "NMI", "PUR", "ARI", "seconds"), value)
        return {"data": "=a|b_<c>&\n\\x", "missing_rate": 0.1, "method": method} | scores

    lines = summarise([run("+one", 0.5), run("+one", 0.7), run("two", 0.4)])
    csv, markdown, latex = (render(lines) for render in FORMATS.values())
    assert csv.split("\n", 1)[1].startswith('"\'=a|b_<c>&\n\\x",0.1,"\'+one",2,0.6,0.1414,')
    split_by_semicolons = FORMATS["comparison.csv"](summarise([run("a;=1", 0.5) | {"data": "plain"}]))
    assert split_by_semicolons.splitlines()[1].startswith('"plain",0.1,"a;=1",1,0.5,"",')
    assert r"| =a\|b\_\<c\>\& \\x | 0.1 | +one | 2 | **0.600 ± 0.141** |" in markdown
    assert r"=a\textbar{}b\_\textless{}c\textgreater{}\& \textbackslash{}x & 0.1 & two & 1 & 0.400 &" in latex


@pytest.mark.parametrize("kind", SCALINGS)
def test_peers_prepare_sparse_and_dense_views_alike(kind):
    counts = np.random.default_rng(0).poisson(np.where(np.arange(45) % 3 == CLASSES[:, None], 6, 0.2))
    views = [gcfagg.Views([form(counts), form(counts[:, :2])]) for form in (np.asarray, sparse.csr_matrix)]
    dense, held = (joined_components(data, [kind] * 2) for data in views)
    assert dense.var(axis=0).sum() == pytest.approx(2, abs=1e-3)
    np.testing.assert_allclose(dense @ dense.T, held @ held.T, atol=0.02)


def test_peers_are_strong_on_raw_counts(data_folder):
    with np.load(data_folder / "applied/cite_inhouse.npz") as file:
        data = gcfagg.Views([sparse.csr_matrix(file["view0"]), file["view1"]], labels=file["labels"])
    assert (gcfagg.compare(data, list(PEERS), seeds=1).ARI_mean > 0.94).all()


def test_without_its_library_leiden_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "graspologic_native", None)
    with pytest.raises(MissingExtraError, match=r"gcfagg\[compare\]"):
        gcfagg.compare(DATA, ["leiden"])
    monkeypatch.setattr("gcfagg._compare.comparison.METHODS", ("k-means", "leiden"))
    with pytest.warns(UserWarning, match=r"Leiden is left out.*gcfagg\[compare\]"):
        assert gcfagg.compare(DATA, seeds=1).method.tolist() == ["k-means"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("one", "two"):
        np.savez(name, view0=VIEWS[0], view1=VIEWS[1], labels=CLASSES)
    np.savez("unlabelled", view0=VIEWS[0], view1=VIEWS[1])
    for name, view in zip("ab", VIEWS, strict=True):
        pd.DataFrame(view).add_prefix(name).assign(label=CLASSES).to_csv(f"{name}.csv", index_label="id")
    return tmp_path


@pytest.mark.parametrize(("data", "names"), [("one.npz two.npz", ["one", "two"]), ("a.csv b.csv", ["a+b"])])
def test_the_command(files, capsys, data, names):
    assert main(f"compare {data} --methods K-means,dsimvc --seeds 1 --set steps=2 --out here".split()) == 0
    assert pd.read_csv("here/comparison.csv").data.unique().tolist() == names
    assert (files / "here/comparison.md").read_text("utf-8") in capsys.readouterr().out
    assert json.loads((files / "here/runs.jsonl").read_text().splitlines()[0])["ACC"] == 1
    with pytest.raises(SystemExit):
        main(["compare", "--help"])
    assert set(METHODS) <= set(capsys.readouterr().out.replace(",", " ").replace("-\n", "-").split()) | {
        "k-means"
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("one.npz unlabelled.npz", "unlabelled has no labels"),
        ("one.npz --methods kmeans", "no method 'kmeans'"),
        ("one.npz --missing-rates 50", "shares from 0 to 1"),
        ("one.npz --seeds 0", "at least 1"),
        ("one.npz --methods gcfagg --missing-rates 0.5", "Views are missing"),
    ],
)
def test_refusals(files, capsys, words, message):
    assert main(["compare", *words.split()]) == 1
    assert message in capsys.readouterr().err
