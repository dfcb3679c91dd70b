"""The index of one folder, in SQLite: its files, their rows, the rows' embeddings, and what is said.

Each video is one transaction, so a kill loses no other, and other processes can read meanwhile.
"""

import contextlib
import itertools
import json
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ... import cache
from ...errors import WriteError
from ...features.rows import Rows
from ...video.subtitles import Cue
from . import text

FORMAT = 3
_PIECE = 1024  # rows that are stored together
_EMBEDDERS = 4  # the latest models, whose embeddings are kept
_WAIT_SECONDS = 600  # for another process's transaction
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS contents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT UNIQUE, rows, width, row_seconds, duration);
    CREATE TABLE IF NOT EXISTS pieces (
        content REFERENCES contents ON DELETE CASCADE, first, data, PRIMARY KEY (content, first));
    CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, stamp, content, speech, error);
    CREATE TABLE IF NOT EXISTS tracks (id INTEGER PRIMARY KEY, file REFERENCES files ON DELETE CASCADE, cues);
    CREATE INDEX IF NOT EXISTS tracks_of_file ON tracks (file);
    CREATE VIRTUAL TABLE IF NOT EXISTS said USING fts5(words, tokenize = "{text.TOKENIZER}");
    CREATE TRIGGER IF NOT EXISTS unsaid AFTER DELETE ON tracks BEGIN DELETE FROM said WHERE rowid = old.id; END;
    CREATE TABLE IF NOT EXISTS embedders (id INTEGER PRIMARY KEY AUTOINCREMENT, signature);
    DROP TABLE IF EXISTS codes;  -- the embeddings of 0.3.0, whose rows still serve
    CREATE TABLE IF NOT EXISTS embeddings (
        content REFERENCES contents ON DELETE CASCADE, embedder REFERENCES embedders ON DELETE CASCADE, data,
        PRIMARY KEY (content, embedder));
