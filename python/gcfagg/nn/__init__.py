"""PyTorch modules for your own training loop."""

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
