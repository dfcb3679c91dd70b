"""From scored candidates to a short list of moments."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..errors import InputError
from ..ops.moments import iou, nms
from ..registry import MODELS
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import VideoScores
from ..structures.sample import Sample

_SCORES_AT_ONCE = 1 << 21
_LIKELIEST = 512
_CPU_RANKINGS_AT_ONCE, _GPU_RANKINGS_AT_ONCE = 1, 128  # each has a square of overlaps, which should stay in the cache


def _instances(sample: Sample, spans: Tensor, log_scores: Tensor, min_score: float = 0.0) -> InstanceData:
    """The moments (Q, top) of each ranking, which is their label."""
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
        separate: With a model that has a presence, give each occurrence once, with its own score. If false, give
            alternatives that overlap, as the papers do for R5. Their scores are then only shares of the video's.
    """

    def __init__(self, iou_threshold: float = 0.5, top: int = 10, separate: bool = True) -> None:
        self.iou_threshold, self.top, self.separate = iou_threshold, top, separate

    def select(self, spans: Tensor, log_scores: Tensor, top: int) -> tuple[Tensor, Tensor]:
        """The chosen spans (Q, top, 2) and the logarithms of their scores (Q, top).

        A span that is no candidate of a query's video scores -inf, coming and going.
        """
        index, kept = nms(spans, log_scores, self.iou_threshold, top)
        return spans[index], kept

    def _selected(self, spans: Tensor, rankings: list[Tensor], top: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`select` for several tables of rankings (Q, M) together."""
        if rankings:
            chunks = torch.cat(rankings).split(max(1, _SCORES_AT_ONCE // len(spans)))
            chosen = zip(*(self.select(spans, chunk, top) for chunk in chunks), strict=True)
            counts = [len(ranking) for ranking in rankings]
            yield from zip(*(torch.cat(parts).cpu().double().split(counts) for parts in chosen), strict=True)

    def _choose(self, spans: np.ndarray, ranking: np.ndarray) -> int:
        best = self.select(torch.from_numpy(spans), torch.from_numpy(ranking)[None], 1)[0][0, 0].numpy()
        return int(np.where((spans[:, 0] == best[0]) & (spans[:, 1] == best[1]), ranking, -np.inf).argmax())

    def _occurrences(self, video: VideoScores, top: int, min_score: float) -> tuple[Tensor, Tensor]:
        """As `select` gives moments, but apart from each other, and each with its own score."""
        least = torch.tensor(min_score, dtype=torch.float64).clamp(0, 1).logit().item()
        found = [evidence.occurrences(self._choose, top, least) for evidence in video.evidence]
        table = pad_sequence([torch.tensor(own, dtype=torch.float64).view(-1, 3) for own in found], True, -math.inf)
        return table[..., :2], F.logsigmoid(table[..., 2])

    def _ranking(self, video: VideoScores) -> Tensor | None:
        """What to select from, unless it is a matter of separate occurrences."""
        if not video.evidence:
            return video.log_scores
        if self.separate:
            return None
        return (
            torch.from_numpy(np.stack([each.ranking for each in video.evidence])).to(video.spans.device).log_softmax(1)
        )

    def _decode(self, videos: list[VideoScores], top: int, min_score: float) -> list[GroundingDataSample]:
        """Decode together videos that share their spans."""
        for video in videos:
            if video.log_scores.isnan().any():
                vid = video.sample.vid
                raise InputError(f"The scores of video {vid} are not numbers. Use a checkpoint that has not diverged.")
        rankings = [each for v in videos for each in (self._ranking(v), v.phrase_log_scores) if each is not None]
        are_separate = self.separate and bool(videos[0].evidence)  # then only phrases are selected
        selected, results = self._selected(videos[0].spans, rankings, min(top, self.top) if are_separate else top), []
        for video in videos:
            result = GroundingDataSample(sample=video.sample, all_scores=video)
            moments = self._occurrences(video, top, min_score) if are_separate else next(selected)
            result.pred_instances = _instances(video.sample, *moments, min_score)
            if video.phrase_log_scores is not None:
                result.phrases, result.pred_phrases = video.phrases, _instances(video.sample, *next(selected))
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
    of them.

    Args:
        sharpness: The distribution is the scores to this power.
        power: The overlap is the IoU to this power; above 1, near hits count for more.
    """

    def __init__(
        self,
        iou_threshold: float = 0.5,
        top: int = 10,
        sharpness: float = 1.0,
        power: float = 2.0,
        separate: bool = True,
    ) -> None:
        super().__init__(iou_threshold, top, separate)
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
        return super().select(spans, expected - expected.amax(1, keepdim=True) + likeliest[:, :1], top)
