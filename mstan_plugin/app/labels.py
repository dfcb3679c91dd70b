"""The moments that users mark as right, in a folder that is all that `mstan train` needs.

`labels.jsonl` has a line for each video and sentence. `.videos` has a link to each labelled video, or a copy if it was
an upload. That folder is hidden so that a library around it does not list those videos twice.
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from .. import cache
from ..datasets.annotations import parse_query
from ..datasets.readers import jsonl
from ..datasets.readers.spreadsheet import RowParser
from ..datasets.readers.times import TimeParser
from ..errors import InputError, WriteError
from ..files import PathLike, replacing
from ..search.index.folder import LibraryVideo
from ..structures.query import Span, tidied
from ..video.decoding import Video
from ..video.names import NameIndex

_LINE = re.compile(r"[^\s\ufeff][^\r\n]*")
_LINE_END = re.compile(r"[ \t]*(\r\n?|\n)?")


class _SavedLabel(NamedTuple):
    """A query of the file.

    Attributes:
        fingerprint, duration: What its video is known by, under any name. A line that a user added may lack them.
        value, start, end: The JSON that it was read from, and where in the text that lies.
    """

    vid: str
    sentence: str
    windows: tuple[Span, ...]
    fingerprint: str | None
    duration: float
    value: Any
    start: int
    end: int


def _labels_in(value: Any, start: int, end: int) -> Iterator[_SavedLabel]:
    items, rows = value if isinstance(value, list) else [value], RowParser(TimeParser())
    for record in jsonl.records((("", item) for item in items), "", rows):
        query, fingerprint = parse_query(record, rows.times, "0"), record.values.get("fingerprint")
        known_by, sentence = str(fingerprint) if fingerprint and query.duration else None, tidied(query.text)
        yield _SavedLabel(query.vid, sentence, query.windows, known_by, query.duration or 0, value, start, end)


def _parse(text: str) -> list[_SavedLabel]:
    """What the reader of annotations accepts. It gets a value at a time, so that a broken line hides no other."""
    labels: list[_SavedLabel] = []
    decoder, end = json.JSONDecoder(), 0
    while line := _LINE.search(text, end):
        end = line.end()
        with contextlib.suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, line.start())
            labels += _labels_in(value, line.start(), end)
    # A line without a fingerprint is about the linked video that training would take for its name.
    linked = {label.vid: label for label in labels if label.fingerprint}
    names = NameIndex((vid, vid) for vid in linked)
    for i, label in enumerate(labels):
        if not label.fingerprint and len(vids := names.find(label.vid)) == 1:
            known = linked[vids[0]]
            labels[i] = label._replace(vid=known.vid, fingerprint=known.fingerprint, duration=known.duration)
    return labels


def _with_videos(
    labels: Sequence[_SavedLabel], videos: Sequence[LibraryVideo]
) -> Iterator[tuple[_SavedLabel, LibraryVideo]]:
    """Labels with their videos: by fingerprint, or without one by name. Only videos of a fitting duration are read."""
    durations = {round(label.duration) for label in labels if label.fingerprint}
    for video in videos:
        if video.duration and round(video.duration) in durations and video.path.is_file():
            fingerprint = cache.fingerprint(video.path)
            yield from ((label, video) for label in labels if label.fingerprint == fingerprint)
    if named := [label for label in labels if not label.fingerprint]:
        names = NameIndex((video, os.path.abspath(video.path)) for video in videos)
        yield from ((label, found[0]) for label in named if len(found := names.find(label.vid)) == 1)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


class LabelStore:
    """Several threads and servers may share the folder. It is made by the first label."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        self.file, self.videos = self.folder / "labels.jsonl", self.folder / ".videos"
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{folder}: is a file. Give `labels` a folder.")

    @property
    def command(self) -> str:
        """The one that trains on these, from the folder in which the service was started."""
        data = "--train-ann", str(self.file), "--videos", str(self.videos)
        return shlex.join(["mstan", "train", "mstrm-small_custom", *data])

    def _text(self) -> str:
        try:
            return self.file.read_bytes().decode(errors="surrogateescape")  # so that every byte is written back
        except FileNotFoundError:
            return ""

    def count(self) -> tuple[int, int]:
        """How many moments there are, and in how many videos."""
        labels = [label for label in _parse(self._text()) if label.windows]
        return sum(len(label.windows) for label in labels), len({label.vid for label in labels})

    def _vid(self, video: LibraryVideo) -> str:
        """A video's name in the labels: the one that it has, or else its own, with a number if that is another's."""
        fingerprint = cache.fingerprint(video.path)
        taken = {label.vid: label.fingerprint for label in self._linked()}

        def is_free(name: str) -> bool:
            kept = self.videos / name
            return name not in taken and (not kept.exists() or cache.fingerprint(kept) == fingerprint)

        stem, ending = os.path.splitext(video.name)
        names = itertools.chain([video.name], (f"{stem}-{place}{ending}" for place in itertools.count(2)))
        return next((vid for vid, own in taken.items() if own == fingerprint), None) or next(filter(is_free, names))

    def _linked(self) -> list[_SavedLabel]:
        """The labels whose video belongs in `.videos`. A `vid` that leads out of it never gets a link."""
        labels = (label for label in _parse(self._text()) if label.fingerprint)
        return [label for label in labels if not (os.path.isabs(label.vid) or ".." in Path(label.vid).parts)]

    def find(self, query: str, videos: Sequence[LibraryVideo]) -> list[tuple[LibraryVideo, Span]]:
        """The saved moments of a sentence in these videos."""
        sentence = tidied(query)
        labels = [label for label in _parse(self._text()) if label.sentence == sentence]
        return [(video, window) for label, video in _with_videos(labels, videos) for window in label.windows]

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.videos.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                yield
        except OSError as error:
            raise WriteError(
                f"{self.folder}: the label cannot be saved ({error.strerror}). "
                "Check the free space and the permissions, or start with another --labels."
            ) from None

    def _keep(self, video: LibraryVideo, vid: str, is_upload: bool) -> None:
        kept = self.videos / vid
        if kept.exists():
            return
        kept.unlink(missing_ok=True)  # a link to where the video used to be
        kept.parent.mkdir(parents=True, exist_ok=True)
        if not is_upload:
            with contextlib.suppress(OSError):  # some file systems have no links
                return kept.symlink_to(os.path.abspath(video.path))
        with replacing(kept) as scratch:
            shutil.copyfile(video.path, scratch)
            _flush(scratch)

    def _rewritten(self, text: str, label: _SavedLabel, windows: list[Span], duration: float) -> str:
        """The text with other moments in a label's line, or without that line if none is left."""
        if not isinstance(label.value, dict) or all(isinstance(item, dict) for item in label.value.values()):
            raise InputError(f"{self.file}: this moment is in a JSON list or table. Give it a line of its own.")
        before, after = text[: label.start], text[label.end :]
        if windows:
            return before + json.dumps(jsonl.with_windows(label.value, windows, duration)) + after
        return before + _LINE_END.sub("", after, count=1)

    def change(
        self, video: LibraryVideo, query: str, old: Span | None, new: Span | None, videos: Sequence[LibraryVideo]
    ) -> None:
        """Add, correct or take back a moment, in its line alone. All moments of a sentence share a line.

        Args:
            videos: All that a user's own line could mean by a name.
        """
        with self._locked():
            text, sentence, fingerprint = self._text(), tidied(query), cache.fingerprint(video.path)
            if "\0" in text:
                raise InputError(f"{self.file}: not UTF-8 text, so a label cannot be added. Save the file as UTF-8.")
            labels = [label for label in _parse(text) if label.sentence == sentence]
            own = [label for label in labels if label.fingerprint == fingerprint]
            named = _with_videos([label for label in labels if not label.fingerprint], videos)
            own += [label for label, its_video in named if its_video.id == video.id]
            holding = [label for label in own if old in label.windows]
            if not holding and (new is None or any(new in label.windows for label in own)):
                return
            duration = video.duration or Video(video.path).measure()
            if lines := holding or [label for label in own if "relevant_windows" in label.value]:
                windows = sorted({*lines[0].windows} - {old} | ({new} if new else set()))
                text = self._rewritten(text, lines[0], windows, duration)
            else:
                line = {"vid": self._vid(video), "query": query, "duration": duration, "fingerprint": fingerprint}
                text += "\n" if text and not text.endswith("\n") else ""
                text += json.dumps(line | {"relevant_windows": [new]}) + "\n"
            with replacing(self.file) as scratch:
                scratch.write_bytes(text.encode(errors="surrogateescape"))
                _flush(scratch)

    def keep_video(self, video: LibraryVideo, is_upload: bool) -> None:
        """Put a video into `.videos`, ahead of its first label."""
        with self._locked():
            self._keep(video, self._vid(video), is_upload)

    def relink(self, videos: Sequence[LibraryVideo]) -> None:
        """Mend the links to labelled videos that have been moved or renamed, and are among these."""
        lost = {label.vid: label for label in self._linked() if not (self.videos / label.vid).exists()}
        for label, video in _with_videos(list(lost.values()), videos):
            with self._locked():
                self._keep(video, label.vid, is_upload=False)
