"""From scored candidates to a short list of moments."""

import torch
from torch import Tensor

from ..ops.moments import iou, nms
from ..registry import MODELS
from ..structures.maps import VideoScores
from ..structures.query import Prediction

_SCORES_AT_ONCE = 1 << 21
_LIKELIEST = 512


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
        """The chosen spans (Q, top, 2) and the logarithms of their scores (Q, top)."""
        index, kept = nms(spans, log_scores, self.iou_threshold, top)
        return spans[index], kept

    def _windows(self, video: VideoScores, log_scores: Tensor, top: int) -> list[list[list[float]]]:
        seconds, result = video.sample.to_seconds, []
        for chunk in log_scores.split(max(1, _SCORES_AT_ONCE // len(video.spans))):
            spans, kept = self.select(video.spans, chunk, top)
            for row in torch.cat([spans.double(), kept[..., None].double()], 2).cpu():
                row = row[row[:, 2] > -torch.inf]
                row[:, 2].exp_()
                result.append([[seconds(a), seconds(b), float(f"{score:.6g}")] for a, b, score in row.tolist()])
        return result

    def __call__(self, video: VideoScores, top: int | None = None) -> list[Prediction]:
        """One prediction for each of the video's queries."""
        top = top or self.top
        predictions: list[Prediction] = [
            {"qid": query.qid, "vid": query.vid, "query": query.text, "pred_relevant_windows": windows}
            for query, windows in zip(video.sample.queries, self._windows(video, video.log_scores, top), strict=True)
        ]
        if video.phrase_log_scores is not None:
            found = iter(self._windows(video, video.phrase_log_scores, top))
            for prediction, phrases in zip(predictions, video.phrases, strict=True):
                prediction["phrases"] = [
                    {"phrase": text, "weight": round(weight, 6), "pred_relevant_windows": next(found)}
                    for text, weight in phrases
                ]
        return predictions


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
        expected = torch.full_like(log_scores, -torch.inf)
        for row, shares in enumerate((self.sharpness * likeliest).softmax(1)):
            overlap = iou(spans[choices[row], None].float(), spans[index[row]].float()) ** self.power
            value = (overlap * shares).sum(1).clamp(min=1e-30).log()
            expected[row, choices[row]] = value - value.max() + likeliest[row, 0]
        return super().select(spans, expected, top)
