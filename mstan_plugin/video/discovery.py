"""Finding video files: in folders, and by the names that labels give them."""

import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, InputWarning, some
from ..files import PathLike, walk
from .formats import SUFFIXES as SUFFIXES
from .formats import is_video

_CLIP_NAME = re.compile(r"query\d+_rank\d+_.*_\d+\.\d-\d+\.\ds\+*\.mp4", re.DOTALL)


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
        elif _CLIP_NAME.fullmatch(path.name):
            clips.append(path)
        else:
            videos.append(path)
    if videos:
        return Listing(videos, clips, others)
    if instead := [path for path in others if path.suffix.lower() in or_else and path.is_file()]:
        return Listing(instead, clips, sorted(set(others) - set(instead)))
    return Listing(clips, [], others)


def say_what_was_left(folder: Path, listing: Listing) -> None:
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
        say_what_was_left(given, listing)
        paths += listing.taken
    return list({os.path.realpath(path): path for path in paths}.values())


def _parts(name: PathLike) -> list[str]:
    text = unicodedata.normalize("NFC", os.fspath(name)).replace("\\", "/")
    return [part for part in text.split("/") if part not in ("", ".", "..")] or [""]


def _split_ending(name: str) -> tuple[str, str]:
    stem, ending = os.path.splitext(name)
    return (stem, ending.lower()) if ending.lower() in SUFFIXES else (name, "")


def stem_of(name: PathLike) -> str:
    """A video's name without its folders and its ending."""
    return _split_ending(_parts(name)[-1])[0]


def named(name: str, namesakes: Mapping[Path, Path]) -> list[Path]:
    """The files that a label's name can mean: `0001`, `0001.mp4`, `cam1/0001` and so on.

    Args:
        namesakes: The files of videos with that stem, each with its video's absolute path.
    """
    *folders, last = _parts(name)
    ending = _split_ending(last)[1]
    fitting = {}
    for file, video in namesakes.items():
        *its_folders, its_last = _parts(video)
        its_ending = _split_ending(its_last)[1]
        same_folders = not folders or its_folders[-len(folders) :] == folders
        if same_folders and (ending == its_ending or not ending or not its_ending):
            fitting[file] = its_folders
    # Beside `a/0001`, the name `0001` means the one at the top.
    top = os.path.commonprefix(list(fitting.values())) if fitting else []  # noqa: RUF071  (of lists of folders)
    exact = [file for file, its_folders in fitting.items() if its_folders[: len(its_folders) - len(folders)] == top]
    return exact or list(fitting)


class VideoFolder:
    """The videos anywhere in a folder, by name."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        if not self.path.exists():
            raise InputError(f"{path}: no such folder. Check the path of `videos`.")
        self._by_stem: dict[str, dict[Path, Path]] = {}
        for file in walk(self.path, follow_links=True) if self.path.is_dir() else [self.path]:
            if is_video(file):
                for stem in {stem_of(file), _parts(file.stem)[-1]}:  # they differ for an unusual ending
                    self._by_stem.setdefault(stem, {})[file] = Path(os.path.abspath(file))

    def __getitem__(self, name: str) -> Path:
        files = named(name, self._by_stem.get(stem_of(name), {}))
        if not files:
            raise InputError(f"{self.path}: holds no video {name}. Add it, or correct its name in the labels.")
        if len({os.path.realpath(file) for file in files}) > 1:
            choices = [file.relative_to(self.path).as_posix() for file in files]
            raise InputError(f"{self.path}: video {name} could be {some(choices)}. Write one of these in the labels.")
        return files[0]
