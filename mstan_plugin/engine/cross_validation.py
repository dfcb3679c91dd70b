"""Cross-validation inside a run: each fold is trained by a Runner, with the run's own config."""

import contextlib
import copy
import random
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dataset import ConcatDataset, pseudo_collate
from mmengine.logging import MessageHub, MMLogger
from mmengine.runner import Runner
from mmengine.visualization import Visualizer

from .. import progress
from ..datasets.grounding import GroundingDataset
from ..datasets.wrappers import as_config
from ..evaluation import protocol
from ..structures.query import Query
from .runner_state import averaged_models, loop_datasets, loop_queries, unwrapped_model

_FOLDS = 4
_NAME = "cross-validation"
_COPIED = ("train_cfg", "optim_wrapper", "param_scheduler", "auto_scale_lr", "custom_hooks", "env_cfg", "randomness")


def _copy_sharing_frozen(model: torch.nn.Module) -> torch.nn.Module:
    frozen = {id(weight): weight for weight in model.parameters() if not weight.requires_grad}
    copied = copy.deepcopy(model, frozen)
    for module in copied.modules():
        # MMEngine's `compile` and `activation_checkpointing` set these, and they would still run the original.
        vars(module).pop("train_step", None)
        vars(module).pop("forward", None)
    return copied


class _FoldRunner(Runner):
    """Trains a copy of a run's model on another dataset. It neither validates, logs nor saves."""

    def __init__(self, run: Runner, dataset: ConcatDataset, work_dir: str) -> None:
        cfg = copy.deepcopy(run.cfg)
        cfg.fit_scales = False  # the model is built, though a validation moment may be beyond its reach
        hooks = {name: hook for name, hook in (cfg.get("default_hooks") or {}).items() if name != "progress"}
        super().__init__(
            _copy_sharing_frozen(unwrapped_model(run)),
            work_dir,
            train_dataloader={**cfg.train_dataloader, "dataset": as_config(dataset)},
            default_hooks=hooks | {"logger": None, "checkpoint": None},
            launcher=run.launcher,
            default_scope=None,
            cfg=cfg,
            **{key: cfg[key] for key in _COPIED if key in cfg},
        )

    # MMEngine would make its logger and visualiser the current ones of the process.
    def build_logger(self, **options: Any) -> MMLogger:
        return MMLogger(_NAME, log_level="ERROR")

    def build_visualizer(self, visualizer: Any = None) -> Visualizer:
        return Visualizer(_NAME)

    def build_message_hub(self, message_hub: Any = None) -> MessageHub:
        return MessageHub.get_instance(_NAME)

    def _init_model_weights(self) -> None:
        """They are the run's."""

    def _log_env(self, env_cfg: dict) -> None:
        pass

    def dump_config(self) -> None:
        pass


@contextlib.contextmanager
def _isolated() -> Iterator[None]:
    """Afterwards the random generators, and MMEngine's current message hub, are as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        MessageHub._instance_dict.pop(_NAME, None)


def _train_fold(run: Runner, datasets: Sequence[GroundingDataset]) -> Any:
    """The model that the run would save, had it these datasets."""
    dataset = ConcatDataset([each for each in datasets if len(each)], ignore_keys=["clipped", "counts"])
    with tempfile.TemporaryDirectory() as work_dir:
        fold = _FoldRunner(run, dataset, work_dir)
        fold.train()
    return next(iter(averaged_models(fold)), unwrapped_model(fold)).eval()


@torch.no_grad()
def _predict_windows(model: Any, datasets: Sequence[GroundingDataset]) -> Iterator[list]:
    for dataset in datasets:
        for index in range(len(dataset)):
            (result,) = model.val_step(pseudo_collate([dataset[index]]))
            yield from (line["pred_relevant_windows"] for line in result.predictions)


def cross_validate(run: Runner, trusts: Sequence[float]) -> dict[float, dict[str, np.ndarray]]:
    """For each trust, the scores of each training and validation query by a model that has not seen its video.

    All processes of a run train each fold together.
    """
    train, val = loop_datasets(run.train_loop), loop_datasets(run.val_loop)
    vids = list(dict.fromkeys(query.vid for query in loop_queries(run.train_loop, run.val_loop) if query.windows))
    folds: dict[int, set[str]] = {}
    for index, vid in enumerate(vids):  # neighbours are often alike, so they share a fold
        folds.setdefault(index * _FOLDS // len(vids), set()).add(vid)

    queries: list[Query] = []
    windows: dict[float, list] = {trust: [] for trust in trusts}
    with progress.bars(run.rank == 0) as bars:
        for held_out in bars.track(folds.values(), description=_NAME):
            others = set(vids) - held_out
            fold_train = [each.of_videos(others, like=each) for each in train]
            fold_train += [each.of_videos(others, like=train[0]) for each in val]
            fold_val = [each.of_videos(held_out, like=val[0]) for each in train + val]
            queries += [query for dataset in fold_val for query in dataset.queries]
            with _isolated():
                model = _train_fold(run, fold_train)
                for trust in trusts:
                    model.trust.fill_(trust)
                    windows[trust] += _predict_windows(model, fold_val)
    truths = [query.windows for query in queries]
    return {trust: protocol.per_query(truths, windows[trust]) for trust in trusts}
