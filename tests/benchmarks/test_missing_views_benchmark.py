import missing_views
import numpy as np
import torch

from gcfagg import datasets
from gcfagg._graph.donors import Described


def test_only_swapped_samples_get_donors_of_another_class():
    classes, present = np.arange(60) % 3, datasets.make_mask(60, 2, 0.5, random_state=0)
    swapped = ~present.all(axis=1) & (np.arange(60) < 30)
    features = torch.eye(3)[classes][:, None].repeat(1, 2, 1)
    samples = Described.of(features, torch.from_numpy(present), torch.ones(2))
    find_donors = missing_views.wrong_donors(classes, present, swapped, seed=0)
    donors = find_donors(samples, samples, count=3, pool_size=60)
    rows, views = np.nonzero(~present)
    assert ((classes[donors[rows, views]] != classes[rows, None]) == swapped[rows, None]).all()
