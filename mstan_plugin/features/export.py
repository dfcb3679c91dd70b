"""A folder of feature files named after their videos, as `mstan extract` writes it."""

import contextlib
import dataclasses
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .. import cache, outputs
from ..errors import InputError
from ..files import PathLike, walk
from .recipe import Recipe
from .rows import FeatureError, Rows, open_features, recorded, save_features
from .sets import video_of


def _namings(videos: Sequence[Path]) -> Iterator[list[Path]]:
    """Ways to name the videos' files: by their stems, and then with ever more of their folders."""
    twins = Counter(video.with_suffix("") for video in videos)  # such as a.mp4 and a.mkv
    names = [video if twins[video.with_suffix("")] > 1 else video.with_suffix("") for video in videos]
    names = [name.with_name(f"{name.name}.npz") for name in names]
    yield [Path(name.name) for name in names]
    top = Path(os.path.commonpath([name.parent for name in names]))
    for folder in (top, *top.parents):
        yield [name.relative_to(folder) for name in names]


def _absolute(video: Path) -> Path:
    return video.parent.resolve() / video.name


class ExportFolder:
    """Gives each video a file, and never one that holds another video's features."""

    def __init__(self, path: PathLike, recipe: Recipe) -> None:
        self.path, self.recipe = Path(path), recipe
        self.files = [file for file in walk(path) if file.suffix == ".npz"]

    def _is_free_for(self, file: Path, video: Path) -> bool:
        """Whether the file is absent or damaged, or that video's own from now or before."""
        info = recorded(file)
        if info is None and not cache.is_intact(file):
            return True
        if info is None or not info.recipe.matches(self.recipe):
            maker = info.recipe if info else "an unrecorded extractor"
            raise InputError(f"{file}: made by {maker}, not {self.recipe}. Use another `out`.")
        if video_of(file) == video or info.source == cache.fingerprint(video):
            return True
        # A file of 0.2.0 knows its video by size, mtime and ctime alone. The last changes with a rename or chmod.
        if info.video is None and info.source.rpartition("-")[0] != cache.stamp(video).rpartition("-")[0]:
            raise InputError(f"{file}: made from another video than {video} is now. Delete it, or use another `out`.")
        return info.video is None

    def _new_files(self, videos: Sequence[Path]) -> list[Path]:
        for names in _namings(videos):
            files = [self.path / name for name in names]
            distinct = len({str(name).casefold() for name in names}) == len(names)  # some disks ignore case
            if distinct and all(map(self._is_free_for, files, videos)):
                return files
        raise InputError(f"{self.path}: some of these videos differ only by letter case. Rename them.")

    def assign(self, videos: Sequence[Path]) -> dict[Path, Path]:
        """Each video's file. Processes that share the work come to the same answer, whenever they ask."""
        if not videos:
            return {}
        paths = [_absolute(video) for video in videos]
        ours = [file for file in self.files if (info := recorded(file)) and info.recipe.matches(self.recipe)]
        earlier = {video_of(file): file for file in ours}
        new = self._new_files(paths)
        return {video: earlier.get(path, file) for video, path, file in zip(videos, paths, new, strict=True)}

    def is_current(self, file: Path, video: Path) -> bool:
        """Whether the file holds the features of the video as it is, and knows where it or a copy lies."""
        info, known = recorded(file), video_of(file)
        same = bool(info and known and known.exists() and info.source == cache.fingerprint(video))
        return same and cache.is_intact(file)

    def write(self, file: Path, video: Path, rows: Rows) -> None:
        assert rows.info
        relative = Path(os.path.relpath(_absolute(video), file.parent.resolve())).as_posix()
        array, same = rows[:], False
        with contextlib.suppress(FeatureError):  # a moved video changes only the record
            same = np.array_equal(open_features(file)[:], array)
        with outputs.writing(file, replace=same) as scratch:
            save_features(scratch, array, dataclasses.replace(rows.info, video=relative))
