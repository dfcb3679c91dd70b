"""The features of many videos, by the names that labels give them: one HDF5 file, or a folder."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..errors import InputError, some
from ..files import PathLike, walk
from ..video.fingerprints import Fingerprint
from ..video.names import NameIndex, parse_name, same_video, spellings
from .rows import SUFFIXES, FeatureError, Rows, choose_array, open_features, reading, recorded


def video_of(file: Path) -> Path | None:
    """The absolute path of the video that a feature file of ours was made from."""
    info = recorded(file) if file.suffix == ".npz" else None
    return Path(os.path.normpath(file.parent.resolve() / info.video)) if info and info.video else None


def _footage_of(file: Path) -> Fingerprint | None:
    """What a feature file of ours knows its video by."""
    info = recorded(file) if file.suffix == ".npz" else None
    return Fingerprint.parse(info.source) if info else None


def _shared_endings(stems: list[str]) -> list[str]:
    """What all the names end in, from each `-`, `_` or `.` on."""
    shared = os.path.commonprefix([stem[::-1] for stem in stems])[::-1]  # noqa: RUF071  (by character)
    return [shared[match.start() :] for match in re.finditer(r"[-_.]", shared)]


class FeatureSet:
    """Opens a video's features once, when they are first asked for."""

    def __init__(self) -> None:
        self._opened: dict[str, Rows] = {}
        self._parts: tuple[FeatureSet, ...] = ()

    @property
    def parts(self) -> tuple["FeatureSet", ...]:
        """The features of each stream."""
        return self._parts or (self,)

    def prepare(self, vids: Iterable[str]) -> None:
        """Get many videos ready at once, where that is quicker."""

    def names(self) -> Iterable[str]:
        """The videos' names, where they can be listed."""
        return ()

    def current_name(self, name: str, fingerprint: Fingerprint | None) -> str | None:
        """What a label's video is called here, or None if its footage is known not to be here."""
        return name

    def _open(self, vid: str) -> Rows:
        raise NotImplementedError

    def __contains__(self, vid: str) -> bool:
        try:
            return bool(self[vid])
        except FeatureError as error:
            return error.kind != "missing"

    def __getitem__(self, vid: str) -> Rows:
        if vid not in self._opened:
            self._opened[vid] = self._open(vid)
        return self._opened[vid]


class _StoredFeatures(FeatureSet):
    def __init__(self, path: Path, pattern: str | None, key: str | None) -> None:
        super().__init__()
        self.path, self.pattern, self.key = path, pattern, key
        self._taken_by: dict[str, str] = {}

    def _look_up(self, vid: str, exists: Callable[[str], bool]) -> str | None:
        """The name that a video has here."""
        if (name := next(filter(exists, spellings(vid)), None)) is None:
            return None
        # Without their folders, cam1/0001 and cam2/0001 would both be given the rows of 0001.
        other = self._taken_by.get(name, vid)
        if not same_video(vid, other):
            raise FeatureError(
                f"{self.path}: the features of {name} fit both {vid} and its namesake {other}. "
                "Keep the features in folders, as the videos are."
            )
        self._taken_by[name] = max(vid, other, key=lambda each: len(parse_name(each).folders))
        return name

    def _patterned(self, name: str) -> str:
        return (self.pattern or "{vid}").replace("{vid}", name)

    def current_name(self, name: str, fingerprint: Fingerprint | None) -> str | None:
        # For other labels, such as a benchmark's, features that are missing stay an error.
        return name if not fingerprint or name in self else None

    def _missing(self, vid: str) -> FeatureError:
        message = f"{self.path}: no features for video {vid}. Extract them, or set `feature_pattern`."
        return FeatureError(message, "missing")


class _Hdf5Features(_StoredFeatures):
    """Each process opens the file for itself, since a handle survives neither a fork nor pickling."""

    _handle: tuple[int, Any] | None = None

    def __reduce__(self) -> tuple:
        return _Hdf5Features, (self.path, self.pattern, self.key)

    def file(self) -> Any:
        import h5py

        if self._handle is None or self._handle[0] != os.getpid():
            try:
                with reading(str(self.path)):
                    self._handle = os.getpid(), h5py.File(self.path, "r")
            except FeatureError as error:
                raise InputError(str(error)) from None  # of the whole set, not of one video
        return self._handle[1]

    def names(self) -> Iterable[str]:
        return self.file().keys()

    def _read(self, name: str, part: slice) -> Any:
        return self.file()[name][part]

    def _open(self, vid: str) -> Rows:
        with reading(f"{self.path}, entry {self._patterned(vid)}"):
            spelled = self._look_up(vid, lambda name: self._patterned(name) in self.file())
        if spelled is None:
            raise self._missing(vid)
        name = self._patterned(spelled)
        place = f"{self.path}, entry {name}"
        with reading(place):
            entry = self.file()[name]
            if not hasattr(entry, "shape"):
                shapes = {key: getattr(value, "shape", ()) for key, value in entry.items()}
                name += "/" + choose_array(shapes, self.key, place)
            return Rows(place, self.file()[name].shape, functools.partial(self._read, name))


