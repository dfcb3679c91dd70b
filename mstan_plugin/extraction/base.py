"""What every extractor is."""

import numpy as np
from torch import Tensor, nn


class Extractor(nn.Module):
    """Turns each stretch of `seconds` into one feature row, from `frames` of its frames.

    Attributes:
        recipe: The config that builds it again, which features and checkpoints record.
        rows_at_once: The batch on a CPU. A GPU takes eight times as many.
    """

    recipe: dict
    rows_at_once = 8

    def __init__(self, seconds: float, frames: int) -> None:
        super().__init__()
        self.seconds, self.frames = seconds, frames

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        """One row's input, from its RGB frames. It runs in the decoding thread."""
        raise NotImplementedError

    def forward(self, batch: Tensor) -> Tensor:
        """(rows, ...) to (rows, width)."""
        raise NotImplementedError
