"""MMEngine's Runner, for a model that is fitted to its data or to its checkpoint before it is built."""

import contextlib
import copy
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any

from mmengine.dist import barrier
from mmengine.runner import Runner
from torch import nn

from ..compat import checkpoints
from ..compat.cpu import avoid_mps, init_gloo_without_cuda
from ..datasets.grounding import GroundingDataset, grounding_datasets
from ..datasets.wrappers import as_config, leaf_datasets
from ..errors import InputError
from ..features.checks import check_streams
from ..features.streams import streams_of
from ..files import writing_in
from ..registry import DATASETS, RUNNERS
from . import fitting, run_summary
from .checkpoint import ModelCheckpoint, build_model, model_config
from .hooks.grounding import GroundingHook
from .hooks.progress import ProgressHook, quiet_console
from .work_folder import WorkFolder, config_files, import_folders

_TIMESTAMPS: set[str] = set()


def _reraise(record: logging.LogRecord) -> None:
    raise


def _with_clear_errors(build: Callable, section: str) -> Callable:
    """Name the section of the config in which MMEngine or torch refuses a key or a type."""

    def checked(runner: Runner, *args: Any, **options: Any) -> Any:
        try:
            return build(runner, *args, **options)
        except (TypeError, KeyError, AssertionError) as error:
            reason = str(error.args[0] if error.args else type(error).__name__).split(". ")[0]
            raise InputError(f"{runner.cfg.filename}: cannot build its {section} ({reason}). Correct it.") from error

    return checked