class _FolderFeatures(_StoredFeatures):
    def __init__(self, path: Path, pattern: str | None, key: str | None) -> None:
        super().__init__(path, pattern, key)
        self._by_video: dict[str, NameIndex[Path]] = {}  # by stem

    @functools.cached_property
    def _names(self) -> list[tuple[Path, str]]:
        """The feature files, each with the paths from this folder that it can stand for."""
        by_folder: dict[Path, list[Path]] = {}
        for file in walk(self.path):
            if file.suffix.lower() in SUFFIXES:
                by_folder.setdefault(file.parent, []).append(file)
        if not by_folder:
            raise InputError(f"{self.path}: holds no {', '.join(SUFFIXES)} file. Make some with mstan extract.")
        return [
            (file, (folder.relative_to(self.path) / file.stem.removesuffix(ending)).as_posix())
            for folder, files in by_folder.items()
            for ending in ["", *_shared_endings([file.stem for file in files])]
            for file in files
        ]

    @functools.cached_property
    def _index(self) -> NameIndex[Path]:
        root = os.path.abspath(self.path)
        return NameIndex((file, os.path.join(root, name)) for file, name in self._names)

    def names(self) -> Iterable[str]:
        return (name for _, name in self._names)

    @functools.cached_property
    def _by_hash(self) -> dict[str, tuple[Path, str]]:
        """Our own files with their names, by the hash of their video's file and of its picture."""
        known = ((footage, (file, name)) for file, name in self._names if (footage := _footage_of(file)))
        return {key: named for footage, named in known for key in (footage.file, footage.known_picture) if key}

    def current_name(self, name: str, fingerprint: Fingerprint | None) -> str | None:
        if not fingerprint:
            return name
        if len(files := self._find(name)) == 1:
            footage, video = _footage_of(files[0]), video_of(files[0])
            if (
                not footage
                or fingerprint.matches(footage)
                or (video and footage.is_of(video) and fingerprint.is_of(video))
            ):
                return name
        if named := self._by_hash.get(fingerprint.file) or self._by_hash.get(fingerprint.known_picture):
            return named[1] if self._find(named[1]) == [named[0]] else None
        return name if len(files) > 1 and not any(map(_footage_of, files)) else None

    def _file(self, name: str) -> Path:
        return self.path / self._patterned(name.lstrip("/"))

    def _find(self, vid: str) -> list[Path]:
        if self.pattern:
            name = self._look_up(vid, lambda name: self._file(name).is_file())
            return [self._file(name)] if name else []
        namesakes, by_own_name = self._index.namesakes(vid), self._index.find(vid)
        if len(namesakes) == len(by_own_name) == 1:
            return by_own_name
        # Our own files know their video's folder, even if they lie in none of that name.
        if (stem := parse_name(vid).stem) not in self._by_video:
            self._by_video[stem] = NameIndex((file, video_of(file) or path) for file, path in namesakes.items())
        if files := self._by_video[stem].find(vid) or by_own_name:
            return files
        # Others' files may lie in fewer folders than the labels name.
        root = os.path.abspath(self.path)
        inside = {
            Path(path).relative_to(root).as_posix(): file for file, path in namesakes.items() if not video_of(file)
        }
        name = self._look_up(vid, inside.__contains__)
        return [inside[name]] if name else []

    def _open(self, vid: str) -> Rows:
        files = self._find(vid)
        if not files:
            raise self._missing(vid)
        if len(files) > 1:
            raise FeatureError(
                f"{self.path}: {some([file.relative_to(self.path).as_posix() for file in files])} all fit video {vid}. "
                "Give its folder or ending in the labels, or choose with `feature_pattern`."
            )
        return open_features(files[0], self.key)


def open_feature_set(path: PathLike, pattern: str | None = None, key: str | None = None) -> FeatureSet:
    """Open an HDF5 file or a folder.

    Args:
        pattern: The name of a video's file or HDF5 entry, with `{vid}` for its id. By default it
            is the id, with or without an ending that all the files of a folder share.
        key: The array to read, where an entry holds several.
    """
    place = Path(path).expanduser()
    if not place.exists():
        raise InputError(f"{path}: no such file or folder. Give the features with `features`.")
    if pattern is not None and "{vid}" not in pattern:
        raise InputError(f"The feature pattern {pattern!r} has no {{vid}}. Write it like '{{vid}}_rgb.npy'.")
    return (_FolderFeatures if place.is_dir() else _Hdf5Features)(place, pattern, key)
