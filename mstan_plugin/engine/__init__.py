"""The Runner, its hooks, and checkpoints. Importing this registers them."""

from ..compat.cpu import Bf16OptimWrapper
from ..registry import OPTIM_WRAPPERS
from . import hooks, runner, weight_average  # noqa: F401

OPTIM_WRAPPERS.register_module(module=Bf16OptimWrapper)
