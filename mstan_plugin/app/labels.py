"""The moments that users mark as right, in a folder that is all that `mstan train` needs.

`labels.jsonl` has a line for each video and sentence. `.videos` has a link to each labelled video, or a copy if it was
an upload. That folder is hidden so that a library around it does not list those videos twice.
"""

import codecs
import contextlib
import functools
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

from ..datasets.annotations import parse_query, why_no_label
from ..datasets.readers import jsonl, label_studio
from ..datasets.readers.spreadsheet import RowParser
from ..datasets.readers.times import TimeParser
from ..errors import InputError, WriteError
from ..files import PathLike, replacing
from ..search.index.folder import LibraryVideo
from ..structures.query import Span, tidied
from ..video.decoding import Video
from ..video.fingerprints import Fingerprint, FootageIndex
from ..video.names import NameIndex

_LINE = re.compile(r"[^\s\ufeff][^\r\n]*")
_LINE_END = re.compile(r"[ \t]*(\r\n?|\n)?")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_BIG_ENDIAN = {codecs.BOM_UTF16_BE: "utf-16-be", b"\0\0": "utf-32-be"}  # Python would write the other order back


class _SavedLabel(NamedTuple):
    """A query of the file.

    Attributes:
        fingerprint: What its video is known by, under any name. A line that a user added may lack it.
        value, start, end: The JSON that it was read from, and where in the text that lies.
    """

    vid: str
    sentence: str
    windows: tuple[Span, ...]
    fingerprint: Fingerprint | None
    value: Any
    start: int
    end: int


def _labels_in(value: Any, start: int, end: int) -> Iterator[_SavedLabel]:
    items, rows = value if isinstance(value, list) else [value], RowParser(TimeParser())
    for record in jsonl.records((("", item) for item in items), "", rows):
        if not why_no_label(record):
            query = parse_query(record, rows.times, "0")
            fingerprint = Fingerprint.parse(record.values.get("fingerprint"), query.duration)
            yield _SavedLabel(query.vid, tidied(query.text), query.windows, fingerprint, value, start, end)


@functools.lru_cache(1)  # one request asks several times
def _parse(text: str) -> Sequence[_SavedLabel]:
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
            labels[i] = label._replace(vid=known.vid, fingerprint=known.fingerprint)
    return labels


def _with_videos(
    labels: Sequence[_SavedLabel], videos: Sequence[LibraryVideo]
) -> Iterator[tuple[_SavedLabel, LibraryVideo]]:
    """Labels with their videos: by footage, or without a fingerprint by name."""
    footage = FootageIndex((video, video.path, video.duration) for video in videos if video.duration)
    names = NameIndex((video, os.path.abspath(video.path)) for video in videos)
    for label in labels:
        if label.fingerprint:
            yield from ((label, video) for video in footage.find(label.fingerprint))
        elif len(found := names.find(label.vid)) == 1:
            yield label, found[0]


def _encoding(data: bytes) -> tuple[str, str]:
    """The codec and the error handler under which a file's bytes are written back as they were."""
    encoding = _BIG_ENDIAN.get(data[:2]) or json.detect_encoding(data)
    return encoding, "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"


