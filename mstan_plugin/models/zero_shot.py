"""Scoring moments with a pretrained image-text model alone."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.moments import span_sums
from ..structures.maps import VideoScores
from ..structures.sample import Sample
from .decoders import NMS

_ANCHORS = 16
_TEMPERATURE = 0.01  # of a cosine, as these models are trained
# What any frame is. A query's similarity means something only beside these.
_ANYTHING = ["a photo", "a video frame", "a scene", "an object", "a place", "something is happening"]


def candidates(clips: int) -> tuple[Tensor, Tensor]:
    """The spans (M, 2) and maps (M,) of as many scales as it takes to hold the whole video."""
    spans, maps = [], []
    for scale in range(1 + max(0, math.ceil(math.log2(clips / _ANCHORS)))):
        unit = 2**scale
        grid = torch.cartesian_prod(torch.arange(0, clips, unit), torch.arange(1, _ANCHORS + 1) * unit).cumsum(1)
        spans.append(grid[grid[:, 1] < clips + unit].clamp(max=clips))
        maps.append(torch.full((len(spans[-1]),), scale))
    return torch.cat(spans), torch.cat(maps)


class ZeroShot:
    """Finds the stretch in which the frames are most like the query, compared with the rest.

    Args:
        embed_texts: From texts to vectors in the space of the feature rows.
    """

    def __init__(self, embed_texts: Callable[[list[str]], Tensor]) -> None:
        self.embed = lambda texts: F.normalize(embed_texts(texts).float().cpu(), dim=1)
        self.anything = self.embed(_ANYTHING)
        self.decoder = NMS(0.3)

    def __call__(self, rows: Tensor, sample: Sample) -> VideoScores:
        rows, count = F.normalize(rows, dim=1), len(rows)
        usual = (rows @ self.anything.T / _TEMPERATURE).logsumexp(1)
        odds = self.embed([query.text for query in sample.queries]) @ rows.T / _TEMPERATURE - usual
        spans, maps = candidates(count)
        lengths = spans[:, 1] - spans[:, 0]
        odds = odds.double()
        inside = span_sums(odds, spans)
        # The mean inside less the mean outside, times sqrt(len * (n - len) / n): a two-sample statistic.
        contrast = (inside - lengths * odds.mean(1, keepdim=True)) * (
            count / (lengths * (count - lengths)).clamp(min=1)
        ).sqrt()
        contrast = contrast.clamp(min=0) + 1e-6 * lengths / count  # where nothing stands out, the whole video
        top, best = contrast.max(1, keepdim=True)
        # The best span scores the chance that its frames show the query; the others, their share of that.
        log_scores = F.logsigmoid((inside / lengths).gather(1, best)) + 4 * (contrast / top).log()
        return VideoScores(sample, spans, maps, log_scores.float())
