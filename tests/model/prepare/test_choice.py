import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from gcfagg._io import as_views
from gcfagg._prepare import Preparation, chosen_scalings

N = 200
rng = np.random.default_rng(0)
classes = np.arange(N) % 4
normal = rng.normal(size=(N, 12)) + rng.normal(size=(4, 12))[classes]
rates = rng.lognormal(-2.5, 2, 600) * rng.lognormal(0, 0.7, (4, 600))[classes]
rna = rng.poisson(rates * rng.lognormal(0, 0.5, (N, 1)))
per_total = rna / rna.sum(axis=1, keepdims=True)
panel = rng.poisson(rng.lognormal(rng.uniform(3, 6, 12), 1, (N, 12)))
words = rng.poisson(rng.pareto(2, 300).clip(max=20) * 0.04, (N, 300))
one_hot = np.eye(150)[rng.integers(150, size=N)]
shapes = np.c_[rng.exponential(size=(N, 30)) ** np.linspace(2, 0.3, 30)]

KINDS = {
    "UMI counts": (rna, "counts"),
    "counts per million": (1e6 * per_total, "counts"),
    "bulk counts": (rng.poisson(rates * 2000), "counts"),
    "log-normalised": (np.log1p(1e3 * per_total), "lognorm"),
    "peaks": (rng.poisson(0.01, (N, 10_000)), "peaks"),
    "words": (words, "tfidf"),
    "rare flags": (words > 0, "tfidf"),
    "answers": (rng.random((N, 12)) < 0.3, "binary"),
    "rounded percentages": (np.round(100 * rng.dirichlet(np.ones(8), N), 1), "proportions"),
    "ratings": (rng.integers(1, 6, (N, 12)), "view"),
    "pixels": (np.clip(rng.normal(-50, 200, (N, 200)), 0, 255).round(), "view"),
    "one unit": (normal, "view"),
    "a large offset": (normal + 1e4, "view"),
    "mixed units": (normal * ([1] * 11 + [100]), "mixed"),
    "orders and euros": (np.c_[rng.integers(3, 25, N), rng.uniform(35, 420, N)], "mixed"),
    "heavy tails": (np.exp(normal), "mixed"),
    "heavy tails of both signs": (rng.standard_cauchy((N, 5)), "mixed"),
    "small images": (load_digits().data[:N], "view"),
    "bulk counts with silent genes": (np.c_[rng.poisson(rates * 2000), words[:, :60] > 0], "counts"),
    "words as shares": (words / words.sum(axis=1, keepdims=True), "tfidf"),
    "a few counts": (panel, "mixed"),
    "measurements and categories": (np.c_[normal[:, :2], one_hot], "mixed"),
    "principal components": (
        PCA(30).fit_transform(rng.normal(size=(N, 40)) * 0.85 ** np.arange(40)),
        "reduced",
    ),
    "standardised components": (scale(shapes), "reduced"),
    "zeros": (np.zeros((N, 3)), "view"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_known_however_it_is_stored_and_despite_odd_cells(kind):
    view, expected = KINDS[kind]
    spoilt = view.astype(float)
    spoilt[7], spoilt[9, 1], spoilt[11, -1] = -9999, np.nan, -999
    for stored in (view, sparse.csr_matrix(view), spoilt):
        assert chosen_scalings(as_views([stored, normal], allow_nan=True), "auto")[0] == expected


def test_a_few_counts_are_antibodies_beside_genes():
    assert chosen_scalings(as_views([rna, panel]), "auto") == ["counts", "antibodies"]
    assert chosen_scalings(as_views([rna, panel]), ["auto", "standard"]) == ["counts", "standard"]


def tiered(rates, tiers):
    rng, tier = np.random.default_rng(1), np.arange(N) % len(tiers)
    return rng.poisson(rates * (np.array(tiers)[tier] * rng.lognormal(0, 0.08, N))[:, None]), tier


@pytest.mark.parametrize(
    ("width", "level", "tiers"), [(600, 2, [1, 3, 9]), (80, -1, [1, 3, 9]), (1500, -4.5, [1, 4])]
)
def test_light_and_heavy_buyers_keep_their_totals(width, level, tiers):
    view, tier = tiered(np.random.default_rng(0).lognormal(level, 1.5, width), tiers)
    data = as_views([view])
    assert chosen_scalings(data, "auto") == ["amounts"]
    found = Preparation.fit(data, ["amounts"], 64, 0).rows(data, 0, slice(None))
    assert adjusted_rand_score(tier, KMeans(len(tiers), n_init=3, random_state=0).fit_predict(found)) > 0.9


def test_cell_types_that_were_sequenced_to_two_depths_are_counts():
    assert chosen_scalings(as_views([tiered(rates, [1, 1, 10])[0]]), "auto") == ["counts"]


def test_peaks_are_known_by_their_names():
    named = pd.DataFrame(words, columns=[f"chr1:{start}000-{start}500" for start in range(1, 301)])
    assert chosen_scalings(as_views([named, pd.DataFrame(normal)]), "auto")[0] == "peaks"


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"'counts'.*not 'rna'"):
        chosen_scalings(as_views([rna, panel]), "rna")
