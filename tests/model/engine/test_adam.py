import subprocess
import sys

import torch

from gcfagg._engine.adam import Adam, descend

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
    optimizers = [Adam({"row": row}) for row in ours]
    reference = torch.optim.Adam(theirs, fused=True)
    for step in range(6):
        rate = reference.param_groups[0]["lr"] = 2.0 ** -(3 + step)
        used = 1 + step // 2
        descend(torch.stack(ours[:used]).sin().sum(), optimizers[:used], torch.tensor(rate), None)
        reference.zero_grad()
        torch.stack(theirs[:used]).sin().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_parameters_are_views_of_one_tensor_and_unused_ones_stay():
    used, unused = torch.ones(2, 3, requires_grad=True), torch.full((4,), 5.0, requires_grad=True)
    optimizer = Adam({"used": used, "unused": unused})
    descend(used.sum(), [optimizer], torch.tensor(0.5), None)
    torch.testing.assert_close(optimizer.values, torch.tensor([0.5] * 6 + [5.0] * 4))
    torch.testing.assert_close(used, torch.full((2, 3), 0.5))


def test_the_optimizer_does_not_wait_for_dynamo():
    subprocess.run([sys.executable, "-c", FITS], check=True)
