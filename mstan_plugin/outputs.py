"""One rule for the files that users name: our own unchanged output is replaced, and anything else is kept.

A note in the cache holds the hash of each output. Without one a file counts as the user's, which is safe.
"""

import contextlib
import json
import os
import shutil
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import cache
from .errors import InputWarning, WriteError
from .files import PathLike, kept_names, replacing


class Origin(NamedTuple):
    """What a clip was cut from, as a real path, and for which query. Both are empty if they are not known."""

    video: str = ""
    query: str = ""


def _note(path: PathLike) -> Path:
    return cache.root() / "outputs" / cache.key_of(os.path.realpath(path))


def _read_note(path: PathLike) -> tuple[str, Origin]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        digest, *origin = json.loads(_note(path).read_bytes())
        return digest, Origin(*origin)
    return "", Origin()


def origin_of(path: PathLike) -> Origin:
    return _read_note(path)[1]


def content_hash(path: PathLike) -> str:
    try:
        return cache.fingerprint(path)
    except OSError:
        return uuid.uuid4().hex  # what cannot be read equals nothing


def _is_replaceable(path: Path) -> bool:
    return not path.stat().st_size or content_hash(path) == _read_note(path)[0]


def keep(path: Path, reason: str = "is not an unchanged output of mstan, as far as is known") -> None:
    """Rename a file, and say so."""
    for kept in kept_names(path):
        with contextlib.suppress(FileExistsError):
            kept.touch(exist_ok=False)  # claims the name, since a rename would replace another process's file
            break
    try:
        path.replace(kept)
    except OSError:
        kept.unlink()
        raise
    warnings.warn(f"{path}: {reason}, so it is kept as {kept}", InputWarning, stacklevel=1)


def discard(path: Path) -> None:
    """Take away what an earlier run wrote and this one does not."""
    if _is_replaceable(path):
        path.unlink()
    else:
        keep(path)


@contextlib.contextmanager
def writing(path: PathLike, origin: Origin | None = None, replace: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole.

    Args:
        replace: The caller knows that the present file holds nothing that the new one lacks.
    """
    with replacing(path) as scratch:
        try:
            yield scratch
        except WriteError as error:  # from a writer that knows only the scratch path
            raise WriteError(str(error).replace(str(scratch), os.fspath(path))) from None
        if scratch == Path(path):  # a device or a pipe
            return
        digest, old = cache.fingerprint(scratch), Path(os.path.realpath(path) if os.path.islink(path) else path)
        if old.exists():
            with contextlib.suppress(OSError):  # some disks have no permissions
                shutil.copymode(old, scratch)  # a private file stays private
            if not (replace or _is_replaceable(old) or content_hash(old) == digest):
                keep(old)
        with contextlib.suppress(WriteError), replacing(_note(path)) as note:
            note.write_text(json.dumps([digest, *(origin or ())]))
