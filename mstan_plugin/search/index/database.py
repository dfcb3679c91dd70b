"""The index of one folder, in SQLite: its files, their rows, the rows' embeddings, and what is said.

Each video is one transaction, so a kill loses no other, and other processes can read meanwhile. SQLite does not notice
damage within a record, so each ends in a checksum, which is checked whenever it is read.
"""

import contextlib
import os
import sqlite3
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ... import cache
from ...errors import InputWarning, WriteError
from ...features.rows import Rows
from ...video.subtitles import Cue
from . import text

FORMAT = 4
_PIECE = 1024  # rows that are stored together
_EMBEDDERS = 4  # the latest models, whose embeddings are kept
_WAIT_SECONDS = 600  # for another process's transaction
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS contents (id UNIQUE, fingerprint, rows, width, row_seconds, duration, checksum);
    CREATE TABLE IF NOT EXISTS pieces (content, first, data, checksum, PRIMARY KEY (content, first));
    CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY, stamp, content, speech, error, away_since, checksum);
    CREATE TABLE IF NOT EXISTS documents (name PRIMARY KEY, stems, cues, checksum);
    CREATE TABLE IF NOT EXISTS embedders (id UNIQUE, signature, checksum);
    CREATE TABLE IF NOT EXISTS embeddings (content, embedder, data, checksum, PRIMARY KEY (content, embedder));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_UNWRITABLE = ("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_IOERR")
_LOCKED = ("SQLITE_BUSY", "SQLITE_PROTOCOL")

_Step = tuple[str, Sequence[Sequence[Any]]]  # a statement, and the values for each time that it runs


class DamagedIndexError(WriteError):
    """An update mends it. Users see it only if the new index fails too."""


class Footage(NamedTuple):
    """What copies of a video share. Its id follows from its fingerprint, and so outlasts a rebuild."""

    id: int
    fingerprint: str
    rows: int
    width: int
    row_seconds: float
    duration: float


class FileRecord(NamedTuple):
    """A file, by its path from the folder. See `LibraryVideo` for `speech`.

    Attributes:
        away_since: When it was first missed, if it may come back with its drive.
    """

    name: str
    stamp: str = ""
    footage: Footage | None = None
    speech: str = ""
    error: str | None = None
    away_since: float | None = None


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file's name need not be UTF-8


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _id(key: str | bytes) -> int:
    return int.from_bytes(cache.checksum(key), signed=True)


def _saving(table: str, records: Iterable[tuple]) -> _Step:
    values = [(*record, cache.checksum(*record)) for record in records]
    return f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values[0])) if values else ''})", values


def _saving_files(files: Iterable[FileRecord]) -> _Step:
    records = (
        (_bytes(name), stamp, footage and footage.id, speech, error and _bytes(error), away_since)
        for name, stamp, footage, speech, error, away_since in files
    )
    return _saving("files", records)


