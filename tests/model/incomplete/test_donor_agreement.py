from unittest import mock

import numpy as np
import torch

from gcfagg._engine import imputation
from gcfagg._graph.donors import NO_DONOR, Described, agreement
from gcfagg_ext import backend


def test_trust_is_likeness_to_the_donors_times_their_unity():
    east, north = [1.0, 0], [0, 1.0]
    givers = [[east, east], [east, east], [east, north], [north, north]]
    present = torch.tensor([[True, True]] * 4 + [[True, False]] * 5)
    weights = torch.tensor([0.5, 1])
    samples = Described.of(torch.tensor(givers + [[east, east]] * 5), present, weights)
    donors = np.full((9, 2, 2), NO_DONOR)
    donors[4:, 1] = [0, 1], [0, NO_DONOR], [0, 2], [2, 3], [3, 3]
    np.testing.assert_allclose(agreement(samples, donors, weights), [1] * 6 + [0.5, 0.5, 1e-3], rtol=1e-6)


def test_g_picks_out_wrong_donors_and_changes_the_model(small, holed, present, classes):
    imputed, find_donors = ~present.all(axis=1), imputation.find_donors
    swapped = imputed & (np.arange(90) % 2 == 0)
    strangers = [np.flatnonzero(~imputed & (classes == (own + 1) % 3))[0] for own in classes[swapped]]

    def with_wrong_ones(*arguments, **options):
        donors = find_donors(*arguments, **options)
        donors[swapped] = np.where(present[swapped, :, None], NO_DONOR, np.reshape(strangers, (-1, 1, 1)))
        return donors

    with mock.patch.object(imputation, "find_donors", with_wrong_ones):
        weighted, equal = (small(settings={"weight_every": every}).fit(holed) for every in (1, None))
        with backend("torch"):
            in_torch = small().fit(holed)
    g = weighted.sample_weights_
    assert g[swapped].max() < g[imputed & ~swapped].min()
    assert (g[~imputed] == 1).all()
    assert (equal.sample_weights_ == 1).all()
    assert weighted.history_["imputed"] != equal.history_["imputed"]
    np.testing.assert_allclose(in_torch.history_["imputed"], weighted.history_["imputed"], rtol=1e-3)
