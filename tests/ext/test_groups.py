"""Ranks that share a batch get the loss and the parameter gradients of one process."""

import copy
import itertools
import os
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from cases import LOSSES, assert_all_close
from torch.nn.functional import normalize

from gcfagg_ext import (
    affinity,
    aggregate,
    backend,
    clip_loss,
    gather_rows,
    info_nce_loss,
    nt_xent_loss,
    same_label,
    sgcl_loss,
    structure,
    supcon_loss,
)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 5 * 6)
        self.temperature = torch.nn.Parameter(torch.tensor(0.9))

    def forward(self, x, kind, stream, dropout_p, group=None):
        torch.manual_seed(1)  # with one seed on all ranks, even the masks are one process's
        q, k, values, *views = self.linear(x).chunk(5, dim=1)
        S = structure(q, k, dropout_p=dropout_p, stream=stream, group=group)
        consensus = normalize(values + aggregate(S, values, group=group))
        views = [normalize(view) for view in views]
        learned = sgcl_loss(
            views,
            consensus,
            S,
            temperature=self.temperature,
            form="printed" if kind == "printed" else "symmetric",
            group=group,
        )
        return LOSSES[kind](views, consensus, S, group=group) + learned


class Contrastive(torch.nn.Module):
    """Every loss that labels or factors decide."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 2 * 6)
        self.temperature = torch.nn.Parameter(torch.tensor(0.4))

    def forward(self, x, group=None):
        a, b = self.linear(x).chunk(2, dim=1)
        labels, options = (x[:, 0] * 3).long(), {"temperature": self.temperature, "group": group}
        keys, targets = torch.cat([a * b, b]), torch.arange(len(x)) + len(x)
        groups = {"query_groups": labels, "key_groups": torch.cat([-labels, labels])}
        views, consensus = [normalize(a)], normalize(b)
        return torch.stack(
            [
                nt_xent_loss(a, b, **options),
                clip_loss(a, b, **options),
                supcon_loss(a, labels, **options),
                info_nce_loss(a, b, **options),
                info_nce_loss(a, keys, targets, **groups, **options),
                sgcl_loss(views, consensus, same_label(labels, group=group), **options),
                sgcl_loss(views, consensus, affinity(normalize(x), floor=0.3, group=group), **options),
                sgcl_loss(views, consensus, affinity(normalize(a), floor=0.3, group=group), **options),
            ]
        )


def assert_ranks_equal_one_process(alone, x, own, all_settings):
    shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    for name, settings in itertools.product(["native", "torch"], all_settings):
        outcomes = []
        for network, batch, group in ((shared, own, dist.group.WORLD), (alone, x, None)):
            network.zero_grad()
            with backend(name):
                loss = network(batch, *settings, group)
            loss.sum().backward()
            outcomes.append([loss, *(parameter.grad for parameter in network.parameters())])
        assert_all_close(*outcomes)


def check_rank(rank, shares, rendezvous):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{rendezvous}", timedelta(minutes=5), len(shares), rank)
    world = dist.group.WORLD
    torch.manual_seed(0)
    x = torch.randn(sum(shares), 4)
    own = x.split(shares)[rank]
    assert_ranks_equal_one_process(Network(), x, own, itertools.product(LOSSES, [False, True], [0.0, 0.3]))
    assert_ranks_equal_one_process(Contrastive(), x, own, [()])

    whole, part = normalize(x).half(), normalize(own).half()
    with torch.autocast("cpu", torch.bfloat16):
        together = sgcl_loss([part], part, structure(part, part, group=world), group=world)
    assert_all_close([together], [sgcl_loss([whole], whole, structure(whole, whole))], 1e-3)

    own = own.clone().requires_grad_()
    assert torch.equal(gather_rows(own, world), x)
    (first,) = torch.autograd.grad(gather_rows(own, world).pow(3).sum(), own, create_graph=True)
    assert_all_close(torch.autograd.grad(first.sum(), own), [6 * len(shares) * own])
    with pytest.raises(ValueError, match="differ in width"):
        gather_rows(torch.zeros(2, rank + 1), world)
    dist.destroy_process_group()


@pytest.mark.parametrize("shares", [[20, 20], [37, 1, 12]])
def test_ranks_equal_one_process(shares, tmp_path):
    torch.multiprocessing.spawn(check_rank, (shares, tmp_path / "rendezvous"), len(shares))
