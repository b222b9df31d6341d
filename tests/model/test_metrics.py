from itertools import permutations
from math import log

import numpy as np
import pytest
import torch

from gcfagg import metrics


class OnADevice(torch.Tensor):
    def __array__(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    numpy = __array__

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize("dtype", [torch.int64, torch.bfloat16, torch.float32])
def test_tensors_on_another_device(dtype):
    labels, clusters = [0, 0, 0, 1, 1], [2, 2, 1, 1, 1]
    tensors = [
        torch.tensor(x, dtype=dtype, requires_grad=dtype.is_floating_point) for x in (labels, clusters)
    ]
    assert metrics.scores(*(x.as_subclass(OnADevice) for x in tensors)) == metrics.scores(labels, clusters)


def test_a_case_worked_out_in_full():
    labels, clusters = [0, 0, 0, 0, 1, 1], [0, 0, 1, 1, 2, 2]
    class_entropy = log(3) - 2 / 3 * log(2)  # also the mutual information: clusters determine classes
    assert metrics.scores(labels, clusters) == pytest.approx(
        {"ACC": 4 / 6, "NMI": 2 * class_entropy / (class_entropy + log(3)), "PUR": 1, "ARI": 4 / 9}
    )
    assert metrics.purity(clusters, labels) == pytest.approx(4 / 6)


@pytest.mark.parametrize("seed", range(10))
def test_accuracy_is_the_best_of_all_matchings(seed):
    generator = np.random.default_rng(seed)
    labels, clusters = (generator.integers(generator.integers(2, 6), size=40) for _ in range(2))
    best = max(np.mean(np.array(matching)[clusters] == labels) for matching in permutations(range(5)))
    assert metrics.accuracy(labels, clusters) == pytest.approx(best)


@pytest.mark.parametrize("labels", [["b", "b", "a", "c"], [0.5, 0.5, -1.0, 7.0], [[3], [3], [1], [2]]])
def test_only_the_partition_matters(labels):
    assert metrics.scores(labels, [9, 9, 4, 0]) == pytest.approx({"ACC": 1, "NMI": 1, "PUR": 1, "ARI": 1})


@pytest.mark.parametrize("score", [metrics.accuracy, metrics.nmi, metrics.purity, metrics.ari])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "2 labels but 3"),
        ([], "one value per sample"),
        (np.eye(3), "one value per sample"),
        ([0, np.nan, 1], "no value in row 1"),
        (["a", "b", None], "no value in row 2"),
    ],
)
def test_bad_labels_are_named(score, labels, message):
    with pytest.raises(ValueError, match=message):
        score(labels, [0, 1, 2])
