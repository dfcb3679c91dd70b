"""Overlap and suppression of spans."""

import torch
import torch.nn.functional as F
from torch import Tensor


def iou(a: Tensor, b: Tensor) -> Tensor:
    """The IoU of spans (..., 2), broadcast against each other."""
    overlap = (torch.minimum(a[..., 1], b[..., 1]) - torch.maximum(a[..., 0], b[..., 0])).clamp(min=0)
    return overlap / ((a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - overlap).clamp(min=1e-12)


def nms(spans: Tensor, scores: Tensor, threshold: float, top: int) -> tuple[Tensor, Tensor]:
    """Greedy non-maximum suppression, for many rankings of the same spans at once.

    Args:
        spans: (M, 2), in whole clips, so that rounding breaks no tie.
        scores: (Q, M), with -inf for spans that are out of the running.
        threshold: A span goes if its IoU with a kept one is above this.
        top: The most spans to keep.

    Returns:
        The indices and scores of the kept spans, best first, each (Q, at most `top`). A ranking
        that runs out of spans ends in scores of -inf.
    """
    spans, scores = spans.float().T.contiguous().T, scores.clone()  # starts and ends each in one run
    threshold = min(threshold, 1 - 1e-7)  # a kept span always goes, and its copies with it
    indices, kept = [], []
    for _ in range(min(top, len(spans))):
        score, index = scores.max(1)
        indices.append(index)
        kept.append(score)
        if score.is_cpu and score.max() == -torch.inf:  # a GPU is not waited for
            break
        scores.masked_fill_(iou(spans[index, None], spans) > threshold, -torch.inf)
    return torch.stack(indices, 1), torch.stack(kept, 1)


def span_sums(values: Tensor, spans: Tensor) -> Tensor:
    """(N, M), the sums of `values` (N, T) over whole-numbered `spans` (M, 2)."""
    sums = F.pad(values.cumsum(1, dtype=torch.float64), (1, 0))
    return (sums.index_select(1, spans[:, 1]) - sums.index_select(1, spans[:, 0])).to(values.dtype)
