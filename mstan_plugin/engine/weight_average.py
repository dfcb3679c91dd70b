"""An average of the weights, for MMEngine's `EMAHook`."""

import torch
from mmengine.model import BaseAveragedModel
from torch import Tensor, nn

from ..registry import MODELS


@MODELS.register_module()
class TrainableAverage(BaseAveragedModel):
    """A moving average that starts quickly, and neither copies nor averages frozen weights.

    Args:
        momentum: The newest weights' share, once the first steps are past.
    """

    def __init__(self, model: nn.Module, momentum: float = 0.01) -> None:
        super().__init__(model)
        self.momentum = momentum
        for (name, source), average in zip(model.named_parameters(), self.module.parameters(), strict=True):
            if not source.requires_grad:
                average.data = source.data
                del self.avg_parameters[name]

    @torch.no_grad()
    def avg_func(self, averaged_param: Tensor, source_param: Tensor, steps: int) -> None:
        averaged_param.lerp_(source_param, max(self.momentum, 5 / (int(steps) + 6)))
