"""Videos for a browser: as they are, or converted a piece at a time, so that a long one starts at once."""

import math
import threading
from pathlib import Path

from .. import cache
from ..video.packets import Packets
from ..video.writer import cut

PIECE_SECONDS = 10
_SHORTEST_PIECE = 1  # second; less joins the piece before
_KEPT_PIECES = 100
_MAX_CONVERSIONS = 2
_LATEST_START = 0.1  # seconds; browsers differ on where a file with a later one begins
# What every browser plays: a container's media type, its pictures and its sounds.
_MP4 = "video/mp4", {"h264"}, {"aac", "mp3"}
_WEBM = "video/webm", {"vp8", "vp9"}, {"opus", "vorbis"}


def media_type(path: Path) -> str | None:
    """A video's media type, if browsers play it as it is."""
    with Packets(path) as file:
        container = file.container.format.name
        if container.startswith("mov"):
            kind, pictures, sounds = _MP4
        elif container.startswith("matroska") and path.suffix.lower() == ".webm" and file.stated:
            kind, pictures, sounds = _WEBM
        else:
            return None
        codec = file.picture.codec_context
        plays = (
            codec.codec.canonical_name in pictures
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and (file.sound is None or file.sound.codec_context.codec.canonical_name in sounds)
            and len(file.container.streams.video) == 1
            and abs(file.origin) <= _LATEST_START
        )
    return kind if plays else None


def count_pieces(duration: float) -> int:
    return max(1, math.ceil((duration - _SHORTEST_PIECE) / PIECE_SECONDS))


class Pieces:
    """Converted stretches of videos. Those that were asked for last are kept."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock, self._semaphore = threading.Lock(), threading.Semaphore(_MAX_CONVERSIONS)
        self._kept: dict[Path, threading.Lock] = {}  # in order of use

    def _use(self, piece: Path) -> threading.Lock:
        """Note a piece as the latest, and return the lock under which it is made."""
        with self._lock:
            self._kept[piece] = self._kept.pop(piece, threading.Lock())
            for old in list(self._kept)[:-_KEPT_PIECES]:
                del self._kept[old]
                old.unlink(missing_ok=True)
            return self._kept[piece]

    def get(self, video: Path, duration: float, index: int) -> Path:
        start = index * PIECE_SECONDS
        end = duration if index == count_pieces(duration) - 1 else start + PIECE_SECONDS
        piece = self._folder / f"{cache.key_of(video)}-{cache.key_of(cache.stamp(video), index)}.mp4"
        with self._use(piece):
            if not piece.exists():
                with self._semaphore:
                    cut(video, start, end, piece)
        return piece

    def remove(self, video: Path) -> None:
        for piece in self._folder.glob(f"{cache.key_of(video)}-*"):
            piece.unlink(missing_ok=True)
