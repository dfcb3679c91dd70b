"""Bringing indexes up to date with their folders."""

import collections
import contextlib
import dataclasses
import os
import posixpath
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ... import cache
from ...datasets.readers.text import decoded, read_bytes
from ...errors import InputError, InputWarning, WriteError
from ...features.rows import SUFFIXES, Rows, open_features
from ...predictor import Predictor
from ...progress import Estimate, OnProgress, Progress
from ...video import formats, subtitles
from ...video.discovery import Listing, list_folder, warn_of_skipped
from .database import DamagedIndexError, Database, FileRecord, Footage
from .folder import FolderIndex, RowEmbedder
from .transcription import Transcriber, stored_transcript, transcript_file

_AWAY_SECONDS = 30 * 86_400  # for which the index keeps the videos of a drive that is not mounted


@dataclasses.dataclass
class Changes:
    """What an update did.

    Attributes:
        indexed: The files that were new, changed or moved, or whose subtitles were.
        extracted, transcribed: How many of them went through the extractor, and through Whisper.
        errors: One for each broken file.
        busy: The folders that were left to another process's update.
    """

    indexed: int = 0
    extracted: int = 0
    transcribed: int = 0
    removed: int = 0
    errors: list[InputError] = dataclasses.field(default_factory=list)
    busy: list[Path] = dataclasses.field(default_factory=list)
    cancelled: bool = False


class _Cancelled(Exception):
    pass


class _Pending(NamedTuple):
    database: Database
    path: Path
    name: str
    stamp: str
    subtitles: list[Path]


