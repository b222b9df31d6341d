"""A torch without the private names that gcfagg uses costs only speed."""

from types import SimpleNamespace

import torch
from cases import assert_all_close, loss_inputs, results

from gcfagg_ext import _tracing, sgcl_loss


def test_without_the_test_for_transforms(default_device, monkeypatch):
    views, consensus, S = inputs = loss_inputs(9, 4, 2, default_device)
    expected = results(sgcl_loss, inputs), torch.func.grad(sgcl_loss)(views, consensus, S)
    monkeypatch.setattr(_tracing, "torch", SimpleNamespace(_C=object(), compiler=torch.compiler))
    assert_all_close(results(sgcl_loss, inputs), expected[0], 0)
    assert_all_close(torch.func.grad(sgcl_loss)(views, consensus, S), expected[1], 0)


def test_without_the_compilers_mark(monkeypatch):
    assert _tracing._compiler_reads(_tracing._CONSTANT_MARK), "importing gcfagg_ext has become slower"
    monkeypatch.setattr(_tracing, "_CONSTANT_MARK", "_a_mark_that_torch_has_dropped")
    untraceable = _tracing.run_while_tracing(lambda: print("tracing") or 2)
    assert torch.compile(lambda x: x * untraceable(), fullgraph=True, backend="eager")(torch.ones(())) == 2
