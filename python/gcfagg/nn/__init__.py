"""PyTorch modules for your own training loop: GCFAgg's network, and contrastive and clustering losses.

In the shapes, n is the batch size, V the number of views, d the width of the features, and K the number of
clusters.
"""

from ._aggregation import AggregationBlock
from ._assignment_losses import AssignmentContrastLoss, ClusterBalanceLoss, PairwiseAssignmentLoss
from ._cross_entropies import CLIPLoss, InfoNCELoss, NTXentLoss, SupConLoss
from ._losses import PairwiseContrastiveLoss, SgCLLoss, SpectralSgCLLoss
from ._network import GCFAggNetwork, GCFAggOutput
from ._types import StepOutput

__all__ = [
    "AggregationBlock",
    "AssignmentContrastLoss",
    "CLIPLoss",
    "ClusterBalanceLoss",
    "GCFAggNetwork",
    "GCFAggOutput",
    "InfoNCELoss",
    "NTXentLoss",
    "PairwiseAssignmentLoss",
    "PairwiseContrastiveLoss",
    "SgCLLoss",
    "SpectralSgCLLoss",
    "StepOutput",
    "SupConLoss",
]
