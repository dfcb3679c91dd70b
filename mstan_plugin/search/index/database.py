"""The index of one folder, in SQLite: its files, their rows, the rows' coded keys, and what is said.

Each video is one transaction, so a kill loses no other, and other processes can read meanwhile.
"""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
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
_PIECE = 64  # rows that are stored together
_KEY_SETS = 4  # the latest models, whose codes are kept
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
    CREATE TABLE IF NOT EXISTS key_sets (id INTEGER PRIMARY KEY AUTOINCREMENT, probe);
    CREATE TABLE IF NOT EXISTS codes (
        content REFERENCES contents ON DELETE CASCADE, key_set REFERENCES key_sets ON DELETE CASCADE, data,
        PRIMARY KEY (content, key_set));
    CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, stamp, content, speech, error);
    CREATE TABLE IF NOT EXISTS tracks (id INTEGER PRIMARY KEY, file REFERENCES files ON DELETE CASCADE, cues);
    CREATE INDEX IF NOT EXISTS tracks_of_file ON tracks (file);
    CREATE VIRTUAL TABLE IF NOT EXISTS said USING fts5(words, tokenize = "{text.TOKENIZER}");
    CREATE TRIGGER IF NOT EXISTS unsaid AFTER DELETE ON tracks BEGIN DELETE FROM said WHERE rowid = old.id; END;
"""


class Content(NamedTuple):
    """What copies of a video share."""

    id: int
    fingerprint: str
    rows: int
    width: int
    row_seconds: float
    duration: float


class Entry(NamedTuple):
    """A file, by its path from the folder. See `LibraryVideo` for `speech`."""

    name: str
    stamp: str = ""
    content: Content | None = None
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
        is_set_up = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'unsaid'").fetchone()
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


class Index:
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

    def entries(self) -> list[Entry]:
        found = self._all(
            "SELECT name, stamp, speech, error, contents.* FROM files LEFT JOIN contents ON id = content ORDER BY name"
        )
        return [
            Entry(_text(name), stamp, Content(*content) if content[0] else None, speech, error and _text(error))
            for name, stamp, speech, error, *content in found
        ]

    def content(self, fingerprint: str) -> Content | None:
        found = self._all("SELECT * FROM contents WHERE fingerprint = ?", fingerprint)
        return Content(*found[0]) if found else None

    def add_content(self, fingerprint: str, rows: Rows, row_seconds: float, duration: float) -> Content:
        table = rows[:]
        with self._transaction() as db:
            if known := self.content(fingerprint):
                return known
            fields = fingerprint, len(rows), rows.shape[1], row_seconds, duration
            (content,) = db.execute("INSERT INTO contents VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", fields).fetchone()
            pieces = ((content, first, table[first : first + _PIECE].data) for first in range(0, len(table), _PIECE))
            db.executemany("INSERT INTO pieces VALUES (?, ?, ?)", pieces)
        return Content(content, *fields)

    def put(self, entry: Entry, tracks: Sequence[Sequence[Cue]] = ()) -> None:
        name, content = _bytes(entry.name), entry.content and entry.content.id
        with self._transaction() as db:
            db.execute("DELETE FROM files WHERE name = ?", [name])
            fields = name, entry.stamp, content, entry.speech, entry.error and _bytes(entry.error)
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", fields)
            for cues in tracks:
                track = db.execute("INSERT INTO tracks VALUES (NULL, ?, ?)", [name, json.dumps(cues)]).lastrowid
                db.execute("INSERT INTO said (rowid, words) VALUES (?, ?)", [track, text.document(cues)])

    def set_files(self, gone: Collection[str], waiting: Collection[str]) -> None:
        """Drop files, and list others as not indexed. Their contents stay, as they may only have moved."""
        if gone or waiting:
            with self._transaction() as db:
                db.executemany("DELETE FROM files WHERE name = ?", ([_bytes(name)] for name in (*gone, *waiting)))
                db.executemany("INSERT INTO files VALUES (?, '', NULL, '', NULL)", ([_bytes(name)] for name in waiting))

    def drop_unused(self) -> None:
        unused = "FROM contents WHERE id NOT IN (SELECT content FROM files WHERE content IS NOT NULL)"
        if self._all(f"SELECT id {unused}"):
            with self._transaction() as db:
                db.execute(f"DELETE {unused}")

    def rows(self, content: Content, first: int, stop: int) -> np.ndarray | None:
        """A video's rows from `first` to `stop`, or None if it has just been dropped."""
        start = first - first % _PIECE
        pieces = self._all(
            "SELECT data FROM pieces WHERE content = ? AND first >= ? AND first < ? ORDER BY first",
            *(content.id, start, stop),
        )
        table = np.frombuffer(bytearray().join(data for (data,) in pieces), np.float32).reshape(-1, content.width)
        return table[first - start : stop - start] if pieces else None

    def key_set(self, probe: np.ndarray) -> int:
        """The id of the model that gives these keys to the probe rows. Machines round them differently."""
        for key_set, data in self._all("SELECT id, probe FROM key_sets ORDER BY id"):
            known = np.frombuffer(data, np.float32)
            if known.size == probe.size and np.allclose(known, probe.ravel(), 1e-3, 1e-5):
                return key_set
        with self._transaction() as db:
            (key_set,) = db.execute("INSERT INTO key_sets VALUES (NULL, ?) RETURNING id", [probe.tobytes()]).fetchone()
            db.execute("DELETE FROM key_sets WHERE id <= ?", [key_set - _KEY_SETS])
        return key_set

    def coded(self, key_set: int) -> set[int]:
        return {content for (content,) in self._all("SELECT content FROM codes WHERE key_set = ?", key_set)}

    def codes(self, content: Content, key_set: int, encode: Callable[[np.ndarray], bytes]) -> bytes | None:
        """A video's coded keys, which are made if they are not there."""
        if found := self._all("SELECT data FROM codes WHERE content = ? AND key_set = ?", content.id, key_set):
            return found[0][0]
        if (rows := self.rows(content, 0, content.rows)) is None:
            return None
        data = encode(rows)
        with contextlib.suppress(sqlite3.IntegrityError), self._transaction() as db:  # another was quicker
            db.execute("INSERT INTO codes VALUES (?, ?, ?)", [content.id, key_set, data])
        return data

    def said(self, query: str, names: Collection[str]) -> Iterable[tuple[str, Cue]]:
        """Where these files say a phrase. The tracks that say it most come first."""
        phrase = text.phrase(query)
        found = "FROM said JOIN tracks ON tracks.id = said.rowid WHERE said MATCH ?"
        for track, name in self._all(f"SELECT tracks.id, file {found} ORDER BY rank, file", phrase):
            if _text(name) in names:
                marks = text.OPEN, text.CLOSE
                statement = f"SELECT highlight(said, 0, ?, ?), cues {found} AND said.rowid = ? AND file = ?"
                for marked, cues in self._all(statement, *marks, phrase, track, name):
                    cues = [Cue(*cue) for cue in json.loads(cues)]
                    yield from ((_text(name), cue) for cue in text.matches(marked, cues))
