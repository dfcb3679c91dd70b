"""From scored candidates to a short list of moments."""

import itertools

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from ..errors import InputError
from ..ops.moments import iou, nms, shares_of_best
from ..registry import MODELS
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import VideoScores
from ..structures.sample import Sample

_SCORES_AT_ONCE = 1 << 21
_LIKELIEST = 512
_CPU_RANKINGS_AT_ONCE, _GPU_RANKINGS_AT_ONCE = 1, 128  # each has a square of overlaps, which should stay in the cache


def _instances(sample: Sample, spans: Tensor, log_scores: Tensor, min_score: float = 0.0) -> InstanceData:
    """The moments (Q, top) of each ranking, which is their label."""
    if log_scores.isnan().any():
        raise InputError(f"The scores of video {sample.vid} are not numbers. Use a checkpoint that has not diverged.")
    found = (log_scores > -torch.inf) & (log_scores.exp() >= min_score)
    seconds = [sample.to_seconds(edge) for edge in spans[found].flatten().tolist()]
    segments = torch.tensor(seconds, dtype=torch.float64).view(-1, 2)
    return InstanceData(segments=segments, scores=log_scores[found].exp(), labels=found.nonzero()[:, 0])


@MODELS.register_module()
class NMS:
    """Keep the best candidates, less those that overlap a better one.

    Args:
        iou_threshold: A candidate goes if its IoU with a kept one is above this.
        top: The most moments to return.
    """

    def __init__(self, iou_threshold: float = 0.5, top: int = 10) -> None:
        self.iou_threshold, self.top = iou_threshold, top

    def select(self, spans: Tensor, log_scores: Tensor, top: int) -> tuple[Tensor, Tensor]:
        """The chosen spans (Q, top, 2) and the logarithms of their scores (Q, top).

        A span that is no candidate of a query's video scores -inf, coming and going.
        """
        index, kept = nms(spans, log_scores, self.iou_threshold, top)
        return spans[index], kept

    def _decode(self, videos: list[VideoScores], top: int, min_score: float) -> list[GroundingDataSample]:
        """Decode together videos that share their spans."""
        rankings = [each for v in videos for each in (v.log_scores, v.phrase_log_scores) if each is not None]
        chunks = torch.cat(rankings).split(max(1, _SCORES_AT_ONCE // len(videos[0].spans)))
        chosen = [self.select(videos[0].spans, chunk, top) for chunk in chunks]
        counts = [len(ranking) for ranking in rankings]
        spans, kept = (torch.cat(parts).cpu().double().split(counts) for parts in zip(*chosen, strict=True))
        found, results = zip(spans, kept, strict=True), []
        for video in videos:
            result = GroundingDataSample(sample=video.sample, all_scores=video)
            result.pred_instances = _instances(video.sample, *next(found), min_score)
            if video.phrase_log_scores is not None:
                result.phrases, result.pred_phrases = video.phrases, _instances(video.sample, *next(found))
            results.append(result)
        return results

    def __call__(
        self, videos: list[VideoScores], top: int | None = None, min_score: float = 0.0
    ) -> list[GroundingDataSample]:
        """For each video, the moments of its queries and of their phrases."""
        runs = itertools.groupby(videos, lambda video: id(video.spans))
        return [result for _, run in runs for result in self._decode(list(run), top or self.top, min_score)]


@MODELS.register_module()
class ExpectedOverlap(NMS):
    """Rank by the overlap to expect with the true moment, taking the scores as its distribution.

    Where a model hesitates between neighbouring spans, this picks the one that agrees with most
    of them. The first moment gets the video's highest score, and the others their share of it.

    Args:
        sharpness: The distribution is the scores to this power.
        power: The overlap is the IoU to this power; above 1, near hits count for more.
    """

    def __init__(self, iou_threshold: float = 0.5, top: int = 10, sharpness: float = 1.0, power: float = 2.0) -> None:
        super().__init__(iou_threshold, top)
        self.sharpness, self.power = sharpness, power

    def select(self, spans: Tensor, log_scores: Tensor, top: int) -> tuple[Tensor, Tensor]:
        # The likeliest spans hold the mass; those that plain NMS keeps make sure of `top` answers.
        likeliest, index = log_scores.topk(min(_LIKELIEST, len(spans)))
        choices = torch.cat([index, nms(spans, log_scores, self.iou_threshold, top)[0]], 1)
        size = _CPU_RANKINGS_AT_ONCE if spans.is_cpu else _GPU_RANKINGS_AT_ONCE
        parts = spans[choices].float(), spans[index].float(), (self.sharpness * likeliest).softmax(1)
        overlaps = [
            (iou(chosen[:, :, None], likely[:, None]) ** self.power * shares[:, None]).sum(2)
            for chosen, likely, shares in zip(*(part.split(size) for part in parts), strict=True)
        ]
        expected = torch.full_like(log_scores, -torch.inf).scatter(
            1, choices, torch.cat(overlaps).clamp(min=1e-30).log()
        )
        expected = expected.masked_fill(log_scores == -torch.inf, -torch.inf)
        return super().select(spans, shares_of_best(expected, likeliest[:, :1]), top)
