"""What a run is, in a few lines for its log and its terminal."""

import importlib.metadata
import platform
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.runner import Runner

from .. import __version__
from ..datasets.grounding import GroundingDataset
from ..datasets.wrappers import leaves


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


def _datasets(loop: Any) -> list[GroundingDataset]:
    return [leaf for leaf in leaves(loop.dataloader.dataset) if isinstance(leaf, GroundingDataset)] if loop else []


def notes(loops: dict[str, Any]) -> list[str]:
    """What had to be mended in each file."""
    return list(dict.fromkeys(note for loop in loops.values() for each in _datasets(loop) for note in each.notes))


def sizes(loops: dict[str, Any]) -> Iterator[str]:
    for name, loop in loops.items():
        datasets = _datasets(loop)
        if queries := [query for dataset in datasets for query in dataset.queries]:
            held_out = ", held out of training" if any(each.holdout and each.test_mode for each in datasets) else ""
            yield f"{name}: {len(queries):,} queries of {len({query.vid for query in queries}):,} videos{held_out}"
