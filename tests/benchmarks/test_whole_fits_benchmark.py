import numpy as np
import torch
import whole_fits

from gcfagg_ext._tape import Tape


def test_the_searches_agree():
    ours, *rivals = (np.sort(np.asarray(search())) for search in whole_fits.searches(200).values())
    assert [np.array_equal(ours, rival) for rival in rivals] == [True] * 3


def test_the_floor_counts_each_product_once():
    values = torch.zeros(12)
    tape = Tape([(values, torch.zeros(12))])
    features = tape.full(5, 3, 1.0) @ tape.parameter(values.view(3, 4))
    tape.backward([tape.losses([features, features], features, None, "spectral").sum(1)])
    layer, loss, total = 2 * 5 * 3 * 4, 6 * 2 * 5 * 5 * 4, 2 * 5
    assert whole_fits.product_flops(tape.program) == 2 * layer + loss + 2 * total
