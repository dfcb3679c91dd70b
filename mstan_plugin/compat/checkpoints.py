"""MMEngine's checkpoints: opened without running their code, and written whole or not at all."""

import contextlib
import os
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from ..errors import InputError, some
from ..files import PathLike, expanded, replacing


def _statistic(owner: object, name: str) -> Any:
    """Stands in for `getattr`, through which a pickled HistoryBuffer names its methods."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError(f"GLOBAL getattr of {name}")
    return getattr(HistoryBuffer, name)


def _allowed() -> list:
    # The functions through which NumPy pickles arrays and numbers. NumPy 2 moved them from `core` to `_core`.
    rebuilders = [np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}
    renamed = [(f, f"numpy.{core}.multiarray.{f.__name__}") for f in rebuilders for core in ("core", "_core")]  # type: ignore[union-attr]
    return [HistoryBuffer, (_statistic, "builtins.getattr"), np.ndarray, np.dtype, *dtypes, *renamed]


def find(filename: PathLike) -> str:
    """The one file that a path or a pattern such as `best_*.pth` names."""
    paths = [path for path in expanded(filename) if os.path.isfile(path)]
    if len(paths) > 1:
        raise InputError(f"{filename}: matches {some(paths)}. Give one of them.")
    if not paths:
        raise InputError(f"{filename}: no such checkpoint. Check the path.")
    return paths[0]


def load(filename: PathLike, map_location: Any = "cpu") -> Any:
    """`torch.load` with `weights_only`, which on its own refuses MMEngine's logging history."""
    path = find(filename)
    # Windows cannot delete or move a mapped file, and torch maps none whose path is not UTF-8.
    mmap = sys.platform != "win32" and path.isprintable() and zipfile.is_zipfile(path)
    try:
        with torch.serialization.safe_globals(_allowed()):
            checkpoint = torch.load(path, map_location, weights_only=True, mmap=mmap)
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
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch trips over a failed write as it closes its archive
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


@contextlib.contextmanager
def safe_runner_io() -> Iterator[None]:
    """Within this, a Runner loads and saves as above.

    MMEngine's own loader refuses its own files, and its saver leaves half of one if it is killed.
    """
    from mmengine.runner import runner

    originals = runner._load_checkpoint, runner.save_checkpoint
    runner._load_checkpoint = load
    runner.save_checkpoint = lambda checkpoint, path, **backend: save(checkpoint, path)
    try:
        yield
    finally:
        runner._load_checkpoint, runner.save_checkpoint = originals
