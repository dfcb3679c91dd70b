"""The Runner, its hooks, and checkpoints. Importing this registers them."""

from ..compat.cpu import Bf16OptimWrapper
from ..registry import OPTIM_WRAPPERS
from .hooks.checkpoint import SafeCheckpointHook
from .hooks.freeze import FreezeHook
from .hooks.grounding import GroundingHook
from .hooks.loss_weight import LossWeightHook
from .hooks.model_selection import ChoosingHook
from .hooks.progress import ProgressHook
from .hooks.score_map import ScoreMapHook
from .hooks.visualization import ExtremesHook
from .runner import GroundingRunner
from .weight_average import TrainableAverage

OPTIM_WRAPPERS.register_module(module=Bf16OptimWrapper)

__all__ = [
    "Bf16OptimWrapper",
    "ChoosingHook",
    "ExtremesHook",
    "FreezeHook",
    "GroundingHook",
    "GroundingRunner",
    "LossWeightHook",
    "ProgressHook",
    "SafeCheckpointHook",
    "ScoreMapHook",
    "TrainableAverage",
]
