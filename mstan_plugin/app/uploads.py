"""Videos that clients send. They lie in a folder that goes when the service stops."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import av

from .. import cache
from ..compat.pyav import OPEN_OPTIONS
from ..errors import InputError
from ..search.index.folder import LibraryVideo
from ..search.library import Library
from ..video.decoding import Video
from ..video.formats import SUFFIXES

# FFmpeg goes by content, and some of its other formats are lists of files that it would open.
_SELF_CONTAINED = (
    "apng,asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,"
    "wtv,yuv4mpegpipe"
)
_LONGEST_STEM = 200  # bytes


def _file_name(given: str) -> str:
    """A client's name for a file, less its folders and what would hide or garble it."""
    last = re.split(r"[/\\]", given)[-1]
    stem, ending = os.path.splitext(re.sub(r"[\x00-\x1f\x7f]", " ", last))
    if ending.lower() not in SUFFIXES:
        raise InputError(f"{last}: not the name of a video. Give it its ending, such as .mp4.")
    return (stem.lstrip(". ").encode()[:_LONGEST_STEM].decode(errors="ignore") or "video") + ending


def _check(path: Path) -> None:
    try:
        av.open(str(path), container_options={"format_whitelist": _SELF_CONTAINED}, **OPEN_OPTIONS).close()
    except av.FFmpegError:
        raise InputError(f"{path}: not a video, or cut short. Copy or export it again.") from None
    Video(path)


class Uploads:
    """Each upload has a folder to itself, so that it keeps its name."""

    def __init__(self, folder: Path, library: Library) -> None:
        self.folder, self._library = folder, library
        self._by_content: dict[str, LibraryVideo] = {}
        self._lock = threading.Lock()
        folder.mkdir()

    @property
    def videos(self) -> list[LibraryVideo]:
        """As they were before they were indexed."""
        with self._lock:
            return list(self._by_content.values())

    def holds(self, video: LibraryVideo) -> bool:
        return video.path.is_relative_to(self.folder)

    @contextlib.contextmanager
    def receiving(self, name: str) -> Iterator[Path]:
        """The path to write an upload to. The file stays only if `add` takes it in."""
        name = _file_name(name)
        path = Path(tempfile.mkdtemp(dir=self.folder), name)
        try:
            yield path
        finally:
            if not any(video.path == path for video in self.videos):
                shutil.rmtree(path.parent, ignore_errors=True)

    def add(self, path: Path) -> LibraryVideo:
        """Take in a file that was received, or return the upload that it is a copy of."""
        _check(path)
        content = cache.fingerprint(path)
        with self._lock:
            if content not in self._by_content:
                self._library.add(path)
                self._by_content[content] = LibraryVideo(LibraryVideo.id_of(path), path, path.name, None, None, "")
            return self._by_content[content]

    def remove(self, video: LibraryVideo) -> None:
        with self._lock:
            others = {content: each for content, each in self._by_content.items() if each.id != video.id}
            if len(others) == len(self._by_content):
                raise InputError(f"{video.name}: not an upload. To leave it out, move it out of its folder.")
            self._by_content = others
            self._library.remove(video.path)
        shutil.rmtree(video.path.parent, ignore_errors=True)
