"""A training step of the paper's network on MNIST-USPS, beside the released recipe.

    python benchmarks/training.py DATA_FOLDER

A recipe's time is an estimate: its timed steps, multiplied out, without its data loading and k-means.
"""

from pathlib import Path

import baselines
import numpy as np
import timing
import torch
from torch import Tensor
from torch.nn import functional as F

import gcfagg
import gcfagg_ext
from gcfagg._engine.adam import Adam, descend
from gcfagg._engine.presets import preset
from gcfagg._engine.settings import GCFAGG
from gcfagg.nn import GCFAggNetwork

BATCH = 256
PAPER = preset(GCFAGG, "paper", BATCH)


def reconstruction(network: GCFAggNetwork, latents: list[Tensor], batch: list[Tensor]) -> Tensor:
    return torch.stack(list(map(F.mse_loss, network.decode(latents), batch))).sum()


def released_loss(network: GCFAggNetwork, batch: list[Tensor], pretraining: bool) -> Tensor:
    latents = network.encode(batch)
    loss = reconstruction(network, latents, batch)
    if pretraining:
        return loss
    block, z = network.block, torch.cat(network.encode(batch), dim=1)  # the encoders run a second time
    block.self_attn.dropout = block.dropout.p
    normed = block.norm1(z)
    attended, S = block.self_attn(normed, normed, normed)
    x = block.norm1(z + block.dropout(attended))
    out = block.norm2(x + block.dropout(block.linear2(block.dropout(block.linear1(x).relu()))))
    consensus = F.normalize(network.consensus_head(out))
    return loss + baselines.released_sgcl(network.view_features(latents), consensus, S)


def our_loss(network: GCFAggNetwork, batch: list[Tensor], pretraining: bool) -> Tensor:
    if pretraining:
        return reconstruction(network, network.encode(batch), batch)
    latents, features, consensus, S = network(batch)
    return reconstruction(network, latents, batch) + gcfagg_ext.sgcl_loss(features, consensus, S)


def step_of(way: str, batch: list[Tensor], pretraining: bool) -> timing.Work:
    torch.manual_seed(0)
    network = GCFAggNetwork([view.shape[1] for view in batch])
    trained = torch.nn.ModuleList([network.encoders, network.decoders]) if pretraining else network
    if way == "released":
        theirs = torch.optim.Adam(trained.parameters(), PAPER.learning_rate)
    else:
        ours, rate = Adam(dict(trained.named_parameters())), torch.tensor(PAPER.learning_rate)

    def step() -> None:
        if way == "released":
            theirs.zero_grad()
            released_loss(network, batch, pretraining).backward()
            theirs.step()
        else:
            with gcfagg_ext.backend("torch" if way == "fallback" else "native"):
                descend(our_loss(network, batch, pretraining), [ours], rate, None)

    step()  # makes the optimizer's state
    return step


def main() -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds MNIST_USPS.mat")
    parser.add_argument("--rounds", type=int, default=31)
    arguments = parser.parse_args()
    data = gcfagg.load(arguments.data / "MNIST_USPS.mat")
    rows = np.random.default_rng(0).permutation(data.n_samples)[:BATCH]
    batch = [torch.tensor(view[rows], dtype=torch.float32) for view in data.views]

    network = GCFAggNetwork([view.shape[1] for view in batch]).eval()
    torch.testing.assert_close(our_loss(network, batch, False), released_loss(network, batch, False))

    steps = {f"{way} step": step_of(way, batch, False) for way in ("ours", "fallback", "released")}
    steps |= {f"{way} pretraining step": step_of(way, batch, True) for way in ("ours", "released")}
    ms = timing.interleaved(steps, 0, fewest_rounds=arguments.rounds)

    def recipe_ms(way: str) -> float:
        pretraining = PAPER.pretrain_epochs * ms[f"{way} pretraining step"]["median"]
        return round(
            (pretraining + (PAPER.epochs or 0) * ms[f"{way} step"]["median"]) * (data.n_samples // BATCH)
        )

    results = {"ms": ms, "estimated_recipe_ms": {way: recipe_ms(way) for way in ("ours", "released")}}
    print(results)
    timing.save(arguments.results or timing.RESULTS / "training.json", results)


if __name__ == "__main__":
    main()
