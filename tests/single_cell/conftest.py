import os

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gcfagg._cli.cell_file import _pulling_no_columns

os.environ.setdefault("NUMBA_OPT", "0")  # optimising UMAP's code takes far longer than running it here

N_CELLS = 90


def counts(width, prefix, seed):
    rng, types = np.random.default_rng(seed), np.arange(N_CELLS) % 3
    rates = np.where(np.arange(width) % 3 == types[:, None], 20, 0.7)
    return anndata.AnnData(
        sparse.csr_matrix(rng.poisson(rates).astype(np.float32)),
        obs=pd.DataFrame(index=[f"cell{i}" for i in range(N_CELLS)]),
        var=pd.DataFrame(index=[f"{prefix}{j}" for j in range(width)]),
    )


@pytest.fixture
def rna():
    """Three cell types in turn; each has every third gene high."""
    data = counts(30, "gene", 0)
    data.obs["cell_type"] = pd.Categorical(np.resize(["B", "T", "NK"], N_CELLS))
    data.obs["donor"] = np.arange(N_CELLS) // 45
    return data


@pytest.fixture
def prot():
    return counts(6, "CD", 1)


@pytest.fixture(autouse=True)
def _obs_is_not_pulled():
    with _pulling_no_columns():
        yield
