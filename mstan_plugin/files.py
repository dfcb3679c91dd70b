"""Reading and writing files so that nothing is lost."""

import contextlib
import errno
import functools
import glob
import itertools
import os
import re
import socket
import time
import uuid
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import InputError, InputWarning, WriteError

PathLike = str | os.PathLike[str]
MAX_TEXT_BYTES = 512 << 20
MAX_LINES = 5_000_000
BLOCK_BYTES = 64 << 20  # what is parsed at once, since parsed JSON takes about ten times its size

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_SCRATCH = re.compile(r"\.partial-[0-9a-f]{32}(?:-(?P<host>[0-9a-f]{8})-(?P<pid>\d+))?")
_KEPT = re.compile(r".*\.kept-\d+(\.[^./\\]*)?$", re.DOTALL)
_ABANDONED_SECONDS = 24 * 3600
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def _blocks(path: PathLike) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while block := file.read(BLOCK_BYTES):
            block += file.readline(BLOCK_BYTES)
            if len(block) == 2 * BLOCK_BYTES:
                raise InputError(f"{path}: has a line past the limit of {BLOCK_BYTES >> 20} MB. Write a record a line.")
            yield block


def read_blocks(path: PathLike) -> Iterator[tuple[int, str]]:
    """A UTF-8 file in large blocks of whole lines, each with the number of its first line.

    The text has no BOM, and plain newlines.
    """
    line = 1
    try:
        size = os.path.getsize(path)
        if size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MB. Split the file.")
        if size > BLOCK_BYTES and sum(block.count(b"\n") for block in _blocks(path)) > MAX_LINES:
            raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines. Split the file.")
        for block in _blocks(path):
            text = block.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
            yield line, text
            line += text.count("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def _warn_if_unreadable(error: OSError) -> None:
    if isinstance(error, PermissionError):
        message = f"{error.filename}: this folder cannot be read, and is left out. Check its permissions."
        warnings.warn(message, InputWarning, stacklevel=1)


def walk(folder: PathLike, follow_links: bool = False) -> Iterator[Path]:
    """The files anywhere in a folder, in order, less the hidden ones and those that an output moved aside.

    Args:
        follow_links: Go on into linked folders, each once. A link to a folder above this one is not followed.
    """
    seen = set(Path(os.path.realpath(folder)).parents)
    tops = [Path(folder)]
    for top in tops:  # links come last, so that a folder goes by its own name if it has one
        for parent, folders, files in os.walk(top, onerror=_warn_if_unreadable):
            if (real := Path(os.path.realpath(parent))) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            if follow_links:
                tops += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
            yield from (Path(parent, name) for name in sorted(files) if not (name.startswith(".") or _KEPT.match(name)))


def kept_names(path: Path) -> Iterator[Path]:
    """The names for a file that is in an output's way. Folders and patterns pass over them, as they are out of date."""
    stem = os.fsencode(path.stem)[:200].decode(errors="ignore")  # a name has at most 255 bytes
    return (path.with_name(f"{stem}.kept-{number}{path.suffix}") for number in itertools.count(1))


def expanded(pattern: PathLike) -> list[str]:
    """The paths that a name or its wildcards match. Windows' shells and Python calls leave those to us."""
    path = os.path.expanduser(pattern)
    found = [path] if os.path.exists(path) else glob.glob(path) or glob.glob(path.replace("[", "[[]"))
    return sorted(each for each in found if _KEPT.match(path) or not _KEPT.match(each))


def is_one_of(path: PathLike, files: Iterable[PathLike]) -> bool:
    """Whether a path leads to one of the files, by whatever name or link."""
    return os.path.exists(path) and any(os.path.exists(file) and os.path.samefile(path, file) for file in files)


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse to write over a folder or an input."""
    if os.path.isdir(path):
        raise InputError(f"{path}: is a folder. Give the name of a file.")
    if os.path.isfile(path) and is_one_of(path, inputs):
        raise InputError(f"{path}: is one of the inputs, and would be replaced. Give the output another name.")


def check_folder(path: PathLike) -> None:
    if os.path.exists(path) and not os.path.isdir(path):
        raise InputError(f"{path}: is a file. Give a folder for these outputs.")


def _unwritable(path: PathLike, error: OSError) -> WriteError:
    return WriteError(f"{path}: cannot be written ({error.strerror}). Check the free space and the permissions.")


@contextlib.contextmanager
def writing_in(folder: PathLike) -> Iterator[None]:
    """Name the folder if the disk fills up under a library that writes there."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FAULTS:
            raise _unwritable(error.filename or folder, error) from None
        raise


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files that killed processes left in a folder."""
    import psutil

    for path in folder.glob(".partial-*"):
        if name := _SCRATCH.fullmatch(path.name):
            with contextlib.suppress(OSError):
                dead = name["host"] == _HOST and not psutil.pid_exists(int(name["pid"]))
                if dead or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


_remove_abandoned_once = functools.cache(remove_abandoned)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}-{_HOST}-{os.getpid()}")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            yield Path(path)  # a device or a pipe is written to, never replaced
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_once(target.parent)
        yield scratch
        scratch.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
