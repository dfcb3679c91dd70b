import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...errors import InputError
from ...registry import HOOKS
from ..runner_state import unwrapped_model


@HOOKS.register_module()
class FreezeHook(Hook):
    """Freeze a part for the first epochs.

    The part is built trainable, or it would never reach the optimiser. With several processes,
    set `find_unused_parameters = True`.
    """

    def __init__(self, epochs: int, module: str = "text_backbone.encoder") -> None:
        self.epochs, self.module = epochs, module
        self._parameters: list[torch.nn.Parameter] = []

    def before_train(self, runner: Runner) -> None:
        try:
            module = unwrapped_model(runner).get_submodule(self.module)
        except AttributeError:
            raise InputError(f"config: FreezeHook finds no {self.module} in the model. Name another module.") from None
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]

    def before_train_epoch(self, runner: Runner) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(runner.epoch >= self.epochs)
