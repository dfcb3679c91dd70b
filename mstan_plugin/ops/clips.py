"""From the feature rows of videos, end to end, to a padded batch of clips."""

import numpy as np
import torch
from torch import Tensor

from .devices import send


def pooled(rows: Tensor, clip_pool: int) -> Tensor:
    """(..., T * clip_pool, width) to (..., T, width), the mean of each clip's rows."""
    return rows.unflatten(-2, (-1, clip_pool)).mean(-2)


def padded_length(longest: int, device: torch.device) -> int:
    """Inference on a GPU rounds lengths up to four an octave, since cuDNN makes a plan for each shape.

    Training does not, as batch norm would count the padding.
    """
    if device.type == "cpu" or torch.is_grad_enabled():
        return longest
    step = max(1, 2 ** (longest - 1).bit_length() // 8)
    return ceil_div(longest, step) * step


def batched(clips: Tensor, lengths: list[int]) -> Tensor:
    """(sum(lengths), width) to (videos, T, width), padded with zeros."""
    size = padded_length(max(lengths), clips.device)
    if min(lengths) == size:
        return clips.unflatten(0, (len(lengths), size))
    places = np.flatnonzero(np.arange(size) < np.array(lengths)[:, None])
    padded = clips.new_zeros(len(lengths) * size, clips.shape[1])
    return padded.index_copy(0, send(places, clips.device), clips).unflatten(0, (len(lengths), size))


def ceil_div(count: int, size: int) -> int:
    return (count + size - 1) // size