def _takes_lines(text: str) -> bool:
    """Whether a file is still labels with one more line of ours. A table or Label Studio's export would not be."""
    first = text.lstrip("\ufeff \t\r\n")
    with contextlib.suppress(ValueError, RecursionError):
        value = json.JSONDecoder().raw_decode(first)[0]
        if any(map(label_studio.is_task, value if isinstance(value, list) else [value])):
            return False
    return first[:1] in "{[" or bool(_parse(text))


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

    def _read(self) -> tuple[str, tuple[str, str]]:
        """The text, and how to encode it again."""
        try:
            data = self.file.read_bytes()
            return data.decode(*_encoding(data)), _encoding(data)
        except FileNotFoundError:
            return "", _encoding(b"")
        except UnicodeError:
            raise InputError(f"{self.file}: is damaged, or mixes encodings. Save it again as UTF-8.") from None

    def _labels(self) -> Sequence[_SavedLabel]:
        return _parse(self._read()[0])

    def count(self) -> tuple[int, int]:
        """How many moments there are, and in how many videos."""
        labels = [label for label in self._labels() if label.windows]
        return sum(len(label.windows) for label in labels), len({label.vid for label in labels})

    def _vid(self, video: LibraryVideo) -> str:
        """A video's name in the labels: the one that it has, or else its own, with a number if that is another's."""
        fingerprint = Fingerprint.of(video.path)
        taken = {label.vid: label.fingerprint for label in self._linked()}

        def is_free(name: str) -> bool:
            kept = self.videos / name
            return name not in taken and (not kept.exists() or fingerprint.is_of(kept))

        stem, ending = os.path.splitext(video.name)
        names = itertools.chain([video.name], (f"{stem}-{place}{ending}" for place in itertools.count(2)))
        own = (vid for vid, theirs in taken.items() if theirs and theirs.matches(fingerprint))
        return next(itertools.chain(own, filter(is_free, names)))

    def _linked(self) -> list[_SavedLabel]:
        """The labels whose video belongs in `.videos`. A `vid` that leads out of it never gets a link."""
        labels = (label for label in self._labels() if label.fingerprint)
        return [label for label in labels if not (os.path.isabs(label.vid) or ".." in Path(label.vid).parts)]

    def find(self, query: str, videos: Sequence[LibraryVideo]) -> list[tuple[LibraryVideo, Span]]:
        """The saved moments of a sentence in these videos."""
        sentence = tidied(query)
        labels = [label for label in self._labels() if label.sentence == sentence]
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
        if Fingerprint.of(video.path).is_of(kept):
            return
        if kept.exists() and not kept.is_symlink():  # it may be the only copy
            raise InputError(f"{kept}: is not the video that was labelled under this name. Move it elsewhere.")
        kept.unlink(missing_ok=True)  # a link to where the video used to be
        kept.parent.mkdir(parents=True, exist_ok=True)
        if not is_upload:
            with contextlib.suppress(OSError):  # some file systems have no links
                return kept.symlink_to(os.path.abspath(video.path))
        with replacing(kept) as scratch:
            scratch.touch(0o600)  # as private as the upload
            shutil.copyfile(video.path, scratch)
            _flush(scratch)

    def _rewritten(self, text: str, label: _SavedLabel, windows: list[Span], duration: float, keys: dict) -> str:
        """The text with other moments and these keys in a label's line, or without that line if no moment is left."""
        if _NOT_UTF8.search(text, label.start, label.end):
            raise InputError(f"{self.file}: this moment's line is not UTF-8. Save the file as UTF-8.")
        if not isinstance(label.value, dict) or all(isinstance(item, dict) for item in label.value.values()):
            raise InputError(f"{self.file}: this moment is in a JSON list or table. Give it a line of its own.")
        before, after = text[: label.start], text[label.end :]
        if windows:
            return before + json.dumps(jsonl.with_windows(label.value, windows, duration) | keys) + after
        return before + _LINE_END.sub("", after, count=1)

    def change(
        self, video: LibraryVideo, query: str, old: Span | None, new: Span | None, videos: Sequence[LibraryVideo]
    ) -> None:
        """Add, correct or take back a moment, in its line alone. All moments of a sentence share a line.

        Args:
            videos: All that a user's own line could mean by a name.
        """
        with self._locked():
            (text, encoding), sentence = self._read(), tidied(query)
            if not _takes_lines(text):
                raise InputError(
                    f"{self.file}: not JSON Lines, so a label cannot be added. Move it out of this folder."
                )
            duration = video.duration or Video(video.path).measure()
            videos = [video._replace(duration=duration), *(other for other in videos if other.id != video.id)]
            labels = [label for label in _parse(text) if label.sentence == sentence]
            own = [label for label, its_video in _with_videos(labels, videos) if its_video.id == video.id]
            holding = [label for label in own if old in label.windows]
            if not holding and (new is None or any(new in label.windows for label in own)):
                return
            keys = {"vid": self._vid(video), "fingerprint": str(Fingerprint.of(video.path))} if new else {}
            if lines := holding or [label for label in own if "relevant_windows" in label.value]:
                windows = sorted({*lines[0].windows} - {old} | ({new} if new else set()))
                text = self._rewritten(text, lines[0], windows, duration, keys)
            else:
                text += "\n" if text.strip("\ufeff") and not text.endswith("\n") else ""
                text += json.dumps(keys | {"query": query, "duration": duration, "relevant_windows": [new]}) + "\n"
            with replacing(self.file) as scratch:
                scratch.write_bytes(text.encode(*encoding))
                _flush(scratch)

    def keep_video(self, video: LibraryVideo, is_upload: bool) -> None:
        """Put a video into `.videos`, ahead of its first label."""
        with self._locked():
            self._keep(video, self._vid(video), is_upload)

    def relink(self, videos: Sequence[LibraryVideo]) -> None:
        """Mend the links to labelled videos that have been moved or renamed, and are among these."""
        linked = {label.vid: label for label in self._linked()}.values()
        lost = [label for label in linked if label.fingerprint and not label.fingerprint.is_of(self.videos / label.vid)]
        for label, video in _with_videos(lost, videos):
            with self._locked():
                self._keep(video, label.vid, is_upload=False)
