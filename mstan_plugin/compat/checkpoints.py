"""MMEngine's checkpoints: opened without running their code, and written whole or not at all."""

import os
import pickle
import re
import zipfile
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from ..errors import InputError
from ..files import PathLike, replacing


def _statistic(owner: object, name: str) -> Any:
    """Stands in for `getattr`, through which a pickled HistoryBuffer names its methods."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError(f"GLOBAL getattr of {name}")
    return getattr(HistoryBuffer, name)


def _allowed() -> list:
    rebuilders = [np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}
    renamed = [(f, f"numpy.{core}.multiarray.{f.__name__}") for f in rebuilders for core in ("core", "_core")]  # type: ignore[union-attr]
    return [HistoryBuffer, (_statistic, "builtins.getattr"), np.ndarray, np.dtype, *dtypes, *renamed]


def load(filename: PathLike, map_location: Any = "cpu") -> Any:
    """`torch.load` with `weights_only`, which on its own refuses MMEngine's logging history."""
    path = os.path.expanduser(filename)
    if not os.path.isfile(path):
        raise InputError(f"{filename}: no such checkpoint. Check the path.")
    try:
        with torch.serialization.safe_globals(_allowed()):
            checkpoint = torch.load(path, map_location, weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # a damaged pickle can raise anything
        if held := re.search(r"GLOBAL (\S+)", str(error)):
            raise InputError(
                f"{filename}: holds a pickled object ({held[1]}), which could run code and is not opened. "
                "Use a checkpoint of tensors and plain data."
            ) from None
        raise InputError(f"{filename}: not a checkpoint, or cut short. Copy or download it again.") from None
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"].pop("config", None)  # `Runner.resume` would run this text as Python
    return checkpoint


def save(checkpoint: dict, path: PathLike) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(checkpoint, file)


def install() -> None:
    from mmengine.runner import CheckpointLoader, runner

    CheckpointLoader.register_scheme("", load, force=True)
    original = runner.save_checkpoint

    # MMEngine builds the file in memory and writes it in place, so a kill leaves half of one.
    def save_checkpoint(checkpoint: dict, filename: str, **backend: Any) -> None:
        if "://" in filename or any(backend.values()):
            original(checkpoint, filename, **backend)
        else:
            save(checkpoint, filename)

    runner.save_checkpoint = save_checkpoint
