import pytest
import torch

import gcfagg


@pytest.fixture(autouse=True)
def _two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


def fit(term, **options):
    views, _ = gcfagg.datasets.make_views(n_samples=400, random_state=0)
    options["settings"] = {"steps": 2, **options.get("settings", {})}
    gcfagg.GCFAgg(3, extra_losses={"term": term}, device="cpu", random_state=0, **options).fit(views)


@pytest.mark.parametrize(
    ("options", "threads"),
    [
        ({}, 1),
        ({"batch_size": 400}, 2),
        ({"settings": {"latent_width": 512}}, 2),
        ({"encoders": [torch.nn.Identity(), None]}, 2),
    ],
)
def test_only_a_light_torch_step_takes_one_thread(options, threads):
    seen = set()

    def term(out):
        seen.add(torch.get_num_threads())
        return out.consensus.mean()

    fit(term, **options)
    assert (seen, torch.get_num_threads()) == ({threads}, 2)


def test_the_threads_come_back_after_a_step_that_fails():
    with pytest.raises(ZeroDivisionError):
        fit(lambda out: 1 / 0)
    assert torch.get_num_threads() == 2
