"""Hashtags, control probes and aligners' counters are no measurements."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg import GCFAgg, Views, load
from gcfagg._data.bookkeeping import kind_of_column
from gcfagg.metrics import ari

STAR = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
HTSEQ = ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"]
IDS = pd.Index([f"s{i}" for i in range(60)], name="id")
GENES = pd.DataFrame(np.random.default_rng(0).poisson(30, (60, 5)), IDS, list("ABCDE"))
TAGS = pd.DataFrame(np.random.default_rng(1).poisson(30, (60, 2)), IDS, ["HTO_A", "HTO_B"])
QUICK = {"settings": {"steps": 10}, "random_state": 0}


@pytest.mark.parametrize(
    "name",
    [
        *STAR,
        *HTSEQ,
        *("X__no_feature", "N-noFeature", "Unassigned_NoFeatures", "unmapped", "HTO1", "HTO-B-ACATGTTACCGT"),
        *("Hashtag_1", "TotalSeq-C0251_Hashtag1", "anti-human Hashtag 2", "CMO301", "SampleTag01_hs"),
        *("NegControlProbe_00042", "UnassignedCodeword_0013", "BLANK_0006", "Blank-12", "NegPrb3"),
    ],
)
def test_names_of_bookkeeping(name):
    assert kind_of_column(name)


@pytest.mark.parametrize(
    "name", ["HTR2A", "HTOR", "NEGR1", "CD3_TotalSeqB", "hashtags", "hashtag_count", "ambiguous", "blank_2"]
)
def test_names_of_measurements(name):
    assert not kind_of_column(name)


@pytest.mark.parametrize("counters", [STAR, HTSEQ])
def test_counters_do_not_become_the_clusters(counters):
    rng, kinds = np.random.default_rng(0), np.arange(90) % 3
    rates = rng.lognormal(2, 1.5, 300) * np.exp(0.5 * rng.normal(size=(3, 300)))
    genes = pd.DataFrame(rng.poisson(rates[kinds])).add_prefix("gene")
    lost = pd.DataFrame((1e4 * rng.lognormal(0, 1, (90, len(counters)))).astype(int), columns=counters)
    with pytest.warns(UserWarning, match=f"bookkeeping: {', '.join(counters)}"):
        model = GCFAgg(3, **QUICK).fit(lost.join(genes))
    assert_array_equal(model.embedding_, GCFAgg(3, **QUICK).fit(genes).embedding_)
    assert ari(kinds, model.labels_) == 1
    for new in (genes, genes.join(lost)):
        assert_array_equal(model.predict(new), model.labels_)


@pytest.fixture(params=["files", "frames"])
def read(request, tmp_path):
    def read(frames, **options):
        for name, frame in frames.items():
            frame.to_csv(tmp_path / f"{name}.csv")
        paths = [tmp_path / f"{name}.csv" for name in frames]
        return load(paths, **options) if request.param == "files" else Views(frames, **options)

    return read


def test_columns_and_whole_views_are_left_out_and_named(read):
    genes = GENES.assign(N_unmapped=TAGS.HTO_A, site=np.resize(["north", "south"], 60))
    data = read({"tags": TAGS, "genes": genes, "hto": GENES.add_prefix("tube") / 3, "hashtags": GENES / 7})
    assert data.view_names == ["genes", "hashtags"]
    assert data.column_names[0] == [*"ABCDE", "site=north", "site=south"]
    assert_array_equal(data.views[0][:, :5], GENES)
    assert any("tags, hto (sample tags); N_unmapped (STAR's counters)" in note for note in data.notes)
    data = read({"genes": genes.join(TAGS)}, keep_columns=["N_unmapped", "HTO_B"])
    assert data.column_names == [[*"ABCDE", "N_unmapped", "site=north", "site=south", "HTO_B"]]
    with pytest.raises(ValueError, match=r"no measurements.*keep_columns"):
        read({"tags": TAGS})


def test_counters_among_the_rows_of_genes(tmp_path):
    GENES.assign(**dict.fromkeys(HTSEQ, 7)).T.rename_axis("gene").to_csv(tmp_path / "counts.tsv", sep="\t")
    assert_array_equal(load(tmp_path / "counts.tsv", samples_in="columns").views[0], GENES)


def test_a_model_that_was_fitted_with_them_gets_them_unasked(tmp_path, read):
    frames = {"genes": GENES.assign(N_unmapped=TAGS.HTO_A, site=np.resize(["a", "b"], 60)), "tags": TAGS}
    model = GCFAgg(2, **QUICK).fit(read(frames, keep_columns=["N_unmapped", *TAGS]))
    assert model.view_widths_ == [8, 2]
    model.save(tmp_path / "model.safetensors")
    loaded = GCFAgg.load(tmp_path / "model.safetensors")
    for new in (frames, list(frames.values()), read(frames)):
        assert_array_equal(loaded.transform(new), model.embedding_)
    assert_array_equal(loaded.predict(read(frames)[10:20]), model.labels_[10:20])


def test_a_whole_view_is_kept_by_its_name(read):
    assert read({"genes": GENES, "hto": GENES.add_prefix("tube") / 3}, keep_columns="hto").widths == [5, 5]
