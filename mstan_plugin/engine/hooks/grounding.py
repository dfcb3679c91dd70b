"""Hooks that check a run, make it repeatable, and follow the papers' schedules."""

import contextlib
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ...compat import checkpoints, memory
from ...datasets.grounding import GroundingDataset
from ...datasets.wrappers import leaves
from ...errors import InputError, some
from ...models.spectra import Spectra
from ...registry import HOOKS
from .. import fitting, resume
from ..checkpoint import ModelCheckpoint, model_config
from ..work_folder import WorkFolder


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def datasets_in(*loops: Any) -> list[GroundingDataset]:
    found = [leaf for loop in loops if loop for leaf in leaves(loop.dataloader.dataset)]
    return [dataset for dataset in found if isinstance(dataset, GroundingDataset)]


def _is_training(runner: Runner) -> bool:
    return not isinstance(runner._train_loop, dict | None)  # a loop is built just before it runs


@HOOKS.register_module()
class GroundingHook(Hook):
    """What every run needs, under our Runner or MMEngine's own.

    It locks the work folder, checks the data before the first step, writes and verifies what
    checkpoints record, and keeps spectra during validation.
    """

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self._run, self._scoring = contextlib.ExitStack(), contextlib.ExitStack()
        self._data: str | None = None
        self._schedule_ends: list[tuple[Any, int]] = []

    def close(self) -> None:
        self._scoring.close()
        self._run.close()

    def before_run(self, runner: Runner) -> None:
        runner.load_checkpoint = checkpoints.in_runner()(runner.load_checkpoint)
        if _is_training(runner):
            self._run.callback(memory.give_back)
            self._run.enter_context(memory.reused())
            if runner.rank == 0:
                self._run.enter_context(WorkFolder(runner.work_dir).locked())
            self._check(runner, runner.train_loop, runner.val_loop)
            self._data = resume.data_digest(datasets_in(runner.train_loop, runner.val_loop))

    def after_run(self, runner: Runner) -> None:
        self.close()

    def _check(self, runner: Runner, *loops: Any) -> None:
        for dataset in datasets_in(*loops):
            dataset.check(bare_model(runner).data_preprocessor.expected)

    def before_train(self, runner: Runner) -> None:
        for scheduler, end in self._schedule_ends:
            resume.move_end(scheduler, end)
        queries = [query for dataset in datasets_in(runner.train_loop) for query in dataset.queries]
        if queries and fitting.missing_scales(runner.cfg, queries):
            raise InputError(
                "config: fit_scales has scales to add, which MMEngine's own Runner cannot do. "
                "Use mstan_plugin.train, or RUNNERS.build(cfg) in place of Runner.from_cfg(cfg)."
            )
        self._prepare(runner, runner.train_loop, runner.val_loop)

    def _prepare(self, runner: Runner, *loops: Any) -> None:
        bare_model(runner).prepare([query for dataset in datasets_in(*loops) for query in dataset.queries])

    def before_test(self, runner: Runner) -> None:
        if not (runner._load_from or runner.iter or bare_model(runner).zero_shot):
            raise InputError(
                f"{runner.cfg.filename}: without a checkpoint it would answer at random. Give one, or use "
                "mstrm-small_custom on features of an image-text model, which `text_model` can name."
            )
        self._check(runner, runner.test_loop)
        self._prepare(runner, runner.test_loop)

    def before_train_epoch(self, runner: Runner) -> None:
        # An epoch's randomness depends on its number alone, so a resumed run ends as an unbroken one.
        seed = int(np.random.SeedSequence([runner.seed, runner.epoch, runner.rank]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        # Here and not in the model, where it would make the host wait for a GPU in the middle of a step.
        if names := [name for name, term in outputs.items() if name != "loss" and not math.isfinite(term.item())]:
            qids = [str(query.qid) for sample in data_batch["data_samples"] for query in sample.queries]
            raise InputError(
                f"{some(names)} is not finite on the batch of queries {some(qids, 64)}. "
                "Lower optim_wrapper.optimizer.lr, or look at these queries with mstan check."
            )

    def before_val_epoch(self, runner: Runner) -> None:
        self._scoring.enter_context(Spectra().scope())

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._scoring.close()

    before_test_epoch, after_test_epoch = before_val_epoch, after_val_epoch

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint.update(ModelCheckpoint.record(model_config(runner.cfg), bare_model(runner)))
        checkpoint["meta"]["data"] = self._data

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        path = runner._load_from or f"The last checkpoint of {runner.work_dir}"
        fine_tuning = _is_training(runner) and not runner._resume
        stored = ModelCheckpoint(checkpoint, path)
        stored.verify(model_config(runner.cfg), bare_model(runner), fine_tuning)
        if not fine_tuning:
            bare_model(runner).trust = stored.trust
        if self._data and runner._resume:
            schedulers = runner.param_schedulers if isinstance(runner.param_schedulers, list) else []
            resume.check_resume(checkpoint, path, runner.cfg.pretty_text, self._data, schedulers)
            # MMEngine would compare this by its pickled bytes, and warn of data that was just found to be the same.
            checkpoint["meta"]["dataset_meta"] = getattr(runner.train_dataloader.dataset, "metainfo", None)
            self._schedule_ends = [(scheduler, scheduler.end) for scheduler in schedulers]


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
        if batch_idx == 0 and runner.rank == 0 and outputs:
            from ...visualization.visualizer import picture

            runner.visualizer.add_image("score_maps", picture(outputs[0], 0), runner.epoch)
