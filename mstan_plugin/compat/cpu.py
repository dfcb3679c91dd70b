"""Running MMEngine without CUDA: mixed precision, several processes, and Macs."""

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.device import utils as device_utils
from mmengine.optim import OptimWrapper
from torch import nn

from ..errors import InputError


def bfloat16() -> torch.autocast:
    return torch.autocast(get_device(), torch.bfloat16)


class Bf16OptimWrapper(OptimWrapper):
    """bf16 on any device; `AmpOptimWrapper` refuses the CPU. bf16 needs no loss scaling."""

    @contextlib.contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), bfloat16():
            yield


def avoid_mps() -> None:
    """MMEngine picks Apple's GPU where there is one, but it has no float64, which IoUs need."""
    if device_utils.DEVICE == "mps":
        device_utils.DEVICE = "cpu"


def _leave_process_group() -> None:
    """A finished Runner's cycles hold the group. If its threads outlive the interpreter, they can abort the process."""
    gc.unfreeze()
    gc.collect()
    torch.distributed.destroy_process_group()


def init_gloo_without_cuda(cfg: Config) -> None:
    """Start the process group on gloo, since MMEngine's launchers select a CUDA device."""
    if cfg.get("launcher") != "pytorch":
        return
    if "RANK" not in os.environ:
        raise InputError("The `launcher` pytorch needs torchrun. Use tools/dist_train.sh or tools/dist_test.sh.")
    if torch.cuda.is_available():
        return
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")
        atexit.register(_leave_process_group)
    cfg.model_wrapper_cfg = {
        "type": "MMDistributedDataParallel",
        "device_ids": None,
        "broadcast_buffers": False,
        "find_unused_parameters": cfg.get("find_unused_parameters", False),
    }
