"""Videos that clients send. They lie in a folder that goes when the service stops, and leave nothing in the cache."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import av

from .. import cache
from ..compat.pyav import OPEN_OPTIONS
from ..errors import InputError
from ..search.index.folder import LibraryVideo
from ..search.library import Library
from ..video.decoding import Video
from ..video.discovery import CLIP_NAME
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
    """A folder of the library. Each upload lies in `NUMBER_FINGERPRINT/`, so that it keeps its name."""

    def __init__(self, folder: Path, library: Library) -> None:
        self.folder, self._numbers, self._lock = folder, itertools.count(), threading.Lock()
        folder.mkdir()
        cache.TEMPORARY.add(folder)
        library.add(folder, persistent=False)

    def holds(self, video: LibraryVideo) -> bool:
        return video.path.parent.parent == self.folder

    def current(self, videos: Iterable[LibraryVideo]) -> list[LibraryVideo]:
        """The uploads, newest first, as these videos describe them. The library learns of changes only by an update."""
        known = {video.path: video for video in videos}
        with self._lock:
            paths = sorted(self.folder.glob("[!.]*/*"), reverse=True)
        listed = (known.get(path) or LibraryVideo(LibraryVideo.id_of(path), path, "", None, None, "") for path in paths)
        return [video._replace(name=video.path.name.lstrip()) for video in listed]

    @contextlib.contextmanager
    def receiving(self, name: str) -> Iterator[Path]:
        """The path to write an upload to, which is hidden from the library until `add` takes it in."""
        name = _file_name(name)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder, ignore_cleanup_errors=True) as hidden:
            # A folder's listing passes over exported clips, so such a name gets a space that is never shown.
            yield Path(hidden, f" {name}" if CLIP_NAME.fullmatch(name) else name)

    def add(self, path: Path) -> str:
        """Take in a file that was received. It returns its id, or that of the upload that it is a copy of."""
        _check(path)
        fingerprint = cache.fingerprint(path)
        with self._lock:
            if not (kept := next(self.folder.glob(f"*_{fingerprint}/*"), None)):
                kept = path.parent.rename(self.folder / f"{next(self._numbers):09}_{fingerprint}") / path.name
        return LibraryVideo.id_of(kept)

    def remove(self, video: LibraryVideo) -> None:
        if not self.holds(video):
            raise InputError(f"{video.name}: not an upload. To leave it out, move it out of its folder.")
        with self._lock:
            shutil.rmtree(video.path.parent, ignore_errors=True)
        if video.path.exists():  # Windows deletes no open file
            raise InputError(f"{video.name}: still being played or indexed. Remove it once that has stopped.")
