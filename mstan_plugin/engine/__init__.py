"""Hooks and wrappers for MMEngine's Runner. Importing this registers them."""

from ..compat.cpu import Bf16OptimWrapper
from ..registry import OPTIM_WRAPPERS
from .averaging import TrainableAverage
from .checkpoint_hook import SafeCheckpointHook
from .hooks import FreezeHook, GroundingHook, LossWeightHook, ScoreMapHook

OPTIM_WRAPPERS.register_module(module=Bf16OptimWrapper)

__all__ = [
    "Bf16OptimWrapper",
    "FreezeHook",
    "GroundingHook",
    "LossWeightHook",
    "SafeCheckpointHook",
    "ScoreMapHook",
    "TrainableAverage",
]
