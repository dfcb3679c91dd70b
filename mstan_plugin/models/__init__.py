"""The model and its parts. Importing this registers them."""

from .augmentation import Augmentation
from .backbones.clips import ClipBackbone
from .backbones.glove import GloveLSTM
from .backbones.transformer import TransformerText
from .branches.base import Branch
from .branches.similarity import SimilarityBranch
from .decoders import NMS, ExpectedOverlap
from .grounder import Grounder
from .heads.context import ConvContext, MaskedContext
from .heads.heads import Head, MatchHead, TANHead
from .heads.phrase_branch import PhraseBranch
from .losses.base import Loss
from .losses.constraints import ConsistencyLoss, ExclusivenessLoss
from .losses.contrastive import ContrastiveLoss
from .losses.iou import IoULoss, SoftmaxLoss
from .losses.presence import PresenceLoss
from .necks.base import Neck
from .necks.layouts import MultiScaleNeck, SingleScaleNeck
from .necks.span_embedding import SpanEmbedding
from .time_axis import EveryRow, FeatureSpec, Resample, Window

__all__ = [
    "NMS", "Augmentation", "Branch", "ClipBackbone", "ConsistencyLoss", "ContrastiveLoss", "ConvContext",
    "EveryRow", "ExclusivenessLoss",
    "ExpectedOverlap", "FeatureSpec", "GloveLSTM", "Grounder", "Head", "IoULoss", "Loss", "MaskedContext",
    "MatchHead", "MultiScaleNeck", "Neck", "PhraseBranch", "PresenceLoss", "Resample", "SimilarityBranch",
    "SingleScaleNeck", "SoftmaxLoss", "SpanEmbedding", "TANHead", "TransformerText", "Window",
]  # fmt: skip
