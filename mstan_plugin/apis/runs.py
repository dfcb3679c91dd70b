"""Training and testing."""

import contextlib
import copy
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from ..compat.cpu import bfloat16
from ..config import load_config
from ..datasets.wrappers import annotation_splits, dataset_configs
from ..engine.checkpoint import ModelCheckpoint
from ..engine.runner import GroundingRunner
from ..engine.runner_state import unwrapped_model
from ..engine.work_folder import WorkFolder
from ..errors import InputError
from ..evaluation.metric import predictions_file
from ..files import PathLike, check_output, writing_in
from . import configs
from .data import Data

Files = PathLike | Sequence[PathLike]


@contextlib.contextmanager
def subnormals_flushed() -> Iterator[None]:
    """Shut gates leave subnormal gradients, on which a CPU is many times slower.

    This reaches only the present thread and those that start later, so it comes before any tensor work.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _config(config: PathLike | Config, options: dict | None, work_dir: PathLike | None, launcher: str) -> Config:
    if isinstance(config, Config):
        cfg = copy.deepcopy(config)
        cfg.merge_from_dict(options or {})
    else:
        cfg = load_config(config, options)
    cfg.launcher = launcher
    cfg.work_dir = os.fspath(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(cfg.filename or "run").stem))
    return cfg


def _check_outputs(part: str, checkpoint: ModelCheckpoint | None, cfg: Config, *earlier: Config) -> None:
    """Refuse predictions that would replace an input of the config, or of what it was before the overrides."""
    evaluator = cfg.get(f"{part}_evaluator")
    if not isinstance(evaluator, dict) or not evaluator.get("out"):
        return
    splits = {split for dataset in dataset_configs(cfg, part) for split in annotation_splits(dataset.get("ann_file"))}
    for split in splits:
        inputs = (file for each in (cfg, *earlier) for file in configs.input_files(each, checkpoint))
        check_output(predictions_file(evaluator["out"], split), inputs)


def _runner(cfg: Config) -> GroundingRunner:
    with writing_in(cfg.work_dir):
        return GroundingRunner.from_cfg(cfg)


def train(
    config: PathLike | Config,
    train_ann: Files | None = None,
    val_ann: PathLike | None = None,
    *,
    work_dir: PathLike | None = None,
    resume: bool | PathLike = False,
    seed: int | None = None,
    text_model: str | None = None,
    amp: bool = False,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
    **data: Any,
) -> Path:
    """Train a model, and return its best checkpoint, or its last if there is no validation.

    Args:
        config: A config, its file, or a shipped one's name.
        train_ann, val_ann: Annotations, in place of the config's. Without the second, a tenth of
            the first one's videos are held out.
        resume: Go on from the last checkpoint in `work_dir` if there is one, or from this checkpoint.
        text_model: The image-text model that made features which do not record it.
        amp: Compute in bf16.
        cfg_options: Overrides, such as `{"train_cfg.max_epochs": 3}`.
        data: The fields of `Data`, such as `videos` or `features`.
    """
    with subnormals_flushed():
        cfg = _config(config, cfg_options, work_dir, launcher)
        folder = WorkFolder(cfg.work_dir)
        if launcher == "none":
            with folder.locked():  # the run takes the lock itself, but only after extraction
                pass
        if train_ann:
            configs.set_annotations(cfg, "train", train_ann)
        if val_ann:
            configs.set_annotations(cfg, "val", val_ann)
        elif train_ann:
            configs.hold_out_validation(cfg)
        last = folder.last_checkpoint if resume is True else resume
        if last:
            cfg.resume, cfg.load_from = True, os.fspath(last)
        if seed is not None:
            if not 0 <= seed < 1 << 32:
                raise InputError(f"The `seed` is {seed}. Give a number from 0 to 4294967295.")
            cfg.merge_from_dict({"randomness.seed": seed})
        if amp:
            cfg.optim_wrapper.type = "Bf16OptimWrapper"
        stored = ModelCheckpoint.load(cfg.load_from) if cfg.get("load_from") else None
        configs.set_data(cfg, Data(**data), stored, cfg_options)
        if text_model:
            configs.set_text_model(cfg, text_model)
        _check_outputs("val", stored, cfg)
        runner = _runner(cfg)
        runner.train()
    if best := runner.message_hub.get_info("best_ckpt"):
        return Path(runner.work_dir, best)
    return folder.last_checkpoint or Path(runner.work_dir)


def test(
    config: PathLike | Config,
    checkpoint: PathLike | None = None,
    ann: Files | None = None,
    *,
    out: PathLike | None = None,
    show_dir: PathLike | None = None,
    text_model: str | None = None,
    work_dir: PathLike | None = None,
    amp: bool = False,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
    **data: Any,
) -> dict[str, float]:
    """Score a checkpoint, or without one the untrained MS-TRM. See `train` for the arguments that both take.

    Args:
        ann: Annotations, in place of the config's. Several files are scored apart, as `NAME/mIoU` and so on.
        out: A file for the predictions.
        show_dir: A folder for pictures of the worst and the best queries.

    Returns:
        The scores in percent, with the counts of queries `dropped`, `clipped` and, if any, `left_out`.
    """
    cfg = _config(config, cfg_options, work_dir, launcher)
    original = copy.deepcopy(cfg)
    stored = None if checkpoint is None else ModelCheckpoint.load(checkpoint)
    if ann:
        configs.set_annotations(cfg, "test", ann)
    configs.set_data(cfg, Data(**data), stored, cfg_options)
    if text_model:
        configs.set_text_model(cfg, text_model)
    cfg.load_from, cfg.resume, cfg.custom_hooks = os.fspath(stored.path) if stored else None, False, None
    if out:
        cfg.test_evaluator.out = os.fspath(out)
    if show_dir:
        configs.set_show_dir(cfg, show_dir, stored)
    _check_outputs("test", stored, cfg, original)
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"):
        cfg[key] = None
    runner = _runner(cfg)
    if amp:  # on the bare model, which a distributed test calls directly
        model = unwrapped_model(runner)
        model.forward = bfloat16()(model.forward)
    return runner.test()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would run it wherever it is imported
