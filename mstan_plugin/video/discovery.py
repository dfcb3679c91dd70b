"""Finding video files: in folders, and by the names that labels give them."""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, InputWarning, some
from ..files import PathLike, walk
from .fingerprints import Fingerprint, FootageIndex
from .formats import SUFFIXES, is_video
from .names import NameIndex, has_video_ending

CLIP_NAME = re.compile(r"query\d+_rank\d+_.*_\d+\.\d-\d+\.\ds\+*\.mp4", re.DOTALL)


def clip_name(query: int, rank: int, video: Path, start: float, end: float) -> str:
    """The name of an exported clip, by which a folder's listing knows it. It holds no query text."""
    return f"query{query}_rank{rank}_{video.stem[:50]}_{start:.1f}-{end:.1f}s.mp4"


class Listing(NamedTuple):
    """A folder's files that are not hidden.

    Attributes:
        taken: Those to work on.
        clips: Exported clips, whose moments are in the videos already.
        others: The rest.
    """

    taken: list[Path]
    clips: list[Path]
    others: list[Path]


def list_folder(folder: PathLike, or_else: Sequence[str] = ()) -> Listing:
    """Take the videos anywhere in a folder. Failing those, the files with the endings `or_else`, or else the clips."""
    videos, clips, others = [], [], []
    for path in sorted(walk(folder, follow_links=True), key=lambda path: path.parts):
        if not is_video(path):
            others.append(path)
        elif CLIP_NAME.fullmatch(path.name):
            clips.append(path)
        else:
            videos.append(path)
    if videos:
        return Listing(videos, clips, others)
    if instead := [path for path in others if path.suffix.lower() in or_else and path.is_file()]:
        return Listing(instead, clips, sorted(set(others) - set(instead)))
    return Listing(clips, [], others)


def warn_of_skipped(folder: Path, listing: Listing) -> None:
    kinds = {"not video": listing.others, "exported clips": listing.clips}
    if count := len(listing.others) + len(listing.clips):
        named = "; ".join(f"{kind}: {some([path.name for path in paths])}" for kind, paths in kinds.items() if paths)
        files = "1 file" if count == 1 else f"{count:,} files"
        warnings.warn(f"{folder}: passed over {files} ({named}).", InputWarning, stacklevel=1)


def no_videos(folder: PathLike) -> InputError:
    return InputError(f"{folder}: holds no video ({', '.join(SUFFIXES[:5])}, ...). Check the folder.")


def find_videos(inputs: Iterable[PathLike], or_else: Sequence[str] = ()) -> list[Path]:
    """The given files, and the videos anywhere in the given folders. A warning counts a folder's other files.

    Args:
        or_else: The endings of the files to take from a folder that holds no video.
    """
    paths: list[Path] = []
    for given in map(Path, inputs):
        if not given.is_dir():
            paths.append(given)
            continue
        listing = list_folder(given, or_else)
        if not listing.taken:
            raise no_videos(given)
        warn_of_skipped(given, listing)
        paths += listing.taken
    return list({os.path.realpath(path): path for path in paths}.values())


class VideoFolder:
    """The videos anywhere in a folder, by name or by their footage."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        if not self.path.exists():
            raise InputError(f"{path}: no such folder. Check the path of `videos`.")
        files = filter(is_video, walk(self.path, follow_links=True) if self.path.is_dir() else [self.path])
        paths = {file: Path(os.path.abspath(file)) for file in files}
        # A name may leave out an unusual ending too.
        bare = {file: path.with_suffix("") for file, path in paths.items() if not has_video_ending(file.name)}
        self._files, self._index = list(paths), NameIndex([*paths.items(), *bare.items()])

    def _name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix() if self.path.is_dir() else file.name

    def names(self) -> list[str]:
        return [self._name(file) for file in self._files]

    @functools.cached_property
    def _beside_links(self) -> dict[str, Path]:
        """By path, the videos beside those that links lead to. If one of those was renamed, it is among them."""
        links = (file for file in walk(self.path) if file.is_symlink())
        folders = sorted({Path(os.path.realpath(link)).parent for link in links})
        files = (file for folder in folders for file in sorted(folder.glob("[!.]*")))
        return {str(file): file for file in files if is_video(file)}

    @functools.cached_property
    def _footage(self) -> FootageIndex[str]:
        from .decoding import Video

        items = []
        for name, file in (dict(zip(self.names(), self._files, strict=True)) | self._beside_links).items():
            with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore", category=InputWarning):
                items.append((name, file, Video(file).measure()))
        return FootageIndex(items)

    def _find(self, name: str) -> list[Path]:
        if (files := self._index.find(name)) or not os.path.isabs(name):
            return files
        return [self._beside_links[name]] if name in self._beside_links else []

    def __contains__(self, name: str) -> bool:
        return bool(self._find(name))

    def current_name(self, name: str, fingerprint: Fingerprint | None) -> str | None:
        """What a label's video is called here, or None if it is not here. With a fingerprint, only its footage is."""
        files = self._find(name)
        if not fingerprint:
            return name if files else None
        if same := next(filter(fingerprint.is_of, files), None):
            return name if len(files) == 1 else self._name(same)
        return next(iter(self._footage.find(fingerprint)), None)

    def __getitem__(self, name: str) -> Path:
        files = self._find(name)
        if not files:
            raise InputError(f"{self.path}: holds no video {name}. Add it, or correct its name in the labels.")
        if len({os.path.realpath(file) for file in files}) > 1:
            choices = [self._name(file) for file in files]
            raise InputError(f"{self.path}: video {name} could be {some(choices)}. Write one of these in the labels.")
        return files[0]
