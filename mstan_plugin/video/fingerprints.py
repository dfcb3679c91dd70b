"""Knowing footage again under another name, and after its tags were rewritten."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

import xxhash

from .. import cache
from ..errors import InputError
from ..files import replacing

T = TypeVar("T")

_WRITTEN = re.compile(r"([0-9a-f]{32})(?:-([0-9a-f]{16})-(\d{1,6}))?")
_SAMPLES, _SAMPLE_BYTES = 17, 1 << 20


def _note(file_hash: str) -> Path:
    return cache.root() / "fingerprints" / cache.key_of("picture", file_hash)


def _noted(file_hash: str) -> tuple[str, int]:
    """The picture's hash and the seconds of a file that was seen before, or else empty ones."""
    with contextlib.suppress(OSError, UnicodeError):
        if (match := _WRITTEN.fullmatch(_note(file_hash).read_text())) and match[2]:
            cache.mark_used(_note(file_hash))
            return match[2], int(match[3])
    return "", 0


def _hash_picture(path: Path) -> tuple[str, int]:
    """From the duration, and whole groups of coded frames all through a video, so that a long one is not read again."""
    from .decoding import Video
    from .packets import Packets

    duration = round(round(Video(path).measure(), 3), 1)  # some containers count milliseconds
    digest = xxhash.xxh3_64(repr(duration).encode())
    with Packets(path) as file:
        for sample in range(_SAMPLES):
            size = 0
            for packet in (each.packet for each in file.read(duration * sample / _SAMPLES) if each.is_picture):
                if size > _SAMPLE_BYTES and packet.is_keyframe:
                    break
                digest.update(bytes(packet))
                size += packet.size
    return digest.hexdigest(), round(duration)


class Fingerprint(NamedTuple):
    """What a label knows its footage by.

    Attributes:
        file: The hash of the whole file.
        picture: The hash of its picture alone. Labels of 0.4.0 and earlier lack it.
        seconds: Roughly its duration, so that a search reads only videos of that length.
    """

    file: str
    picture: str = ""
    seconds: int = 0

    def __str__(self) -> str:
        return f"{self.file}-{self.picture}-{self.seconds}" if self.picture else self.file

    @classmethod
    def parse(cls, value: object, duration: float | None = None) -> Self | None:
        """None for anything but ours: other programs' labels may have a key of this name."""
        if not (isinstance(value, str) and (match := _WRITTEN.fullmatch(value.strip()))):
            return None
        return cls(match[1], match[2] or "", int(match[3]) if match[3] else round(duration or 0))

    @classmethod
    def of(cls, path: Path) -> Self:
        """Of a file as it is now. One that does not play has no `picture`."""
        file_hash = cache.fingerprint(path)
        fingerprint = cls(file_hash, *_noted(file_hash))
        if not fingerprint.picture:
            with contextlib.suppress(InputError):
                fingerprint = cls(file_hash, *_hash_picture(path))
                if not cache.is_temporary(path):
                    with replacing(_note(file_hash)) as scratch:
                        scratch.write_text(str(fingerprint))
        return fingerprint

    @property
    def known_picture(self) -> str:
        return self.picture or _noted(self.file)[0]

    def matches(self, other: "Fingerprint") -> bool:
        return self.file == other.file or "" != self.known_picture == other.known_picture

    def is_of(self, path: Path) -> bool:
        return path.is_file() and self.matches(Fingerprint.of(path))


class FootageIndex(Generic[T]):
    """Finds things by the footage of their videos. Only videos of about the right length are read, each once.

    Args:
        items: Each with its video's path and duration.
    """

    def __init__(self, items: Iterable[tuple[T, Path, float]]) -> None:
        self._by_seconds: dict[int, list[tuple[T, Path]]] = {}
        for item, path, duration in items:
            self._by_seconds.setdefault(round(duration), []).append((item, path))
        self._by_hash: dict[tuple[int, bool], dict[str, list[T]]] = {}

    def _hashed(self, seconds: int, by_picture: bool) -> dict[str, list[T]]:
        if (seconds, by_picture) not in self._by_hash:
            found = self._by_hash[seconds, by_picture] = {}
            for item, path in self._by_seconds.get(seconds, ()):
                with contextlib.suppress(OSError):  # it is gone, or not ours to read
                    digest = Fingerprint.of(path).picture if by_picture else cache.fingerprint(path)
                    found.setdefault(digest, []).append(item)
        return self._by_hash[seconds, by_picture]

    def find(self, fingerprint: Fingerprint) -> list[T]:
        """The copies of its file, or failing those the videos with its picture."""
        near = range(fingerprint.seconds - 1, fingerprint.seconds + 2)
        if copies := [item for seconds in near for item in self._hashed(seconds, False).get(fingerprint.file, ())]:
            return copies
        picture = fingerprint.known_picture
        return [item for seconds in near if picture for item in self._hashed(seconds, True).get(picture, ())]
