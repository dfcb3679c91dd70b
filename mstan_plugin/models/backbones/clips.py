"""From feature rows to clip vectors."""

from torch import Tensor, nn

from ...ops.clips import pooled
from ...ops.matmul import Linear
from ...registry import MODELS


@MODELS.register_module()
class ClipBackbone(nn.Module):
    """A linear layer and a ReLU on each row, then the mean of each clip's rows.

    Args:
        channels: H, the width of the whole model.
        dropout: The share of the input to zero in training.
    """

    adjustable = ("dropout",)

    def __init__(self, in_channels: int, clip_pool: int, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.channels, self.clip_pool = channels, clip_pool
        self.dropout = nn.Dropout(dropout)
        self.linear = Linear(in_channels, channels)

    def forward(self, rows: Tensor) -> Tensor:
        """(B, T * clip_pool, in_channels) to (B, T, channels)."""
        return pooled(self.linear(self.dropout(rows)).relu(), self.clip_pool)
