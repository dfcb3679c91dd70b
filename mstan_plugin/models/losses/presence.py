"""The loss that teaches a score to say whether a moment is there."""

import torch.nn.functional as F
from torch import Tensor

from ...errors import InputError
from ...registry import MODELS
from ...structures.maps import Scores, Targets
from .base import Loss, masked_mean


@MODELS.register_module()
class PresenceLoss(Loss):
    """Each sentence should match its own moment and not those of the batch's other videos, at even odds.

    Args:
        min_iou: A query is left out if none of its cells reaches this IoU.
    """

    def __init__(self, min_iou: float = 0.1, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.min_iou = min_iou

    def forward(self, scores: Scores, targets: Targets) -> dict[str, Tensor]:
        if (presence := scores.presence) is None:
            raise InputError("config: PresenceLoss needs model.similarity. Add it or drop the loss.")
        best_iou, best = targets.best(scores.valid)
        logits = presence.of_pairs(scores.video, scores.candidates.spans[best])
        kept, source = best_iou >= self.min_iou, targets.source[scores.video]
        own = masked_mean(F.softplus(-logits.diagonal()), kept)
        return {"presence": own + masked_mean(F.softplus(logits), source[:, None] != source)}
