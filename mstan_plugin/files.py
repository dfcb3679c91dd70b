"""Reading and writing files safely."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from .errors import InputError

PathLike = str | os.PathLike[str]
MAX_TEXT_BYTES = 512 << 20


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, without a BOM and with plain newlines."""
    try:
        if os.path.getsize(path) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MB. Split the file.")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from None


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole."""
    target = Path(os.path.realpath(path))
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # a device or a pipe is written to, never replaced
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def stamp(path: PathLike) -> str:
    """A token that changes whenever the file does. No program can set a file's ctime back."""
    status = os.stat(path)
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def cache_path(kind: str, *key: object) -> Path:
    """Where to keep what is derived from `key`; `MSTAN_CACHE` moves the folder."""
    root = os.environ.get("MSTAN_CACHE") or platformdirs.user_cache_dir("mstan")
    return Path(root, kind, hashlib.sha256(repr(key).encode()).hexdigest()[:32])
