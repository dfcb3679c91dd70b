"""The user's cache folder, and fingerprints of files, by which it knows them."""

import contextlib
import functools
import hashlib
import os
import re
import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs
import xxhash

from .errors import InputWarning, WriteError
from .files import PathLike, remove_abandoned, replacing, walk

KINDS = {
    "features": "videos' features",
    "indexes": "libraries' indexes",
    "transcripts": "Whisper's transcripts",
    "words": "parsed word vectors",
    "texts": "embeddings of labels' sentences",
    "fingerprints": "files' fingerprints",
    "outputs": "hashes of the files that commands wrote",
}
# The folder may be one that holds other things too, so only files named as ours count.
_OURS = re.compile(r"[0-9a-f]{32}(\.npz|\.sqlite)?")
_COMPANIONS = ("-wal", "-shm", "-lock")  # of an SQLite file
_CLOCK_STEP_SECONDS = 2  # of the coarsest file systems

TEMPORARY: set[Path] = set()  # folders, such as a server's uploads, of whose files the cache keeps nothing
_hashed: dict[Path, str] = {}  # the fingerprints that this process has read, by their notes


class CacheEntry(NamedTuple):
    last_used: float
    size: int
    kind: str
    path: Path


def root() -> Path:
    return _made(os.environ.get("MSTAN_CACHE"), platformdirs.user_cache_dir("mstan"))


@functools.cache
def _made(chosen: str | None, default: str) -> Path:
    """It holds what is seen and said, so it is the user's alone. A chosen folder that exists may be meant to share."""
    folder = Path(chosen or default).expanduser()
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=not chosen)
        folder.chmod(0o700)
    return folder


def is_temporary(path: PathLike) -> bool:
    return not TEMPORARY.isdisjoint(Path(path).parents)


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def checksum(*fields: object) -> bytes:
    """Eight bytes to keep beside an entry's fields, which are bytes, strings, numbers or lists of them."""
    digest = xxhash.xxh3_64()
    for field in fields:
        digest.update(field if isinstance(field, bytes) else ascii(field).encode())
    return digest.digest()


def is_intact(archive: Path) -> bool:
    """Whether a zip file, as NumPy and torch save them, is there and agrees with its own checksums."""
    with contextlib.suppress(Exception), zipfile.ZipFile(archive) as opened:  # damage fails in many ways
        return opened.testzip() is None
    return False


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def warn_unwritable(cause: str = "the cache is full or read-only") -> None:
    warnings.warn(f"{root()}: {cause}, so this work is not kept. MSTAN_CACHE moves it.", InputWarning, stacklevel=1)


@contextlib.contextmanager
def if_possible() -> Iterator[None]:
    """Go on without the cache if it is full or read-only."""
    try:
        yield
    except WriteError:
        warn_unwritable()


def stamp(path: PathLike) -> str:
    """A token that changes whenever the file does. No program can set a file's ctime back."""
    status = os.stat(path)
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def settled_stamp(path: PathLike) -> str | None:
    """The stamp, or None if the file is so new that it could change again under the same one."""
    return stamp(path) if time.time() - os.stat(path).st_ctime > _CLOCK_STEP_SECONDS else None


def fingerprint(path: PathLike) -> str:
    """A hash of a file's content, which is read again only if the file was touched.

    All of it counts: cameras write files of one size, and a sample of the bytes could miss an edit.
    """
    status = os.stat(path)
    note = root() / "fingerprints" / key_of(status.st_dev, status.st_ino or os.path.realpath(path), stamp(path))
    if note in _hashed:
        return _hashed[note]
    with contextlib.suppress(OSError, UnicodeError):
        known, _, check = note.read_text().partition(" ")
        if _OURS.fullmatch(known) and check in ("", checksum(known).hex()):  # up to 0.4.0 there was none
            mark_used(note)
            return known
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
    if time.time() - status.st_ctime > _CLOCK_STEP_SECONDS:  # or it could change again under the same stamp
        _hashed[note] = digest
        if not is_temporary(path):
            with contextlib.suppress(WriteError), replacing(note) as scratch:
                scratch.write_text(f"{digest} {checksum(digest).hex()}")
    return digest


def folder_fingerprint(folder: PathLike) -> str:
    """A hash of the files that lie directly in a folder, such as a model's."""
    return key_of(sorted(fingerprint(path) for path in Path(folder).glob("[!.]*") if path.is_file()))[:16]


def entries() -> list[CacheEntry]:
    """What the cache holds, the longest unused first."""
    found = []
    for kind in KINDS:
        for path in walk(root() / kind):
            if _OURS.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):
                    status = path.stat()
                    log = Path(f"{path}-wal")  # which can hold most of a small index
                    size = status.st_size + (log.stat().st_size if kind == "indexes" and log.exists() else 0)
                    found.append(CacheEntry(status.st_mtime, size, kind, path))
    return sorted(found)


def delete(path: Path) -> None:
    for ending in ("", *_COMPANIONS):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def prune(unused_days: float | None = None, max_gb: float | None = None) -> list[CacheEntry]:
    """Delete entries, the longest unused first, and return them.

    Args:
        unused_days: Delete what has not been used for this long.
        max_gb: Delete until no more than this is left.
    """
    for kind in KINDS:
        for folder, _, _ in os.walk(root() / kind):
            remove_abandoned(Path(folder))
    held, deleted = entries(), []
    size = sum(entry.size for entry in held)
    for entry in held:
        too_old = unused_days is not None and time.time() - entry.last_used >= unused_days * 86_400
        too_much = max_gb is not None and size > max_gb * 1e9
        if too_old or too_much:
            delete(entry.path)
            size -= entry.size
            deleted.append(entry)
    return deleted