def _connect(file: Path | None) -> sqlite3.Connection:
    db = sqlite3.connect(file or ":memory:", _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA synchronous = NORMAL")
        if not db.execute("PRAGMA user_version").fetchone()[0]:  # a search should not wait for the write lock
            db.executescript(_SCHEMA)
    except BaseException:
        db.close()
        raise
    return db


def _inode(file: Path) -> int | None:
    return file.stat().st_ino if os.path.exists(file) else None


class Database:
    """Any thread may use it. Once it is found damaged, all but `rebuilding` raises `DamagedIndexError`.

    Args:
        name: Its name in the cache. Without one, or from when the cache cannot take it, it lies in memory.
    """

    def __init__(self, name: str | None) -> None:
        self.file = cache.root() / "indexes" / f"{name}.sqlite" if name else None
        self.lock, self._writes = threading.RLock(), 0
        self._documents: tuple[object, dict[str, text.Document]] = None, {}
        self._open()

    def _open(self) -> None:
        self.damage: str | None = None
        self._db = _connect(None)
        if self.file:
            try:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self._db = _connect(self.file)
            except (OSError, sqlite3.DatabaseError, UnicodeError) as error:
                if self._leaves_cache(error):
                    return
                self.damage = str(error)
            self._inode = _inode(self.file)

    def _leaves_cache(self, error: Exception) -> bool:
        """Give up the file, with a warning, if the error means that it cannot be written."""
        code = getattr(error, "sqlite_errorname", "")
        if isinstance(error, OSError) or code.startswith(_UNWRITABLE):
            cache.warn_unwritable()
        elif code.startswith(_LOCKED):
            cache.warn_unwritable("another program keeps an index locked")
        else:
            return False
        self.file = None
        return True

    @contextlib.contextmanager
    def rebuilding(self) -> Iterator[None]:
        """Start empty. Other threads wait meanwhile, or they would miss hits."""
        with self.lock:
            message = f"{self.file}: the index is damaged ({self.damage}), and is made again."
            warnings.warn(message, InputWarning, stacklevel=1)
            is_ours = self.file and _inode(self.file) == self._inode  # or another process has made it again
            self._db.close()
            try:
                if self.file and is_ours:
                    cache.delete(self.file)
            except OSError as error:
                self._leaves_cache(error)
            self._writes += 1
            self._open()
            yield

    @contextlib.contextmanager
    def claimed(self) -> Iterator[bool]:
        """Keep other updates out. It gives False if one is under way. A killed process's claim ends with it."""
        with contextlib.ExitStack() as stack:
            is_ours = True
            try:
                if self.file:
                    stack.enter_context(filelock.FileLock(f"{self.file}-lock", timeout=0))
            except filelock.Timeout:
                is_ours = False
            except OSError:  # a full or read-only cache, which the first write reports
                pass
            yield is_ours

    # Checked reading and writing

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        with self.lock:
            try:
                if not self.damage:
                    yield
                    return
            except (sqlite3.DatabaseError, UnicodeError) as error:
                self.damage = ascii(str(error))[1:-1][:100]  # it may quote what is damaged
            raise DamagedIndexError(
                f"{self.file}: the index cannot be used ({self.damage}). Check that disk. MSTAN_CACHE moves it."
            )

    def _all(self, statement: str, *values: Any) -> list[tuple]:
        with self._using():
            return self._db.execute(statement, values).fetchall()

    def _check(self, is_right: bool, damage: str) -> None:
        if not is_right:
            with self._using():
                raise sqlite3.DatabaseError(damage)

    def _records(self, source: str, *values: Any) -> list[tuple]:
        found = self._all(f"SELECT * FROM {source}", *values)
        self._check(all(each[-1] == cache.checksum(*each[:-1]) for each in found), "a checksum differs")
        return [each[:-1] for each in found]

    def _table(self, table: str) -> list[tuple]:
        """All its records. A lost one has no checksum to fail, but is still in the table's key index."""
        records = self._records(table)
        self._check(self._all(f"PRAGMA integrity_check({table})") == [("ok",)], f"some {table} are lost")
        return records

    @contextlib.contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[None]:
        with self._db:
            self._db.execute(f"BEGIN {kind}")
            yield

    def _commit(self, steps: Sequence[_Step]) -> None:
        self._writes += 1
        with self._transaction("IMMEDIATE"):
            for statement, values in steps:
                if values:
                    self._db.executemany(statement, values)

    def _write(self, *steps: _Step) -> None:
        with self._using():
            try:
                self._commit(steps)
            except sqlite3.OperationalError as error:
                if not (self.file and self._leaves_cache(error)):
                    raise
                with contextlib.closing(self._db) as on_disk:
                    self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                    on_disk.backup(self._db)
                self._commit(steps)

    @property
    def version(self) -> tuple[int, int]:
        """It changes with every write, by this process or another."""
        return self._writes, self._all("PRAGMA data_version")[0][0]

    # Files and their rows

    def files(self) -> list[FileRecord]:
        with self._using(), self._transaction():
            files, contents = self._table("files"), {each[0]: Footage(*each) for each in self._table("contents")}
        self._check(all(each[2] is None or each[2] in contents for each in files), "some contents are lost")
        return [
            FileRecord(_text(name), stamp, contents.get(content), speech, error and _text(error), away_since)
            for name, stamp, content, speech, error, away_since in sorted(files)
        ]

    def footage(self, fingerprint: str) -> Footage | None:
        found = self._records("contents WHERE id = ?", _id(fingerprint))
        return Footage(*found[0]) if found else None

    def add_footage(self, fingerprint: str, rows: Rows, row_seconds: float, duration: float) -> Footage:
        footage = Footage(_id(fingerprint), fingerprint, len(rows), rows.shape[1], float(row_seconds), float(duration))
        table = rows[:]
        pieces = ((footage.id, first, table[first : first + _PIECE].tobytes()) for first in range(0, len(rows), _PIECE))
        self._write(_saving("contents", [footage]), _saving("pieces", pieces))
        return footage

    def put(self, file: FileRecord, tracks: Sequence[Sequence[Cue]] = ()) -> None:
        name = _bytes(file.name)
        said = _saving("documents", [(name, *text.Document.of(tracks))] if tracks else [])
        self._write(_saving_files([file]), ("DELETE FROM documents WHERE name = ?", [[name]]), said)

    def set_files(self, gone: Collection[str], files: Collection[FileRecord]) -> None:
        """Drop some files, and save the records of others. Footage stays, as it may only have moved."""
        if gone or files:
            names = [[_bytes(name)] for name in gone]
            dropping = ((f"DELETE FROM {table} WHERE name = ?", names) for table in ("files", "documents"))
            self._write(*dropping, _saving_files(files))

    def drop_unused(self) -> None:
        if unused := self._all("SELECT id FROM contents EXCEPT SELECT content FROM files"):
            places = "contents WHERE id", "pieces WHERE content", "embeddings WHERE content"
            self._write(*((f"DELETE FROM {place} = ?", unused) for place in places))

    def rows(self, footage: Footage) -> np.ndarray | None:
        """A video's rows, or None if it has just been dropped."""
        with self._using(), self._transaction():
            pieces = self._records("pieces WHERE content = ? ORDER BY first", footage.id)
            if not pieces and not self.footage(footage.fingerprint):
                return None
        self._check([each[1] for each in pieces] == list(range(0, footage.rows, _PIECE)), "some rows are lost")
        return np.frombuffer(bytearray().join(each[2] for each in pieces), np.float32).reshape(-1, footage.width)

    # Embeddings

    def embedder_id(self, signature: np.ndarray) -> int:
        """That of the model with this signature. Machines round it differently."""
        embedders = self._records("embedders ORDER BY rowid")
        for embedder, data in embedders:
            known = np.frombuffer(data, np.float32)
            if known.size == signature.size and np.allclose(known, signature.ravel(), 1e-3, 1e-5):
                return embedder
        data, oldest = signature.tobytes(), [each[:1] for each in embedders[: 1 - _EMBEDDERS]]
        dropping = (
            (f"DELETE FROM {place} = ?", oldest) for place in ("embedders WHERE id", "embeddings WHERE embedder")
        )
        self._write(*dropping, _saving("embedders", [(_id(data), data)]))
        return _id(data)

    def embedded(self, embedder: int) -> set[int]:
        """The ids of the footage that has a model's embeddings."""
        return {footage for (footage,) in self._all("SELECT content FROM embeddings WHERE embedder = ?", embedder)}

    def embeddings(self, footage: Footage, embedder: int, embed: Callable[[np.ndarray], bytes]) -> bytes:
        """A video's, which are made if they are not there. One that has just been dropped has none."""
        if found := self._records("embeddings WHERE content = ? AND embedder = ?", footage.id, embedder):
            return found[0][2]
        if (rows := self.rows(footage)) is None:
            return b""
        data = embed(rows)
        self._write(_saving("embeddings", [(footage.id, embedder, data)]))
        return data

    # Speech

    def said(self, query: str, names: Collection[str]) -> Iterator[tuple[str, list[Cue]]]:
        """Those of these files that say a phrase, and where. The ones that say it most come first."""
        with self.lock:
            if (version := self.version) != self._documents[0]:
                self._documents = version, {_text(name): text.Document(*own) for name, *own in self._table("documents")}
            documents = self._documents[1]
        if phrase := text.phrase(query):
            counts = {name: documents[name].stems.count(phrase) for name in sorted(names) if name in documents}
            for name in sorted(filter(counts.get, counts), key=lambda name: -counts[name]):
                yield name, sorted(documents[name].matches(phrase))
