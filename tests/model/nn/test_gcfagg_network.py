import pytest
import torch
from torch import nn

from gcfagg.nn import GCFAggNetwork, SgCLLoss

SMALL = {"hidden_widths": [7], "latent_width": 6, "feature_width": 4}


def test_outputs_have_their_shapes_and_unit_rows():
    network, views = GCFAggNetwork([5, 3], **SMALL), [torch.randn(9, 5), torch.randn(9, 3)]
    out = network(views)
    assert [rows.shape for rows in network.decode(out.latents)] == [view.shape for view in views]
    assert out.S.shape == (9, 9)
    torch.testing.assert_close(out.features.norm(dim=2), torch.ones(2, 9))
    torch.testing.assert_close(out.consensus.norm(dim=1), torch.ones(9))


def test_a_users_encoder_is_trained():
    images = nn.Sequential(nn.Conv2d(1, 6, 4), nn.Flatten())
    network = GCFAggNetwork([images, 3], **SMALL)
    out = network([torch.randn(9, 1, 4, 4), torch.randn(9, 3)])
    SgCLLoss()(out.features, out.consensus, out.S).backward()
    assert network.encoders[0] is images
    assert all(parameter.grad.any() for parameter in network.parameters())
    with pytest.raises(ValueError, match="no decoders"):
        network.decode(out.latents)


def test_mismatches_are_named():
    network = GCFAggNetwork([nn.Linear(5, 2), 3], **SMALL)
    with pytest.raises(ValueError, match=r"encoder 0 gave shape \[9, 2\]"):
        network([torch.randn(9, 5), torch.randn(9, 3)])
    with pytest.raises(ValueError, match="2 encoders but got 1 views"):
        network([torch.randn(9, 5)])
    with pytest.raises(ValueError, match="2 encoders but 1 decoders"):
        GCFAggNetwork([5, 3], [5], **SMALL)


def test_a_narrow_block_takes_every_view_and_serves_anchors():
    network, views = GCFAggNetwork([3] * 5, block_width=8, **SMALL).eval(), list(torch.randn(5, 9, 3))
    latents = [latent.detach().requires_grad_() for latent in network.encode(views)]
    consensus, anchors = network.aggregate(latents)[0], network.anchors(latents)
    assert anchors[0].shape == (9, 8)
    assert all(gradient.any() for gradient in torch.autograd.grad(consensus[:, 0].sum(), latents))
    alone = network.aggregate([latent[:1] for latent in latents], anchors=anchors)[0]
    torch.testing.assert_close(alone, consensus[:1])


def test_assigning_heads_give_probabilities_and_clip_the_features():
    network = GCFAggNetwork([5, 3], n_assignments=7, longest_feature=0.01, aggregates=False, **SMALL)
    latents = network.encode([torch.randn(9, 5), torch.randn(9, 3)])
    features, assignments = network.view_heads(latents)
    torch.testing.assert_close(features.norm(dim=2), torch.full((2, 9), 0.01))
    torch.testing.assert_close(assignments.sum(dim=2), torch.ones(2, 9))
    with pytest.raises(ValueError, match="no aggregation block"):
        network.aggregate(latents)
