"""The features of every candidate moment, which both layouts share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import InputError, suggest
from ...ops.matmul import linear
from .base import Neck

_KINDS = ("conv", "linear", "pool")


class _Layer(nn.Module):
    """One step of the chain, on (B, T, channels)."""

    def __init__(self, kind: str, channels: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride
        self.conv = nn.Conv1d(channels, channels, kernel, stride) if kind != "pool" else None
        self.norm = nn.BatchNorm1d(channels) if kind == "conv" else None

    def forward(self, x: Tensor) -> Tensor:
        if self.conv is None:
            return F.max_pool2d(x.mT[:, :, None], (1, self.kernel), (1, self.stride))[:, :, 0].mT
        x = linear(x.unfold(1, self.kernel, self.stride).flatten(2), self.conv.weight.flatten(1), self.conv.bias)
        if (norm := self.norm) is None:
            return x
        flat = x.flatten(0, 1)
        # A single position has no statistics of its own.
        own = self.training and len(flat) > 1
        flat = F.batch_norm(flat, norm.running_mean, norm.running_var, norm.weight, norm.bias, own)
        return flat.tanh().view_as(x)


class MomentChain(Neck):
    """A chain of 1-D layers, each of which lengthens the moments by one unit of its scale.

    Args:
        window: N, the fewest clips that a video is padded to.
        scales: K. At scale s the unit is 2**s clips.
        anchors: A, the lengths at each scale.
        kind: "conv" (convolution, batch norm, tanh), "linear" (convolution alone) or "pool" (max).
    """

    def __init__(self, channels: int, window: int, scales: int, anchors: int, kind: str = "conv") -> None:
        if kind not in _KINDS:
            raise InputError(f"config: the neck has no kind {kind!r}. {suggest(kind, _KINDS)}")
        if not (isinstance(scales, int) and scales >= 1 and anchors >= 1) or (scales > 1 and anchors % 2):
            raise InputError(
                f"config: scales={scales!r}, anchors={anchors!r}. Both must be whole numbers from 1, "
                "and anchors must be even when there is more than one scale."
            )
        unit = 2 ** (scales - 1)
        super().__init__(anchors * unit, scales, unit)
        self.window, self.scales, self.anchors = window, scales, anchors
        if window < self.longest:
            raise InputError(
                f"config: {scales} scales of {anchors} anchors reach {self.longest} clips, but the time axis has "
                f"{window}. Raise model.time_axis.clips, or lower the scales or anchors."
            )
        first = [(1, 1)] + [(2, 1)] * (anchors - 1)
        later = [(3, 2)] + [(2, 1)] * (anchors // 2 - 1)
        self.layers = nn.ModuleList(
            nn.ModuleList(_Layer(kind, channels, *shape) for shape in (later if scale else first))
            for scale in range(scales)
        )

    def columns(self, clips: Tensor, lengths: Tensor) -> list[list[tuple[int, Tensor]]]:
        """For each scale, each new moment length with its features (B, starts, channels)."""
        x = F.pad(clips, (0, 0, 0, max(0, self.window - clips.shape[1])))
        # How many clips of its video there are from each start on.
        room = (lengths[:, None] - torch.arange(x.shape[1], device=x.device))[..., None]
        x, length, result = x * (room > 0), 0, []
        for scale, layers in enumerate(self.layers):
            made = []
            for layer in layers.children():
                x = layer(x)
                length += 2**scale
                x = x * (room[:, : x.shape[1] * 2**scale : 2**scale] >= length)
                made.append((length, x))
            result.append(made)
        return result
