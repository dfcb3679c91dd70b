"""A run's work folder: one run at a time, and nothing in it is ever lost."""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from filelock import FileLock, Timeout
from mmengine.config import Config

from ..errors import InputError
from ..files import PathLike, is_one_of, replacing, writing_in


def _custom_modules(cfg: Config) -> list[ModuleType]:
    names = (cfg.get("custom_imports") or {}).get("imports") or []
    modules = [sys.modules.get(name) for name in ([names] if isinstance(names, str) else names)]
    return [module for module in modules if module and getattr(module, "__file__", None)]


def import_folders(cfg: Config) -> list[str]:
    """Where a config's own modules were found, which its saved copy cannot tell from where it lies."""
    folders = []
    for module in _custom_modules(cfg):
        depth = module.__name__.count(".") + hasattr(module, "__path__")
        folder = Path(os.path.abspath(module.__file__ or "")).parents[depth]
        if not (module.__name__.startswith("mstan_plugin.") or folder.is_relative_to(sysconfig.get_path("purelib"))):
            folders.append(str(folder))
    return list(dict.fromkeys(folders))


def config_files(cfg: Config) -> list[str]:
    """A config's file, its bases and the modules that it imports."""
    # MMEngine keeps the text of each file under a line with its path.
    bases = [line for line in cfg.text.splitlines() if os.path.isabs(line) and os.path.isfile(line)]
    return [file for file in (cfg.filename, *bases, *(module.__file__ for module in _custom_modules(cfg))) if file]


class WorkFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._last = self.path / "last_checkpoint"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lifts the lock when a run dies, however it dies."""
        lock = FileLock(os.path.realpath(self.path / ".lock"), blocking=False, is_singleton=True)
        try:
            with writing_in(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                lock.acquire()
        except Timeout:
            raise InputError(f"{self.path}: another run is training here. Give this one its own `work_dir`.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def last_checkpoint(self) -> Path | None:
        if not self._last.exists():
            return None
        written = Path(os.fsdecode(self._last.read_bytes()).strip())
        here = self.path / written.name  # the folder may have moved
        return here if here.exists() else written

    @last_checkpoint.setter
    def last_checkpoint(self, path: Path | None) -> None:
        if path is None:
            self._last.unlink(missing_ok=True)
            return
        with replacing(self._last) as scratch:
            scratch.write_bytes(os.fsencode(os.path.abspath(path)))

    def backup_dir(self, timestamp: str) -> Path:
        """Where a run moves the files of the one before."""
        return self.path / f"before_{timestamp}"

    def back_up(self, file: Path, timestamp: str) -> Path:
        """Move an earlier run's file out of the way."""
        target = self.backup_dir(timestamp) / file.name
        while target.exists():
            target = target.parent.with_name(f"{target.parent.name}+") / file.name
        target.parent.mkdir(exist_ok=True)
        return file.rename(target)

    def save_config(self, text: str, name: str, inputs: list[str], timestamp: str) -> Path:
        """Save the filled-in config under its name, or as `NAME_filled` where that is one of its own sources."""
        target = self.path / name
        while target.is_file():
            if target.read_bytes() == text.encode():
                return target
            if is_one_of(target, inputs):
                target = target.with_stem(f"{target.stem}_filled")
            else:
                self.back_up(target, timestamp)
        with replacing(target) as scratch:
            scratch.write_bytes(text.encode())
        return target
