"""Several streams of features of the same videos, such as RGB and flow, joined into one table of rows."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files import PathLike
from ..video.fingerprints import Fingerprint
from .recipe import Recipe
from .rows import Rows
from .sets import FeatureSet, open_feature_set


class Stream(NamedTuple):
    """What a model records of a stream, to know it again.

    Attributes:
        name: Its file or folder, which is all that tells RGB from flow where features record no recipe.
    """

    width: int
    recipe: Recipe | None = None
    name: str | None = None

    @classmethod
    def from_dict(cls, keys: dict[str, Any]) -> "Stream":
        recipe = Recipe.from_dict(keys["extractor"]) if keys.get("extractor") else None
        return cls(keys["width"], recipe, keys.get("name"))

    def to_dict(self) -> dict[str, Any]:
        keys = {"width": self.width, "extractor": self.recipe.to_dict() if self.recipe else None, "name": self.name}
        return {key: value for key, value in keys.items() if value}

    def __str__(self) -> str:
        name = self.name or (self.recipe and (self.recipe.name or self.recipe.type))
        return f"{name} ({self.width} wide)" if name else f"{self.width} wide"


def listed(value: Any) -> list:
    """A setting that is given once or for each stream, as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)


def _retimed(rows: Rows, ratio: float, index: np.ndarray) -> np.ndarray:
    """Rows `index` of a rate at which a row lasts `ratio` of these: the mean of what each covers in time."""
    starts, ends = (index * ratio).round(9), np.minimum(((index + 1) * ratio).round(9), len(rows))
    starts = np.where(starts < len(rows), starts, len(rows) - 1)  # a stream may stop a row or two early
    first = int(starts.min())
    table = _unit(rows[first : int(np.ceil(ends.max()))])
    if ratio == 1:
        return table[starts.astype(int) - first]
    sums = table.cumsum(0, np.float64)

    def sum_until(times: np.ndarray) -> np.ndarray:
        row = np.minimum(times.astype(int), len(table) - 1)
        return sums[row] - (row + 1 - times)[:, None] * table[row]

    return _unit(sum_until(ends - first) - sum_until(starts - first))


def _read(streams: Sequence[Rows], part: slice) -> np.ndarray:
    first = streams[0]
    index = np.arange(*part.indices(len(first)))
    if not len(index):
        return np.empty((0, sum(rows.shape[1] for rows in streams)))
    # Without both rates, each stream is taken to cover the whole video, which the checks see to.
    ratios = [
        first.info.row_seconds / rows.info.row_seconds if first.info and rows.info else len(rows) / len(first)
        for rows in streams
    ]
    return np.concatenate([_retimed(*each, index) for each in zip(streams, ratios, strict=True)], 1, dtype=np.float32)


class JoinedRows(Rows):
    """A video's streams side by side, at the first one's rate. Each has unit length, so that none drowns another."""

    def __init__(self, parts: Sequence[Rows], names: Sequence[str | None] = ()) -> None:
        shape = len(parts[0]), sum(rows.shape[1] for rows in parts)
        super().__init__(parts[0].place, shape, functools.partial(_read, parts), parts[0].info)
        self._parts, self.names = tuple(parts), tuple(names) or (None,) * len(parts)


def streams_of(rows: Rows) -> tuple[Stream, ...]:
    names = rows.names if isinstance(rows, JoinedRows) else (None,)
    return tuple(
        Stream(part.shape[1], part.info.recipe if part.info else None, name)
        for part, name in zip(rows.parts, names, strict=True)
    )


class JoinedFeatures(FeatureSet):
    """A set of features for each stream, as one."""

    def __init__(self, parts: Sequence[FeatureSet], names: Sequence[str | None] = ()) -> None:
        super().__init__()
        self._parts, self._stream_names = tuple(parts), names

    def names(self) -> Iterable[str]:
        return self.parts[0].names()

    def current_name(self, name: str, fingerprint: Fingerprint | None) -> str | None:
        found = {part.current_name(name, fingerprint) for part in self.parts}
        return found.pop() if len(found) == 1 else None

    def prepare(self, vids: Iterable[str]) -> None:
        vids = list(vids)
        for part in self.parts:
            part.prepare(vids)

    def _open(self, vid: str) -> Rows:
        return JoinedRows([part[vid] for part in self.parts], self._stream_names)


def open_streams(
    paths: PathLike | Sequence[PathLike],
    patterns: str | Sequence[str] | None = None,
    keys: str | Sequence[str] | None = None,
) -> FeatureSet:
    """Open one stream or several. Each argument of `open_feature_set` is given once for all, or once for each."""
    columns = [listed(each) for each in (paths, patterns or None, keys or None)]
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise InputError(
            f"There are {count} feature streams. Give each of `features`, `feature_pattern` and `feature_key` "
            f"once for all, or {count} times."
        )
    places = list(zip(*(column * (count // len(column)) for column in columns), strict=True))
    sets = [open_feature_set(*place) for place in places]
    if count == 1:
        return sets[0]
    if len({(os.path.realpath(path), *rest) for path, *rest in places}) < count:
        raise InputError(f"{', '.join(map(str, columns[0]))}: the same features are given twice. Give each once.")
    names = [" ".join(filter(None, [os.path.basename(os.path.abspath(path)), *rest])) for path, *rest in places]
    return JoinedFeatures(sets, names)
