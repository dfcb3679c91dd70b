"""Feature files: one HDF5 file, or a folder of .npy, .npz or .pt files."""

import contextlib
import functools
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, some
from ..files import PathLike, replacing

FORMAT = 1
SUFFIXES = (".npy", ".npz", ".pt")
_RECORD = "mstan"
_KEPT_BYTES = 1 << 30


@dataclass(frozen=True)
class FeatureInfo:
    """What `mstan extract` records beside a video's rows.

    Attributes:
        extractor: The config that makes them again.
        source: The size and time of the video file.
    """

    extractor: dict
    row_seconds: float
    duration: float
    source: str = ""


def save_features(path: PathLike, rows: np.ndarray, info: FeatureInfo) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, features=rows, mstan=json.dumps({"format": FORMAT, **asdict(info)}))


@contextlib.contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each format fails in its own ways
        reason = (str(error).splitlines() or [type(error).__name__])[0][:100]
        raise InputError(
            f"{place}: not readable as features, or cut short ({reason}). Make or copy it again."
        ) from None


class Rows:
    """A video's features (rows, width), which are read and checked when sliced."""

    def __init__(self, place: str, shape: tuple, read: Callable[[slice], Any], info: FeatureInfo | None = None) -> None:
        if len(shape) != 2 or 0 in shape:
            problem = "empty" if 0 in shape else f"of shape {tuple(shape)}"
            raise InputError(f"{place}: the features are {problem}. Save an array of (rows, width).")
        self.place, self.shape, self.info, self._read = place, tuple(shape), info, read

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: slice) -> np.ndarray:
        with _reading(self.place):
            rows = np.require(np.asarray(self._read(part)), np.float32, ["C", "W"])
        if not np.isfinite(rows).all():
            row = (part.start or 0) + int(np.isfinite(rows).all(1).argmin())
            raise InputError(f"{self.place}: row {row} is not finite. Extract these features again.")
        return rows


def _choose(shapes: Mapping[str, tuple], key: str | None, place: str) -> str:
    """The name of the array that holds the features."""
    tables = [name for name, shape in shapes.items() if len(shape) == 2]
    usual = [name for name in ("features", "c3d_features") if name in shapes]
    choices = [name for name in [key] if name in shapes] if key else usual or tables
    if len(choices) != 1:
        problem = f"no array {key!r}" if key else "no single array of (rows, width)"
        raise InputError(f"{place}: {problem} among {some(list(shapes), 8)}. Name it with --feature-key.")
    return choices[0]


def _open_npz(path: Path, key: str | None) -> Rows:
    shapes, info = {}, None
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:  # the header alone, so that checks stay cheap
                old = np.lib.format.read_magic(member) == (1, 0)
                read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                shapes[name.removesuffix(".npy")] = read_header(member)[0]

    def read(name: str) -> np.ndarray:
        with np.load(path) as arrays:
            return arrays[name]

    if _RECORD in shapes:
        record = json.loads(str(read(_RECORD)))
        if record.pop("format") > FORMAT:
            raise InputError(f"{path}: written by a newer mstan. Upgrade mstan.")
        info = FeatureInfo(**record)
    name = _choose(shapes, key, str(path))
    return Rows(str(path), shapes[name], lambda part: read(name)[part], info)


def _load_pt(path: Path, key: str | None) -> Any:
    import torch

    data = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    if isinstance(data, dict):
        data = data[_choose({name: getattr(value, "shape", ()) for name, value in data.items()}, key, str(path))]
    return data.detach()


def open_features(file: PathLike, key: str | None = None) -> Rows:
    """One video's features. No file stays open, so a folder can hold any number."""
    path = Path(file)
    with _reading(str(path)):
        if path.suffix.lower() == ".npz":
            return _open_npz(path, key)
        if path.suffix.lower() == ".pt":
            return Rows(str(path), _load_pt(path, key).shape, lambda part: _load_pt(path, key)[part].float())
        return Rows(str(path), np.load(path, "r").shape, lambda part: np.load(path, "r")[part])


