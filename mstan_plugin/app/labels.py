"""The moments that users mark as right, in a folder that is all that `mstan train` needs.

`labels.jsonl` has a line for each video and sentence. `.videos` has a link to each labelled video, or a copy if it was
an upload. That folder is hidden so that a library around it does not list those videos twice.
"""

import contextlib
import itertools
import json
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from .. import cache
from ..datasets.readers.records import number, spans
from ..errors import InputError, WriteError
from ..files import PathLike, replacing
from ..search.index.folder import LibraryVideo
from ..structures.query import Span, tidied
from ..video.decoding import Video


class _Content(NamedTuple):
    """What a video is known by, under any name and in any place."""

    duration: float
    fingerprint: str


class _Line(NamedTuple):
    """A line of the file. One that is not in our form has no `vid`, and is only ever copied."""

    text: bytes
    vid: str | None = None
    query: str = ""
    windows: tuple[Any, ...] = ()
    content: _Content | None = None

    def is_about(self, vid: str, query: str) -> bool:
        return self.vid == vid and tidied(self.query) == tidied(query)


def _leads_out(vid: Path) -> bool:
    return vid.is_absolute() or ".." in vid.parts


def _parsed(text: bytes) -> _Line:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        record = json.loads(text)
        if isinstance(record["query"], str) and not _leads_out(Path(record["vid"])):
            content = None
            if "fingerprint" in record:
                content = _Content(number(record["duration"], ""), str(record["fingerprint"]))
            return _Line(text, record["vid"], record["query"], tuple(spans(record["relevant_windows"], "")), content)
    return _Line(text)


def _matched(lines: Sequence[_Line], videos: Iterable[LibraryVideo]) -> Iterator[tuple[str, LibraryVideo]]:
    """The videos that lines are about, each with its `vid`. Only those of a fitting duration are read."""
    vids = {line.content.fingerprint: line.vid for line in lines if line.content}
    durations = {round(line.content.duration) for line in lines if line.content}
    for video in videos:
        may_fit = video.duration and round(video.duration) in durations and video.path.is_file()
        if may_fit and (vid := vids.get(cache.fingerprint(video.path))):
            yield vid, video


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


class Labels:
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

    def _lines(self) -> list[_Line]:
        try:
            return [_parsed(text) for text in self.file.read_bytes().splitlines()]
        except FileNotFoundError:
            return []

    def count(self) -> tuple[int, int]:
        """How many moments there are, and in how many videos."""
        lines = [line for line in self._lines() if line.windows]
        return sum(len(line.windows) for line in lines), len({line.vid for line in lines})

    def _vid(self, video: LibraryVideo) -> str:
        """A video's name in the labels: the one that it has, or else its own, with a number if that is another's."""
        fingerprint = cache.fingerprint(video.path)
        taken = {line.vid: line.content.fingerprint for line in self._lines() if line.vid and line.content}

        def is_free(name: str) -> bool:
            kept = self.videos / name
            return name not in taken and (not kept.exists() or cache.fingerprint(kept) == fingerprint)

        stem, ending = os.path.splitext(video.name)
        names = itertools.chain([video.name], (f"{stem}-{place}{ending}" for place in itertools.count(2)))
        return next((vid for vid, own in taken.items() if own == fingerprint), None) or next(filter(is_free, names))

    def find(self, query: str, videos: Iterable[LibraryVideo]) -> list[tuple[LibraryVideo, Span]]:
        """The saved moments of a sentence in these videos."""
        wanted = tidied(query)
        lines = [line for line in self._lines() if tidied(line.query) == wanted]
        pairs = itertools.product(_matched(lines, videos), lines)
        return [(video, window) for (vid, video), line in pairs if line.vid == vid for window in line.windows]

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

    def _change(self, video: LibraryVideo, vid: str, query: str, old: Span | None, new: Span | None) -> None:
        """Rewrite the one line that is concerned. All moments of a sentence share it, so none counts as wrong."""
        lines = self._lines()
        own = [place for place, line in enumerate(lines) if line.is_about(vid, query)]
        if not own:
            own = [len(lines)]
            content = _Content(video.duration or Video(video.path).measure(), cache.fingerprint(video.path))
            lines.append(_Line(json.dumps({"vid": vid, "query": query, **content._asdict()}).encode()))
        place = next((place for place in own if old in lines[place].windows), own[0])
        windows = sorted({*lines[place].windows} - {old} | ({new} if new else set()))
        texts = [line.text for line in lines]
        if windows:
            texts[place] = json.dumps(json.loads(texts[place]) | {"relevant_windows": windows}).encode()
        else:
            del texts[place]
        with replacing(self.file) as scratch:
            scratch.write_bytes(b"".join(text + b"\n" for text in texts))
            _flush(scratch)

    def save(
        self, video: LibraryVideo, query: str, window: Span, replaces: Span | None = None, is_upload: bool = False
    ) -> None:
        """Add a moment, or put it in the place of the one that it corrects."""
        with self._locked():
            vid = self._vid(video)
            self._keep(video, vid, is_upload)
            self._change(video, vid, query, replaces, window)

    def remove(self, video: LibraryVideo, query: str, window: Span) -> None:
        with self._locked():
            self._change(video, self._vid(video), query, window, None)

    def relink(self, videos: Iterable[LibraryVideo]) -> None:
        """Mend the links to labelled videos that have been moved or renamed, and are among these."""
        lost = [line for line in self._lines() if line.vid and not (self.videos / line.vid).exists()]
        for vid, video in _matched(lost, videos):
            with self._locked():
                self._keep(video, vid, is_upload=False)
