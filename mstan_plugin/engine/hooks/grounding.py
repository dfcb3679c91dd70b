import contextlib
import math
import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...compat import checkpoints
from ...errors import InputError, some
from ...models.spectra import Spectra
from ...registry import HOOKS
from .. import fitting, resume
from ..checkpoint import ModelCheckpoint, model_config
from ..runner_state import loop_datasets, loop_queries, set_trust, unwrapped_model
from ..work_folder import WorkFolder


def _is_training(runner: Runner) -> bool:
    return not isinstance(runner._train_loop, dict | None)  # a loop is built just before it runs


def _has_weights(runner: Runner) -> bool:
    return bool(runner._has_loaded or runner.iter)


@HOOKS.register_module()
class GroundingHook(Hook):
    """What every run needs, under our Runner or MMEngine's own.

    It locks the work folder, checks the data before the first step, writes and verifies what
    checkpoints record, and keeps spectra during validation.
    """

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self._run, self._evaluation = contextlib.ExitStack(), contextlib.ExitStack()
        self._data_digest: str | None = None
        self._schedule_ends: list[tuple[Any, int]] = []

    def close(self) -> None:
        self._evaluation.close()
        self._run.close()

    def before_run(self, runner: Runner) -> None:
        runner.load_checkpoint = checkpoints.safe_runner_io()(runner.load_checkpoint)
        if _is_training(runner):
            if runner.rank == 0:
                self._run.enter_context(WorkFolder(runner.work_dir).locked())
            self._check(runner, runner.train_loop, runner.val_loop)
            self._data_digest = resume.data_digest(loop_datasets(runner.train_loop, runner.val_loop))

    def after_run(self, runner: Runner) -> None:
        self.close()

    def _check(self, runner: Runner, *loops: Any) -> None:
        for dataset in loop_datasets(*loops):
            dataset.check(unwrapped_model(runner).data_preprocessor.expected)

    def before_train(self, runner: Runner) -> None:
        for scheduler, end in self._schedule_ends:
            resume.extend_schedule(scheduler, end)
        if loop_queries(runner.train_loop) and fitting.missing_scales(runner.cfg, loop_datasets(runner.train_loop)):
            raise InputError(
                "config: fit_scales has scales to add, which MMEngine's own Runner cannot do. "
                "Use mstan_plugin.train, or RUNNERS.build(cfg) in place of Runner.from_cfg(cfg)."
            )
        unwrapped_model(runner).prepare(loop_queries(runner.train_loop, runner.val_loop))

    def _distrust_random_weights(self, runner: Runner) -> None:
        """Without a checkpoint, only the pretrained text model answers. The Runner may still train afterwards."""
        if not _has_weights(runner):
            set_trust(runner, 0.0)
            self._run.callback(set_trust, runner, 1.0)

    def before_val(self, runner: Runner) -> None:
        if not _is_training(runner):
            self._distrust_random_weights(runner)

    def before_test(self, runner: Runner) -> None:
        if not (_has_weights(runner) or unwrapped_model(runner).zero_shot):
            raise InputError(
                f"{runner.cfg.filename}: without a checkpoint it would answer at random. Give one, or use "
                "mstrm-small_custom on features of an image-text model, which `text_model` can name."
            )
        self._distrust_random_weights(runner)
        self._check(runner, runner.test_loop)
        unwrapped_model(runner).prepare(loop_queries(runner.test_loop))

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
        self._evaluation.enter_context(Spectra().scope())

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._evaluation.close()

    before_test_epoch, after_test_epoch = before_val_epoch, after_val_epoch

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint.update(ModelCheckpoint.record(model_config(runner.cfg), unwrapped_model(runner)))
        checkpoint["meta"]["data"] = self._data_digest

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        path = runner._load_from or f"The last checkpoint of {runner.work_dir}"
        fine_tuning = _is_training(runner) and not runner._resume
        stored, model = ModelCheckpoint(checkpoint, path), unwrapped_model(runner)
        if fine_tuning:  # the stored trust was chosen for other labels
            stored.weights.pop("trust", None)
            if model.zero_shot:
                stored.weights["trust"] = torch.ones(())
        stored.verify(model_config(runner.cfg), model, fine_tuning)
        if self._data_digest and runner._resume:
            schedulers = runner.param_schedulers if isinstance(runner.param_schedulers, list) else []
            resume.check_resume(checkpoint, path, runner.cfg.pretty_text, self._data_digest, schedulers)
            # MMEngine would compare this by its pickled bytes, and warn of data that was just found to be the same.
            checkpoint["meta"]["dataset_meta"] = getattr(runner.train_dataloader.dataset, "metainfo", None)
            self._schedule_ends = [(scheduler, scheduler.end) for scheduler in schedulers]
