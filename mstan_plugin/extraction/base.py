import contextlib
import os
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

WORTH_TUNING = 10_000_000  # parameters; a smaller model waits for the decoder anyway


def allows_half_precision() -> bool:
    return os.environ.get("MSTAN_FP32", "").lower() in ("", "0", "false")


def precision(device: torch.device) -> contextlib.AbstractContextManager:
    """The scope in which an extractor runs. On a CPU, `tune_for_cpu` has set its precision."""
    if device.type != "cuda":
        return contextlib.nullcontext()
    if allows_half_precision():
        return torch.autocast("cuda", torch.float16)
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)  # convolutions take TF32 by default


class Extractor(nn.Module):
    """Turns each stretch of `seconds` into one feature row, from `frames` of its frames.

    The arguments that a subclass is built with are its recipe, which features and checkpoints record.

    Attributes:
        digest: A hash of its weights, if they come from files that the recipe names.
        rows_at_once: The batch on a CPU. A GPU takes eight times as many.
    """

    digest: str | None = None
    rows_at_once = 8

    def __init__(self, seconds: float, frames: int) -> None:
        super().__init__()
        self.seconds, self.frames = seconds, frames

    def tune_for_cpu(self, bf16: bool) -> None:
        """Get ready to run on a CPU, and nowhere else. With `bf16` that precision is fast there, and allowed."""

    def preprocess(self, images: list[np.ndarray]) -> Tensor | dict[str, Tensor]:
        """One row's input, from its RGB frames. It runs in the decoding threads, several at once."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Tensor:
        """Those inputs, stacked, to (rows, width)."""
        raise NotImplementedError
