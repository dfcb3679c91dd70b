"""MMN's contrastive loss, which TRM keeps."""

import torch
from torch import Tensor

from ...errors import InputError
from ...ops.moments import iou
from ...registry import MODELS
from ...structures.maps import Scores, Targets
from .base import Loss, masked_mean


@MODELS.register_module()
class ContrastiveLoss(Loss):
    """Each sentence and its best cell should pick each other out of the batch.

    Args:
        margin: Taken off the positive's cosine.
        negative_iou: Moments that overlap this much or more are not each other's negatives.
        area_iou: A sentence is left out if none of its cells reaches this IoU.
    """

    def __init__(
        self,
        margin: float = 0.4,
        temperature: float = 0.1,
        negative_iou: float = 0.5,
        area_iou: float = 0.1,
        weight: float = 1.0,
    ) -> None:
        super().__init__(weight)
        self.margin, self.temperature, self.negative_iou, self.area_iou = margin, temperature, negative_iou, area_iou

    def _term(self, positive: Tensor, others: Tensor, negative: Tensor, kept: Tensor) -> Tensor:
        logits = torch.cat([positive[:, None] - self.margin, others.masked_fill(~negative, -torch.inf)], 1)
        return masked_mean(-(logits / self.temperature).log_softmax(1)[:, 0], kept)

    def forward(self, scores: Scores, targets: Targets) -> dict[str, Tensor]:
        if scores.contrast is None:
            raise InputError("config: ContrastiveLoss needs model.head.contrastive=True. Set it or drop the loss.")
        video, spans = scores.video, scores.candidates.spans
        queries = torch.arange(len(video), device=video.device)
        best_iou, best = targets.best(scores.valid)
        kept = best_iou >= self.area_iou
        cosines = torch.einsum("qj,bmj->qbm", scores.contrast.texts[:, 0], scores.contrast.cells).float()
        positive = cosines[queries, video, best]

        source = targets.source[video]
        overlap = iou(targets.seconds[:, None, :, None], targets.seconds[None, :, None]).amax((2, 3))
        rivals = ((source[:, None] != source) | (overlap < self.negative_iou)) & (queries[:, None] != queries)
        to_sentence = self._term(positive, cosines[:, video, best].T, rivals, kept)

        negative = scores.candidates.valid & (source[:, None] != targets.source)[..., None]
        copies = (spans[best, None] == spans).all(2)
        negative[queries, video] = scores.valid & ~(copies & (copies.sum(1, keepdim=True) > 1))
        # As in the authors' code, the cells near the moment stay in, with a cosine of 0.
        near = torch.zeros_like(negative)
        near[queries, video] = targets.ious >= self.negative_iou
        to_moment = self._term(positive, cosines.masked_fill(near, 0).flatten(1), negative.flatten(1), kept)
        return {"moment_to_sentence": to_sentence, "sentence_to_moment": to_moment}