@RUNNERS.register_module()
class GroundingRunner(Runner):
    """Fills in a config, trains or tests, and saves the config that it trained with.

    It takes `data_preprocessor` from the features if that has no width or `fit_features` is set, and
    adds scales if `fit_scales` is set. A config without training takes them from its checkpoint.
    """

    _load_from: str | None
    _resume: bool
    _timestamp: str

    build_train_loop = _with_clear_errors(Runner.build_train_loop, "train_cfg and train_dataloader")
    build_val_loop = _with_clear_errors(Runner.build_val_loop, "val_cfg and val_dataloader")
    build_test_loop = _with_clear_errors(Runner.build_test_loop, "test_cfg and test_dataloader")
    build_optim_wrapper = _with_clear_errors(Runner.build_optim_wrapper, "optim_wrapper")
    build_param_scheduler = _with_clear_errors(Runner.build_param_scheduler, "param_scheduler")
    build_log_processor = _with_clear_errors(Runner.build_log_processor, "log_processor")
    build_visualizer = _with_clear_errors(Runner.build_visualizer, "visualizer")

    def setup_env(self, env_cfg: dict) -> None:
        avoid_mps()
        init_gloo_without_cuda(self.cfg)
        super().setup_env(env_cfg)
        # Runs are named by the second, and two of one name would share their log and best score.
        while self._timestamp in _TIMESTAMPS:
            self._timestamp += "+"
        _TIMESTAMPS.add(self._timestamp)

    def build_logger(self, *args: Any, **options: Any) -> Any:
        logger = super().build_logger(*args, **options)
        for handler in logger.handlers:
            if isinstance(handler, logging.FileHandler):  # on a full disk it would print a traceback for every line
                handler.handleError = _reraise  # type: ignore[method-assign]
                if handler.stream:  # a file's name may not be UTF-8
                    handler.stream.reconfigure(errors="backslashreplace")
        if self._progress_hook(self.cfg.get("default_hooks")):  # now, since datasets are read before any hook runs
            quiet_console(logger)
        return logger

    @staticmethod
    def _progress_hook(hooks: dict | None) -> Any:
        return (hooks or {}).get("progress", ProgressHook())

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        super().register_default_hooks({name: hook for name, hook in (hooks or {}).items() if name != "progress"})
        if progress := self._progress_hook(hooks):
            self.register_hook(progress)

    def _build_datasets(self, part: str) -> list[GroundingDataset]:
        """Read a loader's annotations and extract its features ahead of the loader, which then takes that dataset."""
        loader = getattr(self, f"_{part}_dataloader")
        dataset = _with_clear_errors(lambda _: DATASETS.build(loader["dataset"]), f"{part}_dataloader")(self)
        loader["dataset"] = as_config(dataset)
        datasets = grounding_datasets(dataset)
        for each in datasets:
            each.full_init()
        return datasets

    def _set_row_seconds(self) -> None:
        """Let datasets tell durations from features that record nothing."""
        spec = self.cfg.data_preprocessor
        for loader in (self._train_dataloader, self._val_dataloader, self._test_dataloader):
            if isinstance(loader, dict) and spec.get("clip_seconds"):
                for dataset in leaf_datasets(loader["dataset"]):
                    if dataset.get("type") == "GroundingDataset":
                        dataset["row_seconds"] = spec.clip_seconds / spec.get("clip_pool", 1)

    def _fit_config(self, checkpoint: ModelCheckpoint | None) -> None:
        """Settle all that the run will use: first from the checkpoint under test, then from the data."""
        cfg, training = self.cfg, bool(self._train_dataloader)
        if checkpoint and not training:
            fitting.fit_to_checkpoint(cfg, checkpoint.config)
        self._set_row_seconds()
        fit_features = cfg.pop("fit_features", False) or cfg.data_preprocessor.get("width") is None
        fit_scales = training and cfg.get("fit_scales")
        datasets = self._build_datasets("train" if training else "test") if fit_features or fit_scales else []
        if datasets and fit_features:
            vid, duration = next(iter(datasets[0].video_durations.items()))
            rows = datasets[0].features[vid]
            if checkpoint:  # now, or a model built for the wrong streams would complain of something else
                check_streams(checkpoint.path, streams_of(rows), checkpoint.spec.streams)
            fitting.fit_features(cfg, rows, duration)
        if training or checkpoint is None:
            fitting.fit_text_model(cfg)
        if datasets and fit_scales:
            fitting.fit_scales(cfg, datasets)
            self._train_dataloader["batch_size"] = cfg.train_dataloader.batch_size

    def build_model(self, model: Any) -> nn.Module:
        if isinstance(model, nn.Module) or "data_preprocessor" not in self.cfg:
            return super().build_model(model)
        if self._resume and not self._load_from and (last := WorkFolder(self.work_dir).last_checkpoint):
            self._load_from = str(last)
        checkpoint = ModelCheckpoint.load(self._load_from) if self._load_from else None
        if checkpoint:  # a pattern may match other files once the run has saved its own
            self._load_from = self.cfg.load_from = os.fspath(checkpoint.path)
        self._fit_config(checkpoint)
        config = model_config(self.cfg)
        return checkpoint.build(config) if checkpoint else build_model(config)

    def load_checkpoint(self, *args: Any, **options: Any) -> Any:
        with checkpoints.safe_runner_io():
            return super().load_checkpoint(*args, **options)

    def resume(self, filename: str, *args: Any, **options: Any) -> None:
        if self.param_schedulers is None and len(args) < 2:  # MMEngine would warn that it has none to resume
            options.setdefault("resume_param_scheduler", False)
        super().resume(filename, *args, **options)

    def dump_config(self) -> None:
        """Not yet: only a run that is about to train may touch the config in its work folder."""

    def _save_config(self) -> None:
        cfg = copy.deepcopy(self.cfg)
        if self._resume:
            cfg.resume, cfg.load_from = False, None
        if folders := import_folders(cfg):
            cfg.import_folders = folders
        name = os.path.basename(cfg.filename or f"{self.timestamp}.py")
        folder = WorkFolder(self.work_dir)
        path = folder.save_config(cfg.dump(), name, config_files(cfg), self.timestamp)
        self.logger.info(f"The filled-in config is {path}")
        if (backup := folder.backup_dir(self.timestamp)).exists():
            self.logger.info(note := f"An earlier run's files are now in {backup}")
            self.call_hook("on_note", note=note)

    def call_hook(self, fn_name: str, **options: Any) -> None:
        super().call_hook(fn_name, **options)
        if fn_name == "before_train" and self.rank == 0:
            self._save_config()
        if fn_name == "after_run":
            # A process that exits straight after a collective can abort: gloo's thread still needs the
            # interpreter to free its tensors. torchrun would then kill the one that writes the checkpoint.
            barrier()

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with writing_in(self.work_dir):
                yield
        finally:  # MMEngine tells no hook of a failure
            for hook in self.hooks:
                if isinstance(hook, GroundingHook | ProgressHook):
                    hook.close()

    def train(self) -> nn.Module:
        with self._running():
            return super().train()

    def test(self) -> dict:
        with self._running():
            return super().test()

    def _log_env(self, env_cfg: dict) -> None:
        """The config is saved beside the log, and MMEngine's survey of compilers takes seconds."""
        self.logger.info(run_summary.versions())

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks)
