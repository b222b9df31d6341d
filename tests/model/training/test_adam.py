import subprocess
import sys

import torch

from gcfagg._training.adam import Adam

# Pretraining alone, because the operations' torch formulas import dynamo through torch.func.
FITS = """
import sys, numpy, gcfagg
views = list(numpy.random.default_rng(0).normal(size=(2, 40, 5)))
for kind in (gcfagg.GCFAgg, gcfagg.DSIMVCPlusPlus):
    kind(2, settings={"pretrain_epochs": 1, "steps": 0}, device="cpu").fit(views)
assert "torch._dynamo" not in sys.modules
"""


def test_it_gives_torchs_bits_when_a_parameter_joins_late_and_the_rate_changes():
    start = torch.randn(3, 37, generator=torch.Generator().manual_seed(0))
    ours, theirs = ([row.clone().requires_grad_() for row in start] for _ in range(2))
    optimizer, reference = Adam(ours, 1.0), torch.optim.Adam(theirs, fused=True)
    for step in range(6):
        optimizer.learning_rate = reference.param_groups[0]["lr"] = 0.1 / (1 + step)
        used = 1 + step % 2
        optimizer.descend(torch.stack(ours[:used]).sin().sum())
        reference.zero_grad()
        torch.stack(theirs[:used]).sin().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_the_optimizer_does_not_wait_for_dynamo():
    subprocess.run([sys.executable, "-c", FITS], check=True)
