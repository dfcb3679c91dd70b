"""Training and testing through MMEngine's Runner."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import barrier
from mmengine.dist import is_main_process as is_main_process
from mmengine.runner import Runner, find_latest_checkpoint
from torch import nn

from ..compat import checkpoints
from ..compat.cpu import avoid_mps, bfloat16, join_without_cuda
from ..engine import record
from ..errors import InputError
from ..files import PathLike

# How MMEngine and torch refuse a key or a type in the parts of a config that they build.
_CONFIG_FAULT = re.compile(r"unexpected keyword argument|is not in the \S+ registry")
_TIMESTAMPS: set[str] = set()


class _Runner(Runner):
    _load_from: str | None
    _timestamp: str

    def setup_env(self, env_cfg: dict) -> None:
        super().setup_env(env_cfg)
        # Runs are named by the second, and two of one name would share their log and best score.
        while self._timestamp in _TIMESTAMPS:
            self._timestamp += "+"
        _TIMESTAMPS.add(self._timestamp)

    def call_hook(self, fn_name: str, **options: Any) -> None:
        super().call_hook(fn_name, **options)
        if fn_name == "after_run":
            # A process that exits straight after a collective can abort: gloo's thread still needs the
            # interpreter to free its tensors. torchrun would then kill the one that writes the checkpoint.
            barrier()

    def build_model(self, model: Any) -> nn.Module:
        if self._resume and not self._load_from and (last := find_latest_checkpoint(self.work_dir)):
            self._load_from = os.path.join(self.work_dir, os.path.basename(last))  # the folder may have moved
        path = self._load_from
        stored = record.read(checkpoints.load(path), path) if path else None
        return record.build(record.model_config(self.cfg), stored)

    def load_checkpoint(self, *args: Any, **options: Any) -> Any:
        with contextlib.redirect_stdout(None):  # MMEngine prints a line whatever the log level
            return super().load_checkpoint(*args, **options)

    def dump_config(self) -> None:
        if self._train_loop is not None:  # a test must not overwrite the config that trained the model
            super().dump_config()

    def _log_env(self, env_cfg: dict) -> None:
        """The config is saved beside the log, and MMEngine's survey of compilers takes seconds."""

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks)


@contextlib.contextmanager
def _config_errors(cfg: Config) -> Iterator[None]:
    try:
        yield
    except (TypeError, KeyError) as error:
        if _CONFIG_FAULT.search(str(error)):
            raise InputError(f"{cfg.filename}: {str(error.args[0]).split('. ')[0]}. Correct the config.") from None
        raise


def _runner(cfg: Config) -> Runner:
    cfg.setdefault("work_dir", os.path.join("work_dirs", Path(cfg.filename or "run").stem))
    avoid_mps()
    join_without_cuda(cfg)
    return _Runner.from_cfg(cfg)


def flush_subnormals() -> None:
    """Shut gates leave subnormal gradients, on which a CPU is many times slower.

    This changes the whole process, and only threads that start later, so a program calls it first.
    """
    torch.set_flush_denormal(True)


def train(cfg: Config, amp: bool = False) -> Path:
    """Train, and return the best checkpoint, or the last if there is no validation."""
    if amp:
        cfg.optim_wrapper.type = "Bf16OptimWrapper"
    with _config_errors(cfg):
        runner = _runner(cfg)
        runner.train()
    hub = runner.message_hub
    return Path(runner.work_dir, hub.get_info("best_ckpt") or f"epoch_{runner.epoch}.pth")


def test(cfg: Config, checkpoint: PathLike, amp: bool = False) -> dict[str, float]:
    """Score a checkpoint on the config's test set."""
    cfg = cfg.copy()
    cfg.load_from, cfg.resume, cfg.custom_hooks = str(checkpoint), False, None
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"):
        cfg[key] = None
    with _config_errors(cfg):
        runner = _runner(cfg)
        runner.model.forward = bfloat16(amp)(runner.model.forward) if amp else runner.model.forward
        return runner.test()
