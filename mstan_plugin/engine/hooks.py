"""Hooks that check a run, make it repeatable, and follow the papers' schedules."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ..errors import InputError
from ..models import tiling
from ..registry import HOOKS
from . import record


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def _leaves(dataset: Any) -> Iterator[Any]:
    """The datasets inside MMEngine's wrappers."""
    if hasattr(dataset, "check"):
        yield dataset
    for inner in getattr(dataset, "datasets", [dataset.dataset] if hasattr(dataset, "dataset") else []):
        yield from _leaves(inner)


@HOOKS.register_module()
class GroundingHook(Hook):
    """Checks the data before the first step, and writes and verifies what checkpoints record."""

    priority = "VERY_HIGH"

    def _check(self, runner: Runner, *loops: Any) -> None:
        spec = bare_model(runner).data_preprocessor
        for loop in filter(None, loops):
            for dataset in _leaves(loop.dataloader.dataset):
                dataset.check(spec.width, spec.row_seconds, spec.extractor)

    def before_train(self, runner: Runner) -> None:
        self._check(runner, runner.train_loop, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        self._check(runner, runner.test_loop)

    def before_train_epoch(self, runner: Runner) -> None:
        # An epoch's randomness depends on its number alone, so a resumed run ends as an unbroken one.
        seed = int(np.random.SeedSequence([runner.seed, runner.epoch, runner.rank]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint[record.KEY] = record.make(record.model_config(runner.cfg), bare_model(runner))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        fine_tuning = not isinstance(runner._train_loop, dict | None) and not runner._resume
        path = runner._load_from or f"the last checkpoint of {runner.work_dir}"
        record.verify(record.model_config(runner.cfg), bare_model(runner), checkpoint, path, not fine_tuning)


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
            module = bare_model(runner).get_submodule(self.module)
        except AttributeError:
            raise InputError(f"config: FreezeHook finds no {self.module} in the model. Name another module.") from None
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]

    def before_train_epoch(self, runner: Runner) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(runner.epoch >= self.epochs)


@HOOKS.register_module()
class LossWeightHook(Hook):
    """Multiply the weight of one of the model's losses by `factor` after `epochs` epochs."""

    def __init__(self, loss: str, epochs: int, factor: float) -> None:
        self.loss, self.epochs, self.factor = loss, epochs, factor

    def before_train(self, runner: Runner) -> None:
        losses = bare_model(runner).losses
        if self.loss not in losses:
            raise InputError(
                f"config: LossWeightHook finds no model.losses.{self.loss}. Remove the hook or add the loss."
            )
        self._weight = losses[self.loss].weight

    def before_train_epoch(self, runner: Runner) -> None:
        bare_model(runner).losses[self.loss].weight = self._weight * (self.factor if runner.epoch >= self.epochs else 1)


@HOOKS.register_module()
class ScoreMapHook(Hook):
    """Draw a validation query's score maps for the visualiser's backends, such as TensorBoard."""

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        if batch_idx or runner.rank:
            return
        from ..visualization.figure import draw, to_image

        model = bare_model(runner)
        features, samples = model.place(data_batch["inputs"][:1], data_batch["data_samples"][:1])
        video = tiling.score(model, tiling.encode(model, features, samples), samples)[0]
        runner.visualizer.add_image("score_maps", to_image(draw(video, 0, model.decoder(video)[0])), runner.epoch)
