"""Bringing indexes up to date with their folders."""

import collections
import contextlib
import dataclasses
import os
import threading
import warnings
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ... import cache
from ...apis.inferencer import GroundingInferencer
from ...datasets.readers.text import decoded, read_bytes
from ...errors import InputError, InputWarning, WriteError
from ...extraction import pipeline
from ...extraction.source import Outcome
from ...features import checks
from ...features.rows import SUFFIXES, Rows, open_features
from ...video import formats, subtitles
from ...video.decoding import Video
from ...video.discovery import Listing, list_folder, warn_of_skipped
from ..progress import Estimate, Progress
from .database import Content, Entry
from .folder import Shelf
from .scoring import Scorer
from .transcription import Transcriber, stored_transcript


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


class _File(NamedTuple):
    shelf: Shelf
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


def _seconds(path: Path) -> float:
    try:
        return max(Video(path).duration, 1.0)
    except InputError:
        return 1.0


class Update:
    """One update. See `Library.update` for its arguments."""

    def __init__(
        self,
        inferencer: GroundingInferencer,
        scorer: Scorer | None = None,
        duration: float | None = None,
        transcriber: Transcriber | None = None,
        progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        self.inferencer, self.scorer, self.duration = inferencer, scorer or Scorer(inferencer.model), duration
        self.transcriber, self.progress, self.cancel = transcriber, progress, cancel
        self.changes, self.done, self.total = Changes(), 0, 0
        self._estimates: dict[str, Estimate] = collections.defaultdict(Estimate)

    def run(self, shelves: Sequence[Shelf]) -> Changes:
        with contextlib.ExitStack() as claims:
            own = [shelf for shelf in shelves if claims.enter_context(shelf.index.claimed())]
            self.changes.busy = [shelf.root for shelf in shelves if shelf not in own]
            for root in self.changes.busy:
                message = f"{root}: another process is indexing it, so only the videos that it has done are found."
                warnings.warn(message, InputWarning, stacklevel=1)
            try:
                self._update(own)
            except _Cancelled:
                self.changes.cancelled = True
        return self.changes

    def _update(self, shelves: Sequence[Shelf]) -> None:
        files = [file for shelf in shelves for file in self._changed(shelf)]
        self.total = len(files)
        self._extract([file for place, file in enumerate(files) if not self._read(file, place / len(files))])
        for shelf in shelves:
            shelf.index.drop_unused()
            self._code_the_rest(shelf)
        if self.transcriber:
            self._transcribe(self.transcriber, shelves)

    def _step(self, stage: str, path: Path, fraction: float) -> None:
        if self.cancel and self.cancel.is_set():
            raise _Cancelled
        if self.progress:
            self.progress(Progress(stage, path, self.done, self.total, fraction, self._estimates[stage](fraction)))

    def _changed(self, shelf: Shelf) -> list[_File]:
        """The files that need work. They leave the index at once, and so do those that are gone."""
        known, files, stale = {entry.name: entry for entry in shelf.index.entries()}, [], []
        for path, beside in listed(shelf.root).items():
            name, stamp = path.relative_to(shelf.folder).as_posix(), _stamp([path, *beside])
            entry = known.pop(name, Entry(name))
            if entry.content and stamp and entry.stamp == stamp:
                continue
            files.append(_File(shelf, path, name, stamp, beside))
            if entry.stamp or not entry.content:  # one that was too new for a stamp stays while it is looked at again
                stale.append(name)
        shelf.index.set_files(known, stale)
        self.changes.removed += len(known)
        return files

    @contextlib.contextmanager
    def _noting_failure(self, file: _File) -> Iterator[None]:
        try:
            try:
                yield
            except OSError as error:
                raise InputError(f"{file.path}: {error.strerror}. Check the file and its permissions.") from None
        except WriteError:
            raise
        except InputError as error:
            file.shelf.index.put(Entry(file.name, error=str(error)))
            self.changes.errors.append(error)
            self.done += 1

    def _read(self, file: _File, fraction: float) -> bool:
        """Index a file whose rows are at hand. False if it needs the extractor or the feature store."""
        self._step("reading", file.path, fraction)
        with self._noting_failure(file):
            if not os.path.isfile(file.path):
                raise InputError(f"{file.path}: no such file. Check the path.")
            fingerprint = cache.fingerprint(file.path)
            if content := file.shelf.index.content(fingerprint):
                self._put(file, content)
            elif is_features(file.path):
                self._add(file, fingerprint, open_features(file.path))
            else:
                file.shelf.index.set_files((), [file.name])
                return False
        return True

    def _outcomes(self, videos: Collection[Path]) -> Generator[Outcome]:
        """The feature source's, with progress in seconds of video."""
        waiting = set(videos)
        seconds: dict[Path, float] = {}  # of the videos that the store lacks
        reached: dict[Path, float] = {}
        done = total = 0.0

        def watch(path: Path, second: float) -> None:
            nonlocal done, total
            if not seconds:
                seconds.update((each, _seconds(each)) for each in waiting)
                total = sum(seconds.values())
            second = min(second, seconds.get(path, 0.0))
            done, reached[path] = done + second - reached.get(path, 0.0), second
            self._step("extracting", path, min(done / total, 1.0))

        outcomes: Any = self.inferencer.source.outcomes(list(videos))
        with pipeline.watched(watch), contextlib.closing(outcomes):
            for outcome in outcomes:
                waiting.remove(outcome.video)
                self.changes.extracted += outcome.fresh
                yield outcome
                if not seconds:
                    self._step("reading", outcome.video, self.done / self.total)

    def store(self, videos: Collection[Path]) -> None:
        """Only see to it that the feature store has these."""
        self.total = len(videos)
        for _ in self._outcomes(videos):
            self.done += 1

    def _extract(self, files: list[_File]) -> None:
        by_path: dict[Path, list[_File]] = {}
        for file in files:
            by_path.setdefault(file.path, []).append(file)
        with contextlib.closing(self._outcomes(by_path)) as outcomes:
            for path, rows, _ in outcomes if files else ():
                for file in by_path[path]:
                    with self._noting_failure(file):
                        if isinstance(rows, InputError):
                            raise rows
                        assert rows.info
                        self._add(file, rows.info.source, rows)

    def _add(self, file: _File, fingerprint: str, rows: Rows) -> None:
        duration = self.inferencer.duration_of(rows, self.duration)
        expected = self.inferencer.model.data_preprocessor.expected
        checks.check_rows(rows, expected, duration)
        row_seconds = expected.row_seconds or (rows.info.row_seconds if rows.info else duration / len(rows))
        self._put(file, file.shelf.index.add_content(fingerprint, rows, row_seconds, duration))

    def _code(self, shelf: Shelf, content: Content) -> None:
        if shelf.is_folder and self.scorer.probe is not None:
            shelf.index.codes(content, shelf.key_set(self.scorer), self.scorer.codes)

    def _code_the_rest(self, shelf: Shelf) -> None:
        """Give keys to the videos that were indexed for another model."""
        if shelf.is_folder and self.scorer.probe is not None:
            coded = shelf.index.coded(shelf.key_set(self.scorer))
            rest = [(video, content) for video, content, _ in shelf.items() if content and content.id not in coded]
            for place, (video, content) in enumerate(rest):
                self._step("reading", video.path, place / len(rest))
                self._code(shelf, content)

    def _put(self, file: _File, content: Content) -> None:
        tracks, has_sound = subtitles.Speech([], False) if is_features(file.path) else subtitles.inside(file.path)
        stamp = file.stamp
        for path in file.subtitles:
            try:
                tracks.append(subtitles.parse(decoded(read_bytes(path), path), path))
            except InputError as error:
                warnings.warn(f"{error} It is left out.", InputWarning, stacklevel=1)
                stamp = ""  # so that this is said until it is mended
        speech = "subtitles" if any(tracks) else "unheard" if has_sound else ""
        if speech == "unheard" and (transcript := stored_transcript(content.fingerprint)):
            tracks, speech = [transcript.cues], "transcript"
        self._code(file.shelf, content)
        file.shelf.index.put(Entry(file.name, stamp, content, speech), [cues for cues in tracks if cues])
        self.changes.indexed += 1
        self.done += 1

    def _transcribe(self, transcriber: Transcriber, shelves: Sequence[Shelf]) -> None:
        todo = [
            (shelf, entry, entry.content)
            for shelf in shelves
            for entry in shelf.index.entries()
            if entry.content
            and (entry.speech == "unheard" or (entry.speech == "transcript" and transcriber.differs(entry.content)))
        ]
        self.done, self.total = 0, len(todo)
        done, total = 0.0, sum(content.duration for _, _, content in todo)
        for shelf, entry, content in todo:
            path = shelf.folder / entry.name

            def watch(second: float, path: Path = path, done: float = done) -> None:
                self._step("transcribing", path, (done + second) / total)

            transcriber.load()  # a model that cannot be had is no fault of a video
            try:
                shelf.index.put(entry._replace(speech="transcript"), [transcriber(path, content, watch)])
                self.changes.transcribed += 1
            except InputError as error:
                self.changes.errors.append(error)
            done, self.done = done + content.duration, self.done + 1
