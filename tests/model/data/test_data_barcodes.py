import numpy as np
import pandas as pd
import pytest

from gcfagg import Views

BARCODES = ["".join(row) + "-1" for row in np.random.default_rng(0).choice(list("ACGT"), (900, 16))]


def counts(cells):
    return pd.DataFrame(np.ones((len(cells), 2)), cells)


def test_a_few_shared_barcodes_are_chance():
    with pytest.raises(ValueError, match="'rna' and 'adt' share only 12 of their 400 and 300 barcodes"):
        Views({"rna": counts(BARCODES[:400]), "adt": counts(BARCODES[388:688])})


@pytest.mark.parametrize(
    "parts",
    [
        [BARCODES[:400], BARCODES[350:750]],
        [BARCODES, BARCODES[:20]],
        [BARCODES[:400], BARCODES[398:800], BARCODES[200:600]],
    ],
    ids=["a bridge", "a subset", "linked by a third"],
)
def test_mosaics_are_joined(parts):
    data = Views(list(map(counts, parts)))
    assert len(data) == len(set().union(*parts))
    assert data.present.sum(axis=0).tolist() == list(map(len, parts))
