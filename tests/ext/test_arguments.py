"""Bad arguments, and the choice of backend."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from gcfagg_ext import (
    _backend,
    _compiled,
    _cpu,
    aggregate,
    backend,
    info,
    sgcl_loss,
    spectral_sgcl_loss,
    structure,
)

x, S, views = torch.rand(5, 3), torch.rand(5, 5), torch.rand(2, 5, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: structure(x.numpy(), x), TypeError, "q must be a tensor, not ndarray"),
        (lambda: structure(x, x.long()), TypeError, "k must have dtype .* not torch.int64"),
        (lambda: structure(x, x.double()), TypeError, "k has dtype torch.float64, but q has torch.float32"),
        (lambda: structure(x, x.to("meta")), ValueError, "k is on device meta, but q is on cpu"),
        (lambda: structure(x[0], x), ValueError, r"q must have a non-empty shape \[m, D\], not \[3\]"),
        (lambda: structure(x, x[:0]), ValueError, "k must have a non-empty shape"),
        (lambda: structure(x, S), ValueError, r"k must have shape \[5, 3\] to match the width of q"),
        (lambda: structure(x, x, scale=torch.inf), ValueError, "scale must be finite"),
        (lambda: structure(x, x, dropout_p=1), ValueError, "dropout_p must be at least 0 and below 1"),
        (lambda: structure(x, x, dropout_p=torch.nan), ValueError, "dropout_p must be finite"),
        (lambda: structure(x, x, seed=3), TypeError, "seed must be a tensor that holds one int64"),
        (lambda: structure(x, x, seed=torch.tensor(3, device="meta")), ValueError, "seed is on device meta"),
        (lambda: structure(x, x, group=True), TypeError, "group must be a process group"),
        (
            lambda: aggregate(S, x[:4]),
            ValueError,
            r"values must have shape \[5, 3\] to match the columns of S",
        ),
        (lambda: aggregate(None, x), TypeError, "S must be a tensor"),
        (lambda: sgcl_loss([], x), ValueError, "at least one view"),
        (lambda: sgcl_loss(None, x), TypeError, "views must be a tensor or a sequence"),
        (lambda: sgcl_loss(x, x), ValueError, r"views must have a non-empty shape \[V, n, d\]"),
        (lambda: sgcl_loss([x, S], x), ValueError, r"views\[1\] must have shape \[5, 3\]"),
        (lambda: sgcl_loss([x, x.half()], x), TypeError, r"views\[1\] has dtype torch.float16"),
        (lambda: sgcl_loss(views[:, :4], x), ValueError, r"views must have shape \[2, 5, 3\]"),
        (lambda: sgcl_loss(views[:, :1], x[:1]), ValueError, "at least 2 rows"),
        (lambda: sgcl_loss(views, x, S[:4]), ValueError, r"S must have shape \[5, 5\]"),
        (
            lambda: sgcl_loss(views, x, structure(x, x[:4], stream=True)),
            ValueError,
            r"S must have shape \[5, 5\]",
        ),
        (lambda: sgcl_loss(views, x, S.to_sparse()), TypeError, "S must be a dense tensor"),
        (lambda: sgcl_loss(views, x, S.to("meta")), ValueError, "S is on device meta"),
        (lambda: sgcl_loss(views, x, temperature=0), ValueError, "temperature must be positive"),
        (
            lambda: sgcl_loss(views, x, temperature=torch.ones(2)),
            TypeError,
            r"temperature must hold one floating-point number, not \[2\]",
        ),
        (
            lambda: sgcl_loss(views, x, temperature=x[0, 0].to("meta")),
            ValueError,
            "temperature is on device meta",
        ),
        (lambda: sgcl_loss(views, x, temperature="low"), TypeError, "temperature must be a number"),
        (lambda: sgcl_loss(views, x, form="spectral"), ValueError, "form must be 'symmetric' or 'printed'"),
        (
            lambda: spectral_sgcl_loss(views, x, reduction="sum"),
            ValueError,
            "reduction must be 'mean' or 'none'",
        ),
        (lambda: backend("cuda").__enter__(), ValueError, "backend must be"),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("name", "calls"), [("auto", True), ("native", True), ("torch", False)])
def test_the_backend_decides_whether_kernels_run(name, calls):
    with backend(name):
        loss = sgcl_loss(views, x.clone().requires_grad_(), reduction="none")
    assert ("DenseLosses" in loss.grad_fn.name()) == calls


def test_the_backend_nests_survives_errors_and_belongs_to_its_thread():
    with backend("torch"), ThreadPoolExecutor(1) as pool:
        with backend("native"), pytest.raises(RuntimeError, match=r"no kernels for torch\.float64"):
            structure(x.double(), x.double())
        assert info()["CPU backend"].startswith("torch")
        assert pool.submit(info).result()["CPU backend"] == "native"
    assert info()["CPU backend"] == "native"


def test_falling_back_says_why_once(monkeypatch):
    expected = sgcl_loss(views, x, S)
    monkeypatch.setattr(_backend, "_warned", set())
    monkeypatch.setattr(_cpu, "_load_failure", _compiled.load("_absent")[1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        structure(x, x)
        torch.testing.assert_close(sgcl_loss(views, x, S), expected)
    assert len(caught) == 1
    assert "pure-torch fallback" in str(caught[0].message)
    assert "hides any installed copy" in str(caught[0].message)


def test_other_default_dtypes_do_not_reach_the_kernels():
    expected = sgcl_loss(views, x, structure(x, x))
    torch.set_default_dtype(torch.float64)
    try:
        assert torch.equal(sgcl_loss(views, x, structure(x, x)), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_kernels_leave_denormals_enabled():
    sgcl_loss(views, x, S)
    assert (torch.full((100_000,), 1e-30) * 1e-10).view(torch.int32).count_nonzero() == 100_000


def test_an_instruction_set_can_be_chosen(monkeypatch):
    program = "import gcfagg_ext; print(gcfagg_ext.info()['CPU kernels chosen'])"
    environment = os.environ | {"GCFAGG_CPU": "Baseline"}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "baseline\n"
    )
    monkeypatch.setenv("GCFAGG_CPU", "mmx")
    with pytest.raises(ValueError, match=r"GCFAGG_CPU is 'mmx'.*baseline"):
        _cpu._choose_instruction_set()
