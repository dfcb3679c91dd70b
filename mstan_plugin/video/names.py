"""Matching the names that labels, features and predictions give a video: `0001`, `0001.mp4`, `cam1/0001` and so on."""

import functools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from ..files import PathLike
from .formats import SUFFIXES

T = TypeVar("T")


class VideoName(NamedTuple):
    """A name or a path, in one Unicode form. `ending` is in lower case, and empty unless it is a video's."""

    folders: tuple[str, ...]
    stem: str
    ending: str


@functools.lru_cache(1 << 16)
def parse_name(name: str) -> VideoName:
    text = unicodedata.normalize("NFC", name).replace("\\", "/")
    *folders, last = [part for part in text.split("/") if part not in ("", ".", "..")] or [""]
    stem, ending = os.path.splitext(last)
    if ending.lower() not in SUFFIXES:
        stem, ending = last, ""
    return VideoName(tuple(folders), stem, ending.lower())


def has_video_ending(name: str) -> bool:
    return bool(parse_name(name).ending)


def without_ending(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    return name.rpartition(".")[0] if has_video_ending(name) else name


def same_video(a: str, b: str) -> bool:
    """Whether two names have one stem, and the same folders as far as both give them."""
    first, second = parse_name(a), parse_name(b)
    folders = zip(reversed(first.folders), reversed(second.folders), strict=False)
    return first.stem == second.stem and all(ours == theirs for ours, theirs in folders)


def spellings(name: str) -> Iterator[str]:
    """What to try where names can only be looked up, the closest first: with fewer folders, or another ending."""
    yield name
    parts = name.replace("\\", "/").split("/")
    for path in ("/".join(parts[first:]) for first in range(len(parts))):
        yield from (unicodedata.normalize(form, own) for own in (path, without_ending(path)) for form in ("NFC", "NFD"))
    if not has_video_ending(name):
        yield from (name + ending for ending in sorted(SUFFIXES))


class NameIndex(Generic[T]):
    """Finds things by the names of their videos.

    Args:
        items: Each with its video's path. One that comes with several paths is found by any.
    """

    def __init__(self, items: Iterable[tuple[T, PathLike]]) -> None:
        self._by_stem: dict[str, dict[T, str]] = {}
        for item, path in items:
            self._by_stem.setdefault(parse_name(str(path)).stem, {}).setdefault(item, str(path))
        self._groups: dict[tuple[str, int], dict[tuple[str, ...], list[tuple[T, VideoName]]]] = {}

    def _in_folders(self, wanted: VideoName) -> list[tuple[T, VideoName]]:
        """The namesakes with these innermost folders. Thousands of videos may differ only in those."""
        key = stem, depth = wanted.stem, len(wanted.folders)
        if key not in self._groups:
            groups = self._groups[key] = {}
            for item, path in self._by_stem.get(stem, {}).items():
                name = parse_name(path)
                groups.setdefault(name.folders[::-1][:depth], []).append((item, name))
        return self._groups[key].get(wanted.folders[::-1], [])

    def namesakes(self, name: str) -> dict[T, str]:
        """The items whose videos have this name's stem, in any folder."""
        return self._by_stem.get(parse_name(name).stem, {})

    def find(self, name: str) -> list[T]:
        """The items that a name can mean. It may leave out the ending, and the outer folders."""
        wanted = parse_name(name)
        group = self._in_folders(wanted)
        fitting = {item: own.folders for item, own in group if wanted.ending in ("", own.ending) or not own.ending}
        # Beside `a/0001`, the name `0001` means the one at the top.
        top = os.path.commonprefix(list(fitting.values()))  # noqa: RUF071  (of tuples of folders)
        exact = [item for item, folders in fitting.items() if folders[: len(folders) - len(wanted.folders)] == top]
        return exact or list(fitting)