class FeatureStore:
    """The features of many videos.

    Args:
        path: An HDF5 file or a folder.
        pattern: The name of a video's file or HDF5 entry, with `{vid}` for its id. By default it
            is the id, with or without an ending that all the folder's files share.
        key: The array to read, where an entry holds several.
    """

    def __init__(self, path: PathLike, pattern: str | None = None, key: str | None = None) -> None:
        self.path, self.pattern, self.key = Path(path).expanduser(), pattern, key
        if not self.path.exists():
            raise InputError(f"{path}: no such file or folder. Give the features with --features.")
        if pattern is not None and "{vid}" not in pattern:
            raise InputError(f"The feature pattern {pattern!r} has no {{vid}}. Write it like '{{vid}}_rgb.npy'.")
        self._rows: dict[str, Rows] = {}
        self._kept: dict[str, np.ndarray] = {}
        self._kept_bytes = 0
        self._hdf5: tuple[int, Any] | None = None

    def __reduce__(self) -> tuple:
        return FeatureStore, (self.path, self.pattern, self.key)

    @functools.cached_property
    def _files(self) -> dict[str, list[str]]:
        """The folder's feature files, by the ids that their names could stand for."""
        names = [n for n in os.listdir(self.path) if n.lower().endswith(SUFFIXES) and not n.startswith("._")]
        if not names:
            raise InputError(f"{self.path}: holds no {', '.join(SUFFIXES)} file. Make some with `mstan extract`.")
        stems = [os.path.splitext(name)[0] for name in names]
        shared = os.path.commonprefix([stem[::-1] for stem in stems])[::-1]  # noqa: RUF071  (by character)
        endings = ["", *(shared[match.start() :] for match in re.finditer(r"[-_.]", shared))]
        files: dict[str, list[str]] = {}
        for name, stem in zip(names, stems, strict=True):
            for ending in endings:
                files.setdefault(stem.removesuffix(ending), []).append(name)
        return files

    def _file(self) -> Any:
        import h5py

        if self._hdf5 is None or self._hdf5[0] != os.getpid():  # a handle does not survive a fork
            with _reading(str(self.path)):
                self._hdf5 = os.getpid(), h5py.File(self.path, "r")
        return self._hdf5[1]

    def _locate(self, vid: str) -> str | None:
        name = (self.pattern or "{vid}").replace("{vid}", vid)
        if not self.path.is_dir():
            with _reading(str(self.path)):
                return name if name in self._file() else None
        if self.pattern:
            return name if (self.path / name).is_file() else None
        names = self._files.get(vid, [])
        if len(names) > 1:
            raise InputError(f"{self.path}: both {' and '.join(names)} fit video {vid}. Choose with --feature-pattern.")
        return names[0] if names else None

    def __contains__(self, vid: str) -> bool:
        return self._locate(vid) is not None

    def __getitem__(self, vid: str) -> Rows:
        if vid not in self._rows:
            if (name := self._locate(vid)) is None:
                raise InputError(f"{self.path}: no features for video {vid}. Extract them, or set --feature-pattern.")
            self._rows[vid] = open_features(self.path / name, self.key) if self.path.is_dir() else self._entry(name)
        return self._rows[vid]

    def _entry(self, name: str) -> Rows:
        place = f"{self.path}, entry {name}"
        with _reading(place):
            entry = self._file()[name]
            if not hasattr(entry, "shape"):
                name += "/" + _choose({k: getattr(v, "shape", ()) for k, v in entry.items()}, self.key, place)
            return Rows(place, self._file()[name].shape, lambda part: self._file()[name][part])

    def load(self, vid: str) -> "Rows | np.ndarray":
        """The features, from memory for as many videos as fit in a gigabyte."""
        rows = self[vid]
        size = 4 * rows.shape[0] * rows.shape[1]
        if vid not in self._kept and self._kept_bytes + size <= _KEPT_BYTES:
            self._kept[vid] = rows[:]
            self._kept_bytes += size
        return self._kept.get(vid, rows)
