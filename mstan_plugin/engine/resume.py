"""A resumed run either applies a change to its config, or refuses it."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from ..datasets.grounding import GroundingDataset
from ..errors import InputError, some
from ..files import PathLike

_RESTORED = (  # from the checkpoint, whatever the config says
    "optim_wrapper.optimizer.", "optim_wrapper.paramwise_cfg.", "optim_wrapper.constructor.", "auto_scale_lr.",
    "param_scheduler.", "randomness.seed.",
)  # fmt: skip
_SCORING = (  # what the best score so far means
    "model.decoder.", "val_evaluator.type.", "val_evaluator.ties.", "val_dataloader.dataset.pipeline.",
    "default_hooks.checkpoint.save_best.", "default_hooks.checkpoint.rule.",
)  # fmt: skip
_TIMING = ("data_preprocessor.rows_span_video.",)
_DATA = tuple(f"{part}_dataloader.dataset.{key}." for part in ("train", "val") for key in ("ann_file", "features"))
_SCHEDULE_LENGTHS = ("T_max", "total_iters", "total_steps")


def data_digest(datasets: Iterable[GroundingDataset]) -> str:
    """A hash of labels and of which features go with them. It stays the same when their files move."""
    digest = hashlib.sha256()
    for dataset in datasets:
        for query in dataset.queries:
            digest.update(repr((query.vid, query.text, query.windows, query.phrases)).encode())
        for rows in dataset.features[dataset.queries[0].vid].parts:
            digest.update(rows.info.source.encode() if rows.info else rows[:1].tobytes())
    return digest.hexdigest()[:16]


def _flattened(node: ast.expr, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Call) and not node.args:
        for keyword in node.keywords:
            if keyword.arg != "_scope_":
                yield from _flattened(keyword.value, f"{key}{keyword.arg}.")
    elif ast.unparse(node) != "None":
        yield key, ast.unparse(node)


def _settings(text: str) -> dict[str, str]:
    """The values of a config that MMEngine wrote, under keys like "a.b.". The text is parsed, never run."""
    assignments = [line for line in ast.parse(text).body if isinstance(line, ast.Assign)]
    return dict(item for line in assignments for item in _flattened(line.value, f"{ast.unparse(line.targets[0])}."))


def check_resume(checkpoint: dict, path: PathLike, config_text: str, digest: str, schedulers: list) -> None:
    advice = "To train on from its weights, set load_from in `cfg_options`, and leave out `resume`."
    if "optimizer" not in checkpoint:
        raise InputError(f"{path}: holds no optimiser, so it cannot be resumed. {advice}")
    saved_digest = checkpoint["meta"].get("data")
    fixed = (*_RESTORED, *_SCORING, *_TIMING, *(() if saved_digest else _DATA))  # 0.2.0 knew its data only by path
    was, now = _settings(checkpoint["meta"].get("cfg", "")), _settings(config_text)
    changes = [
        f"{key.rstrip('.')} from {was.get(key)} to {now.get(key)}"
        for key in {**was, **now}
        if key.startswith(fixed) and was.get(key) != now.get(key)
    ]
    if saved_digest not in (None, digest):
        changes.append("the annotations or their features")
    for scheduler, state in zip(schedulers, checkpoint.get("param_schedulers", []), strict=False):
        if any(state.get(key) != getattr(scheduler, key, None) for key in _SCHEDULE_LENGTHS):
            changes.append(f"the length of its {type(scheduler).__name__}")
    if changes:
        raise InputError(f"{path}: a resumed run cannot change {some(changes)}. {advice}")


def extend_schedule(scheduler: Any, end: int) -> None:
    """Let a restored schedule go on to a new last epoch, and take the step that it skipped at its old one."""
    skipped = max(0, scheduler._global_step + 1 - scheduler.end) if end > scheduler.end else 0
    scheduler.end = end
    scheduler._global_step -= skipped
    for _ in range(skipped):
        scheduler.step()
