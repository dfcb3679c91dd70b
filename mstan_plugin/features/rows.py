"""One video's features, in memory or in an .npy, .npz or .pt file."""

import contextlib
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, some
from ..files import PathLike, replacing
from .recipe import Recipe

FORMAT = 1
SUFFIXES = (".npy", ".npz", ".pt")
_RECORD = "mstan"


class FeatureError(InputError):
    """Features that cannot serve. `mstan check` lists the videos of each `kind`."""

    KINDS = ("missing", "empty", "unreadable", "non_finite", "wrong_width", "wrong_recipe", "wrong_length")

    def __init__(self, message: str, kind: str = "unreadable") -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class FeatureInfo:
    """What we record beside a video's rows.

    Attributes:
        source: The fingerprint of the video file. Versions up to 0.2.0 wrote its stamp.
        video: Where that file lay, seen from the feature file's folder.
    """

    recipe: Recipe
    row_seconds: float
    duration: float
    source: str = ""
    video: str | None = None


class Rows:
    """A video's features (rows, width), which are read and checked when sliced.

    Args:
        place: What to call them in a message.
        read: From a slice to those rows.
    """

    def __init__(self, place: str, shape: tuple, read: Callable[[slice], Any], info: FeatureInfo | None = None) -> None:
        if 0 in shape:
            raise FeatureError(f"{place}: the features are empty. Save an array of (rows, width).", "empty")
        if len(shape) != 2:
            raise FeatureError(f"{place}: the features are of shape {tuple(shape)}. Save an array of (rows, width).")
        self.place, self.shape, self.info, self._read = place, tuple(shape), info, read
        self._parts: tuple[Rows, ...] = ()

    @classmethod
    def of_array(cls, place: str, array: np.ndarray, info: FeatureInfo | None = None) -> "Rows":
        return cls(place, array.shape, array.__getitem__, info)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def parts(self) -> tuple["Rows", ...]:
        """The rows of each stream."""
        return self._parts or (self,)

    @property
    def nbytes(self) -> int:
        return 4 * self.shape[0] * self.shape[1]

    def __getitem__(self, part: slice) -> np.ndarray:
        with reading(self.place):
            rows = np.require(np.asarray(self._read(part)), np.float32, ["C", "W"])
        if not np.isfinite(rows).all():
            row = (part.start or 0) + int(np.isfinite(rows).all(1).argmin())
            raise FeatureError(f"{self.place}: row {row} is not finite. Extract these features again.", "non_finite")
        return rows


@contextlib.contextmanager
def reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each format fails in its own ways
        reason = (str(error).splitlines() or [type(error).__name__])[0][:100]
        raise FeatureError(
            f"{place}: not readable as features, or cut short ({reason}). Make or copy it again."
        ) from None


def choose_array(shapes: Mapping[str, tuple], key: str | None, place: str) -> str:
    if key:
        choices, problem = [key] if key in shapes else [], f"no array {key!r}"
    else:
        usual = [name for name in ("features", "c3d_features") if name in shapes]
        tables = [name for name, shape in shapes.items() if len(shape) == 2]
        choices, problem = usual or tables, "no single array of (rows, width)"
    if len(choices) != 1:
        raise FeatureError(f"{place}: {problem} among {some(list(shapes), 8)}. Name it with `feature_key`.")
    return choices[0]


def save_features(path: PathLike, rows: np.ndarray, info: FeatureInfo) -> None:
    record = {"format": FORMAT, **vars(info)}
    record["extractor"] = record.pop("recipe").to_dict()
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, features=rows, mstan=json.dumps(record))


def _read_npz(path: Path, name: str, part: Any) -> np.ndarray:
    with np.load(path) as arrays:
        return arrays[name][part]


def _open_npz(path: Path, key: str | None) -> Rows:
    shapes, info = {}, None
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:  # the header alone, so that checks stay cheap
                old = np.lib.format.read_magic(member) == (1, 0)
                read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                shapes[name.removesuffix(".npy")] = read_header(member)[0]
    if _RECORD in shapes:
        record = json.loads(str(_read_npz(path, _RECORD, ())))
        if record.pop("format") > FORMAT:
            raise FeatureError(f"{path}: written by a newer mstan. Upgrade mstan.")
        info = FeatureInfo(Recipe.from_dict(record.pop("extractor")), **record)
    name = choose_array(shapes, key, str(path))
    return Rows(str(path), shapes[name], partial(_read_npz, path, name), info)


def _map_pt(path: Path, key: str | None) -> Any:
    import torch

    data = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    if isinstance(data, dict):
        shapes = {name: getattr(value, "shape", ()) for name, value in data.items()}
        data = data[choose_array(shapes, key, str(path))]
    return data.detach()


def _read_pt(path: Path, key: str | None, part: slice) -> Any:
    return _map_pt(path, key)[part].float()


def _read_npy(path: Path, part: slice) -> np.ndarray:
    return np.load(path, "r")[part]


def open_features(file: PathLike, key: str | None = None) -> Rows:
    """One video's features. No file stays open, so a folder can hold any number."""
    path = Path(file)
    with reading(str(path)):
        if path.suffix.lower() == ".npz":
            return _open_npz(path, key)
        if path.suffix.lower() == ".pt":
            return Rows(str(path), _map_pt(path, key).shape, partial(_read_pt, path, key))
        return Rows(str(path), np.load(path, "r").shape, partial(_read_npy, path))


def recorded(path: Path) -> FeatureInfo | None:
    """What a feature file records, if it is there, whole and ours."""
    with contextlib.suppress(FeatureError):
        return open_features(path).info
    return None