def is_features(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def listed(root: Path) -> dict[Path, list[Path]]:
    """The videos or feature files of a folder, or the one file, each with the subtitles beside it."""
    if root.is_dir():
        listing = list_folder(root, SUFFIXES)
        beside = subtitles.beside(listing.taken, listing.others)
        used = {file for files in beside.values() for file in files}
        if beside:
            warn_of_skipped(root, Listing([], listing.clips, [path for path in listing.others if path not in used]))
        return beside
    if not root.exists():
        return {}
    try:
        siblings = sorted(root.parent.iterdir())
    except OSError:
        siblings = []
    videos = [root, *(path for path in siblings if path.suffix.lower() in formats.SUFFIXES)]
    return {root: subtitles.beside(videos, siblings)[root]}


def _stamp(paths: Sequence[Path]) -> str:
    """It is empty, and so matches no other, if a file could still change without a sign."""
    try:
        stamps = [(path.name, cache.settled_stamp(path)) for path in paths]
    except OSError:
        return ""
    return cache.key_of(stamps) if all(stamp for _, stamp in stamps) else ""


def _is_heard_since(file: FileRecord) -> bool:
    """Whether it was transcribed through another library."""
    return bool(file.speech == "unheard" and file.footage and os.path.exists(transcript_file(file.footage.fingerprint)))


@dataclasses.dataclass
class Update:
    """One update. See `Library` for its arguments."""

    predictor: Predictor
    embedder: RowEmbedder | None
    duration: float | None
    transcriber: Transcriber | None
    progress: OnProgress | None
    cancel: threading.Event | None

    def __post_init__(self) -> None:
        self.changes, self.done, self.total = Changes(), 0, 0
        self._estimates: dict[str, Estimate] = collections.defaultdict(Estimate)
        self._rebuilding = contextlib.ExitStack()

    def run(self, indexes: Sequence[FolderIndex]) -> Changes:
        """It starts over if an index turns out damaged."""
        for _ in indexes:
            with contextlib.suppress(DamagedIndexError):
                return self._attempt(indexes)
            self.changes, self.done = dataclasses.replace(self.changes, indexed=0, errors=[]), 0
        return self._attempt(indexes)

    def _attempt(self, indexes: Sequence[FolderIndex]) -> Changes:
        with self._rebuilding, contextlib.ExitStack() as claims:
            for index in indexes:
                if index.database.damage:
                    self._rebuilding.enter_context(index.database.rebuilding())
            own = [index for index in indexes if claims.enter_context(index.database.claimed())]
            self.changes.busy = [index.root for index in indexes if index not in own]
            for root in self.changes.busy:
                message = f"{root}: another process is indexing it, so only the videos that it has done are found."
                warnings.warn(message, InputWarning, stacklevel=1)
            try:
                self._update(own)
            except _Cancelled:
                self.changes.cancelled = True
        return self.changes

    def _update(self, indexes: Sequence[FolderIndex]) -> None:
        files = [file for index in indexes for file in self._changed(index)]
        self.total = len(files)
        if unread := [file for place, file in enumerate(files) if not self._read(file, place / len(files))]:
            self._extract(unread)
        for index in indexes:
            index.database.drop_unused()
            self._embed_the_rest(index)
            index.mark_used()
        if self.transcriber:
            self._transcribe(self.transcriber, indexes)

    def _step(self, stage: str, path: Path, fraction: float) -> None:
        if self.cancel and self.cancel.is_set():
            raise _Cancelled
        if stage != "reading":  # all that was at hand is back, and searches should not wait for hours
            self._rebuilding.close()
        if self.progress:
            self.progress(Progress(stage, path, self.done, self.total, fraction, self._estimates[stage](fraction)))

    def _changed(self, index: FolderIndex) -> list[_Pending]:
        """The files that need work. They count as not indexed at once, and those that are gone as absent."""
        known, files, records, folders = {record.name: record for record in index.files()}, [], [], set()
        for path, beside in listed(index.root).items():
            name, stamp = path.relative_to(index.folder).as_posix(), _stamp([path, *beside])
            record = known.pop(name, FileRecord(name))
            if record.footage:
                folders.add(posixpath.dirname(name))
            if record.footage and stamp and record.stamp == stamp and not _is_heard_since(record):
                if record.away_since:
                    records.append(record._replace(away_since=None))
                    self.changes.indexed += 1
                continue
            files.append(_Pending(index.database, path, name, stamp, beside))
            if record.stamp or not record.footage:  # one that was too new for a stamp stays while it is looked at again
                records.append(FileRecord(name))
        index.database.set_files((), records)
        self._let_go(index, known.values(), folders)
        return files

    def _let_go(self, index: FolderIndex, missing: Iterable[FileRecord], folders: set[str]) -> None:
        """Drop files that were deleted, and keep for a while those whose drive may only be unmounted.

        Args:
            folders: Those in which some known file is still there.
        """
        gone, away, now = [], [], time.time()
        for record in missing:
            name = record.name
            self.changes.removed += not record.away_since
            is_deleted = posixpath.dirname(name) in folders and not os.path.lexists(index.folder / name)
            has_expired = now - (record.away_since or now) > _AWAY_SECONDS
            if is_deleted or has_expired or not (record.footage and index.is_persistent):
                gone.append(name)
            elif not record.away_since:
                away.append(record._replace(away_since=now))
        index.database.set_files(gone, away)

    @contextlib.contextmanager
    def _noting_failure(self, file: _Pending) -> Iterator[None]:
        try:
            try:
                yield
            except OSError as error:
                raise InputError(f"{file.path}: {error.strerror}. Check the file and its permissions.") from None
        except WriteError:
            raise
        except InputError as error:
            file.database.put(FileRecord(file.name, error=str(error)))
            self.changes.errors.append(error)
            self.done += 1

    def _read(self, file: _Pending, fraction: float) -> bool:
        """Index a file whose rows are at hand. False if it needs the extractor or the feature store."""
        self._step("reading", file.path, fraction)
        with self._noting_failure(file):
            if not os.path.isfile(file.path):
                raise InputError(f"{file.path}: no such file. Check the path.")
            fingerprint = cache.fingerprint(file.path)
            if footage := file.database.footage(fingerprint):
                self._put(file, footage)
            elif is_features(file.path):
                self._add(file, fingerprint, open_features(file.path))
            else:
                file.database.set_files((), [FileRecord(file.name)])
                return False
        return True

    def _extract(self, files: list[_Pending]) -> None:
        by_path: dict[Path, list[_Pending]] = {}
        for file in files:
            by_path.setdefault(file.path, []).append(file)
        outcomes = self.predictor.source.outcomes(by_path, lambda now: self._step(now.stage, now.path, now.fraction))
        with contextlib.closing(outcomes):
            for path, rows, is_fresh in outcomes:
                self.changes.extracted += is_fresh
                for file in by_path[path]:
                    with self._noting_failure(file):
                        if isinstance(rows, InputError):
                            raise rows
                        assert rows.info
                        self._add(file, rows.info.source, rows)
                if not self.changes.extracted:
                    self._step("reading", path, self.done / self.total)

    def _add(self, file: _Pending, fingerprint: str, rows: Rows) -> None:
        duration = self.predictor.checked_duration(rows, self.duration)
        own_rate = rows.info.row_seconds if rows.info else duration / len(rows)
        row_seconds = self.predictor.model.data_preprocessor.row_seconds or own_rate
        self._put(file, file.database.add_footage(fingerprint, rows, row_seconds, duration))

    def _embed_the_rest(self, index: FolderIndex) -> None:
        """The videos that were indexed for another model."""
        if self.embedder:
            model = index.database.embedder_id(self.embedder.signature)
            done = index.database.embedded(model)
            rest = [
                (file.name, file.footage) for file in index.videos() if file.footage and file.footage.id not in done
            ]
            for place, (name, footage) in enumerate(rest):
                self._step("reading", index.folder / name, place / len(rest))
                index.database.embeddings(footage, model, self.embedder)

    def _put(self, file: _Pending, footage: Footage) -> None:
        tracks, has_sound = subtitles.Speech([], False) if is_features(file.path) else subtitles.inside(file.path)
        stamp, database = file.stamp, file.database
        for path in file.subtitles:
            try:
                tracks.append(subtitles.parse(decoded(read_bytes(path), path), path))
            except InputError as error:
                warnings.warn(f"{error} It is left out.", InputWarning, stacklevel=1)
                stamp = ""  # so that this is said until it is mended
        speech = "subtitles" if any(tracks) else "unheard" if has_sound else ""
        if speech == "unheard" and (transcript := stored_transcript(footage.fingerprint)):
            tracks, speech = [transcript.cues], "transcript"
        if self.embedder:
            database.embeddings(footage, database.embedder_id(self.embedder.signature), self.embedder)
        database.put(FileRecord(file.name, stamp, footage, speech), [cues for cues in tracks if cues])
        self.changes.indexed += 1
        self.done += 1

    def _transcribe(self, transcriber: Transcriber, indexes: Sequence[FolderIndex]) -> None:
        todo = [
            (index, file, file.footage)
            for index in indexes
            for file in index.videos()
            if file.footage
            and (file.speech == "unheard" or (file.speech == "transcript" and not transcriber.has_done(file.footage)))
        ]
        self.done, self.total = 0, len(todo)
        done, total = 0.0, sum(footage.duration for _, _, footage in todo)
        for index, file, footage in todo:
            path = index.folder / file.name

            def watch(second: float, path: Path = path, done: float = done) -> None:
                self._step("transcribing", path, (done + second) / total)

            transcriber.load()  # a model that cannot be had is no fault of a video
            try:
                cues = transcriber(path, footage, watch)
            except InputError as error:
                self.changes.errors.append(error)
            else:
                index.database.put(file._replace(speech="transcript"), [cues])
                self.changes.transcribed += 1
            done, self.done = done + footage.duration, self.done + 1
