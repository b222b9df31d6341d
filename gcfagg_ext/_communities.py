"""The node moves of Louvain's method, which are sequential by nature and so have no torch formula."""

from collections import deque

import torch
from torch import Tensor

from . import _backend, _cpu

_LEAST_GAIN = 1e-9  # as in csrc/cpu/communities.h


def move_nodes(
    starts: Tensor,
    ends: Tensor,
    weights: Tensor,
    volumes: Tensor,
    order: Tensor,
    labels: Tensor,
    crowding: float,
) -> Tensor:
    """Move each node to the community that it gains most from, until none gains. Indices are not checked.

    A node's gain is its edges' weight into a community, less `crowding` times the volumes of both. The graph
    is symmetric, in compressed rows on the CPU, and each label is below the number of nodes. Nodes are
    visited in `order`, and again when a neighbour has moved.
    """
    starts, ends, order = (each.int().contiguous() for each in (starts, ends, order))
    weights, volumes = weights.double().contiguous(), volumes.double().contiguous()
    labels = labels.to(torch.int32, copy=True).contiguous()
    arrays = (starts, ends, weights, volumes, order, labels)
    if not _backend.use_kernels(torch.empty(0, dtype=torch.float32, device="cpu")):
        lists = [each.tolist() for each in arrays]
        return labels.new_tensor(_move_in_python(crowding, *lists))
    _cpu.module.move_nodes(len(labels), *(each.data_ptr() for each in arrays), crowding)
    return labels


def _move_in_python(
    crowding: float,
    starts: list[int],
    ends: list[int],
    weights: list[float],
    volumes: list[float],
    order: list[int],
    labels: list[int],
) -> list[int]:
    totals, queue, queued = [0.0] * len(labels), deque(order), [True] * len(labels)
    for label, volume in zip(labels, volumes, strict=True):
        totals[label] += volume
    while queue:
        node = queue.popleft()
        old, volume, edges = labels[node], volumes[node], slice(starts[node], starts[node + 1])
        queued[node] = False
        links: dict[int, float] = {}
        for other, weight in zip(ends[edges], weights[edges], strict=True):
            if other != node:
                links[labels[other]] = links.get(labels[other], 0.0) + weight
        totals[old] -= volume
        price = crowding * volume
        best, best_gain = old, links.get(old, 0.0) - price * totals[old] + _LEAST_GAIN * volume
        for label, link in links.items():
            if (gain := link - price * totals[label]) > best_gain:
                best, best_gain = label, gain
        totals[best] += volume
        labels[node] = best
        for other in ends[edges] if best != old else ():
            if not queued[other] and labels[other] != best:
                queued[other] = True
                queue.append(other)
    return labels
