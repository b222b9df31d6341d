"""Each line of docs/contrastive-losses.md gives the values and gradients of the loss that it replaces."""

import importlib
import importlib.util
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from pytorch_metric_learning import losses as metric_learning
from torch.nn.functional import normalize

from gcfagg_ext import backend, clip_loss, info_nce_loss, nt_xent_loss, supcon_loss

sys.path.append(str(Path(__file__).parent.parent / "ext"))

from cases import assert_all_close, paired_inputs, results

N = 150  # more than one tile


@pytest.fixture(autouse=True, params=["native", "torch"])
def _each_backend(request):
    torch.manual_seed(0)
    with backend(request.param):
        yield


def module_alone(name, packages, unused):
    """Imports a module without running its packages, or modules that its loss never calls: those would need
    torchvision and more."""
    sys.modules.update(dict.fromkeys(unused, mock.Mock()))
    for package in packages:
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    return importlib.import_module(name)


@pytest.fixture
def lightly_nt_xent():
    packages = ["lightly", "lightly.loss", "lightly.utils", "lightly.models", "lightly.models.modules"]
    return module_alone("lightly.loss.ntx_ent_loss", packages, ["lightly.models.utils"]).NTXentLoss


def assert_same(ours, theirs, inputs):
    expected = results(theirs, [x.double() for x in inputs])
    assert_all_close([x.double() for x in results(ours, inputs)], expected, 5e-6)


def test_metric_learnings_nt_xent():
    theirs = metric_learning.SelfSupervisedLoss(metric_learning.NTXentLoss(temperature=0.07))
    assert_same(lambda a, b: nt_xent_loss(a, b, temperature=0.07), theirs, paired_inputs(70, 16))


def test_metric_learnings_supcon():
    labels, theirs = torch.randint(60, (N,)), metric_learning.SupConLoss()
    assert (labels.bincount() == 1).any()
    assert_same(lambda z: supcon_loss(z, labels), lambda z: theirs(z, labels), paired_inputs(N, 16)[:1])


def test_metric_learnings_nt_xent_with_labels_and_other_keys():
    """It has a term for each positive pair, from which the other positives are left out."""
    labels, key_labels = torch.randint(9, (20,)), torch.randint(9, (N,))
    anchors, targets = (labels[:, None] == key_labels).nonzero().T

    def ours(queries, keys):
        return info_nce_loss(
            queries[anchors], keys, targets, query_groups=labels[anchors], key_groups=key_labels
        )

    def theirs(queries, keys):
        return metric_learning.NTXentLoss()(queries, labels, ref_emb=keys, ref_labels=key_labels)

    assert_same(ours, theirs, [torch.randn(20, 16), torch.randn(N, 16)])


def test_lightlys_nt_xent(lightly_nt_xent):
    assert_same(nt_xent_loss, lightly_nt_xent(), paired_inputs(N, 16))


def test_lightlys_memory_bank(lightly_nt_xent):
    loss = lightly_nt_xent(temperature=0.1, memory_bank_size=(400, 16)).double()
    loss(*(x.double().requires_grad_() for x in paired_inputs(N, 16)))  # which fills some of the bank
    queue = loss.memory_bank.bank.float()
    queries, keys = paired_inputs(N, 16)

    def ours(queries, keys):
        """Its negatives are the queue alone, so the batch's other keys are left out."""
        in_queue = torch.arange(N + len(queue)) >= N
        groups = {"query_groups": in_queue[:N], "key_groups": in_queue}
        return info_nce_loss(queries, torch.cat([keys, queue]), temperature=0.1, **groups)

    assert_same(ours, loss, [queries, keys])


def test_open_clip_with_a_learned_scale():
    theirs = module_alone(
        "open_clip.loss", ["open_clip"], ["torchvision.ops.misc", "open_clip.layers"]
    ).ClipLoss()
    assert_same(
        lambda a, b, scale: clip_loss(a, b, temperature=1 / scale),
        lambda a, b, scale: theirs(normalize(a), normalize(b), scale),
        [*paired_inputs(N, 16), torch.tensor(1 / 0.07)],
    )
