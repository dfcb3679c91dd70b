"""What differs between a CPU, a GPU and the stand-ins that torch traces with."""

import contextlib
from typing import Any

import torch
from torch import Tensor


def is_real(tensor: Tensor) -> bool:
    """Whether a tensor is no stand-in of `torch.export` or `torch.compile`, which may be neither kept nor viewed."""
    return type(tensor) in (Tensor, torch.nn.Parameter) and not torch.compiler.is_compiling()


def send(values: Any, device: torch.device | str, dtype: torch.dtype | None = None) -> Tensor:
    """Numbers from the host as a tensor on the device. A plain copy would wait until a GPU is idle."""
    tensor = torch.as_tensor(values, dtype=dtype)
    kind = torch.device(device).type
    if tensor.is_cpu and kind == "cuda" and is_real(tensor):
        tensor = tensor.pin_memory()
    # CUDA keeps the source alive until it is copied, and "meta" never reads it. Apple's GPU could read freed memory.
    return tensor.to(device, non_blocking=tensor.is_cpu and kind in ("cuda", "meta"))


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    """The precision that autocast has switched to, if it has."""
    enabled = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if enabled else None


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager:
    return torch.autocast(device.type, enabled=False) if autocast_dtype(device) else contextlib.nullcontext()