"""


class Footage(NamedTuple):
    """What copies of a video share."""

    id: int
    fingerprint: str
    rows: int
    width: int
    row_seconds: float
    duration: float


class FileRecord(NamedTuple):
    """A file, by its path from the folder. See `LibraryVideo` for `speech`."""

    name: str
    stamp: str = ""
    footage: Footage | None = None
    speech: str = ""
    error: str | None = None


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file's name need not be UTF-8


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _connect(file: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(file, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        # Setting up takes the write lock, for which a search should not wait.
        is_set_up = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'embeddings'").fetchone()
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;" if is_set_up else _SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _open(file: Path) -> sqlite3.Connection:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        cache.mark_used(file)
        return _connect(file)
    except (OSError, sqlite3.OperationalError) as error:
        raise WriteError(f"{file}: cannot be written ({error}).") from None
    except sqlite3.DatabaseError:  # damaged, and all of it can be made again
        cache.delete(file)
        return _connect(file)


class Database:
    """Any thread may use it.

    Args:
        name: Its name in the cache. Without one, or if the cache cannot take it, it lies in memory.
    """

    def __init__(self, name: str | None) -> None:
        self._lock, self._writes, self.file = threading.RLock(), 0, None
        if name:
            with cache.if_possible():
                file = cache.root() / "indexes" / f"{name}.sqlite"
                self._db, self.file = _open(file), file
        if not self.file:
            self._db = _connect(":memory:")

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._db
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT and self.file:
                    cache.delete(self.file)
                    raise WriteError(f"{self.file}: the index was damaged. Try again, and it is made anew.") from None
                if not isinstance(error, sqlite3.OperationalError):
                    raise
                raise WriteError(
                    f"{self.file}: the index cannot be written ({error}). Check the free space. MSTAN_CACHE moves it."
                ) from None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._using() as db, db:
            db.execute("BEGIN IMMEDIATE")
            self._writes += 1
            yield db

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
            yield is_ours

    def _all(self, statement: str, *values: Any) -> list[tuple]:
        with self._using() as db:
            return db.execute(statement, values).fetchall()

    @property
    def version(self) -> tuple[int, int]:
        """It changes with every write, by this process or another."""
        return self._writes, self._all("PRAGMA data_version")[0][0]

    def files(self) -> list[FileRecord]:
        found = self._all(
            "SELECT name, stamp, speech, error, contents.* FROM files LEFT JOIN contents ON id = content ORDER BY name"
        )
        return [
            FileRecord(_text(name), stamp, Footage(*content) if content[0] else None, speech, error and _text(error))
            for name, stamp, speech, error, *content in found
        ]

    def footage(self, fingerprint: str) -> Footage | None:
        found = self._all("SELECT * FROM contents WHERE fingerprint = ?", fingerprint)
        return Footage(*found[0]) if found else None

    def add_footage(self, fingerprint: str, rows: Rows, row_seconds: float, duration: float) -> Footage:
        table = rows[:]
        with self._transaction() as db:
            if known := self.footage(fingerprint):
                return known
            fields = fingerprint, len(rows), rows.shape[1], row_seconds, duration
            content = db.execute("INSERT INTO contents VALUES (NULL, ?, ?, ?, ?, ?)", fields).lastrowid
            assert content
            pieces = ((content, first, table[first : first + _PIECE].data) for first in range(0, len(table), _PIECE))
            db.executemany("INSERT INTO pieces VALUES (?, ?, ?)", pieces)
        return Footage(content, *fields)

    def put(self, file: FileRecord, tracks: Sequence[Sequence[Cue]] = ()) -> None:
        name, content = _bytes(file.name), file.footage and file.footage.id
        with self._transaction() as db:
            db.execute("DELETE FROM files WHERE name = ?", [name])
            fields = name, file.stamp, content, file.speech, file.error and _bytes(file.error)
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", fields)
            for cues in tracks:
                track = db.execute("INSERT INTO tracks VALUES (NULL, ?, ?)", [name, json.dumps(cues)]).lastrowid
                db.execute("INSERT INTO said (rowid, words) VALUES (?, ?)", [track, text.document(cues)])

    def set_files(self, gone: Collection[str], waiting: Collection[str]) -> None:
        """Drop files, and list others as not indexed. Their footage stays, as it may only have moved."""
        if gone or waiting:
            with self._transaction() as db:
                db.executemany("DELETE FROM files WHERE name = ?", ([_bytes(name)] for name in (*gone, *waiting)))
                db.executemany("INSERT INTO files VALUES (?, '', NULL, '', NULL)", ([_bytes(name)] for name in waiting))

    def drop_unused(self) -> None:
        unused = "FROM contents WHERE id NOT IN (SELECT content FROM files WHERE content IS NOT NULL)"
        if self._all(f"SELECT id {unused}"):
            with self._transaction() as db:
                db.execute(f"DELETE {unused}")

    def rows(self, footage: Footage) -> np.ndarray | None:
        """A video's rows, or None if it has just been dropped."""
        pieces = self._all("SELECT data FROM pieces WHERE content = ? ORDER BY first", footage.id)
        data = bytearray().join(piece for (piece,) in pieces)
        return np.frombuffer(data, np.float32).reshape(-1, footage.width) if pieces else None

    def embedder_id(self, signature: np.ndarray) -> int:
        """That of the model with this signature. Machines round it differently."""
        for embedder, data in self._all("SELECT id, signature FROM embedders ORDER BY id"):
            known = np.frombuffer(data, np.float32)
            if known.size == signature.size and np.allclose(known, signature.ravel(), 1e-3, 1e-5):
                return embedder
        with self._transaction() as db:
            embedder = db.execute("INSERT INTO embedders VALUES (NULL, ?)", [signature.tobytes()]).lastrowid
            assert embedder
            db.execute("DELETE FROM embedders WHERE id <= ?", [embedder - _EMBEDDERS])
        return embedder

    def embedded(self, embedder: int) -> set[int]:
        """The ids of the footage that has a model's embeddings."""
        return {footage for (footage,) in self._all("SELECT content FROM embeddings WHERE embedder = ?", embedder)}

    def embeddings(self, footage: Footage, embedder: int, embed: Callable[[np.ndarray], bytes]) -> bytes:
        """A video's, which are made if they are not there. One that has just been dropped has none."""
        if found := self._all("SELECT data FROM embeddings WHERE content = ? AND embedder = ?", footage.id, embedder):
            return found[0][0]
        if (rows := self.rows(footage)) is None:
            return b""
        data = embed(rows)
        with contextlib.suppress(sqlite3.IntegrityError), self._transaction() as db:  # another was quicker
            db.execute("INSERT INTO embeddings VALUES (?, ?, ?)", [footage.id, embedder, data])
        return data

    def said(self, query: str, names: Collection[str]) -> Iterator[tuple[str, list[Cue]]]:
        """Those of these files that say a phrase, and where. The ones that say it most come first."""
        phrase, found = text.phrase(query), "FROM said JOIN tracks ON tracks.id = said.rowid WHERE said MATCH ?"
        tracks: dict[bytes, list[int]] = {}
        for track, name in self._all(f"SELECT tracks.id, file {found} ORDER BY rank, file", phrase):
            if _text(name) in names:
                tracks.setdefault(name, []).append(track)
        statement = f"SELECT highlight(said, 0, ?, ?), cues {found} AND said.rowid = ? AND file = ?"
        for name, own in tracks.items():
            rows = (row for track in own for row in self._all(statement, text.OPEN, text.CLOSE, phrase, track, name))
            matches = (text.matches(marked, [Cue(*cue) for cue in json.loads(cues)]) for marked, cues in rows)
            yield _text(name), sorted(itertools.chain.from_iterable(matches))
