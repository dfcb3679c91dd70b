from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...errors import InputError
from ...registry import HOOKS
from ..runner_state import unwrapped_model


@HOOKS.register_module()
class LossWeightHook(Hook):
    """Multiply the weight of one of the model's losses by `factor` after `epochs` epochs."""

    def __init__(self, loss: str, epochs: int, factor: float) -> None:
        self.loss, self.epochs, self.factor = loss, epochs, factor

    def before_train(self, runner: Runner) -> None:
        losses = unwrapped_model(runner).losses
        if self.loss not in losses:
            raise InputError(
                f"config: LossWeightHook finds no model.losses.{self.loss}. Remove the hook or add the loss."
            )
        self._weight = losses[self.loss].weight

    def before_train_epoch(self, runner: Runner) -> None:
        factor = self.factor if runner.epoch >= self.epochs else 1
        unwrapped_model(runner).losses[self.loss].weight = self._weight * factor
