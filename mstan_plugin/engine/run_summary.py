"""What a run is, in a few lines for its log and its terminal."""

import importlib.metadata
import platform
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.runner import Runner

from .. import __version__
from .runner_state import loop_datasets, loop_queries


def versions() -> str:
    libraries = (
        f"{name} {importlib.metadata.version(name)}" for name in ("torch", "mmengine", "transformers", "numpy")
    )
    return f"mstan {__version__}, Python {platform.python_version()}, {', '.join(libraries)}, {platform.platform()}"


def model_line(runner: Runner) -> str:
    parameters = list(runner.model.parameters())
    total, trained = (sum(p.numel() for p in parameters if p.requires_grad or every) for every in (True, False))
    device = parameters[0].device if parameters else torch.device("cpu")
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"cpu, threads: {torch.get_num_threads()}"
    processes = f", {runner.world_size} processes" if runner.world_size > 1 else ""
    return f"{total:,} parameters, {trained:,} trainable; {where}{processes}; seed {runner.seed}"


def annotation_notes(loops: dict[str, Any]) -> list[str]:
    """What had to be corrected in each file."""
    return list(dict.fromkeys(note for dataset in loop_datasets(*loops.values()) for note in dataset.notes))


def dataset_sizes(loops: dict[str, Any]) -> Iterator[str]:
    for name, loop in loops.items():
        if queries := loop_queries(loop):
            held_out = any(dataset.holdout and dataset.test_mode for dataset in loop_datasets(loop))
            line = f"{name}: {len(queries):,} queries of {len({query.vid for query in queries}):,} videos"
            yield f"{line}, held out of training" if held_out else line
