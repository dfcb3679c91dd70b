"""One folder or file of a library, with what a search needs of its index held in memory."""

import os
import threading
from collections.abc import Collection
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ...cache import key_of
from ...files import PathLike
from ...ops.clips import ceil_div
from .database import Content, Entry, Index
from .scoring import GROUP, Scorer, Stretch
from .vectors import Codes


class LibraryVideo(NamedTuple):
    """A video or feature file of a library.

    Attributes:
        id: It stays the same while the file keeps its place.
        name: Its path from its folder.
        duration: In seconds, once it is indexed.
        error: Why it cannot be indexed.
        speech: Where its words are from: "subtitles" or "transcript". It is "unheard" for sound with neither.
    """

    id: str
    path: Path
    name: str
    duration: float | None
    error: str | None
    speech: str

    @staticmethod
    def id_of(path: PathLike) -> str:
        return key_of(os.path.abspath(path))[:16]

    @property
    def indexed(self) -> bool:
        return self.duration is not None


class Item(NamedTuple):
    """A video with the shelf that it is on."""

    video: LibraryVideo
    content: Content | None
    shelf: "Shelf"


class _Table(NamedTuple):
    """A model's codes, and the stretches that they hold.

    Attributes:
        bounds: (stretches, 2), the groups of rows of each among the codes'.
        owners: (stretches,), the id of each one's content.
    """

    codes: Codes
    stretches: list[Stretch]
    bounds: np.ndarray
    owners: np.ndarray


_EMPTY = _Table(Codes(), [], np.empty((0, 2), int), np.empty(0, int))


Shortlist = list[tuple[float, Stretch]]  # with the product that each was chosen for


class Shortlists(NamedTuple):
    """The stretches with the best few seconds, and those with the best single row, which shows what is brief."""

    lasting: Shortlist
    brief: Shortlist


def _best(products: np.ndarray, table: _Table, wanted: np.ndarray, count: int) -> Shortlist:
    """Of the `wanted` stretches, those with the best of these products, one for each group of rows."""
    peaks = np.maximum.reduceat(np.append(products, products[-1]), table.bounds.ravel())[::2][wanted]
    return [(float(peaks[i]), table.stretches[wanted[i]]) for i in np.argsort(-peaks, kind="stable")[:count]]


class Shelf:
    """Any thread may use it. A folder's index is kept in the cache, and a single file's only in memory.

    Args:
        kind: All that decides which rows its files have.
    """

    def __init__(self, root: Path, kind: object, persistent: bool = True) -> None:
        self.root, self.is_folder = root, root.is_dir()
        self.folder = root if self.is_folder else root.parent
        self.index = Index(key_of(os.path.realpath(root), kind) if self.is_folder and persistent else None)
        self._listing, self._loading = threading.Lock(), threading.Lock()
        self._version: object = None
        self._items: dict[Entry, Item] = {}
        self._key_sets: dict[Scorer, int] = {}
        self._tables: dict[Scorer, _Table] = {}

    def _item(self, entry: Entry) -> Item:
        path, duration = self.folder / entry.name, entry.content.duration if entry.content else None
        video = LibraryVideo(LibraryVideo.id_of(path), path, entry.name, duration, entry.error, entry.speech)
        return Item(video, entry.content, self)

    def items(self) -> list[Item]:
        """Its videos, as the index has them now."""
        with self._listing:
            if (version := self.index.version) != self._version:
                self._items = {entry: self._items.get(entry) or self._item(entry) for entry in self.index.entries()}
                self._version = version
            return list(self._items.values())

    def key_set(self, scorer: Scorer) -> int:
        if scorer not in self._key_sets:
            assert scorer.probe is not None
            self._key_sets[scorer] = self.index.key_set(scorer.probe)
        return self._key_sets[scorer]

    def _table(self, scorer: Scorer, contents: Collection[Content]) -> _Table:
        """A table that holds at least these videos."""
        with self._loading:
            table = self._tables.get(scorer, _EMPTY)
            new = [content for content in contents if content.id not in table.codes.places]
            if not new:
                return table
            if len(table.codes.places) > 2 * len(self._items):  # mostly videos that are gone
                table, new = _EMPTY, list(contents)
            assert scorer.probe is not None
            key_set = self.key_set(scorer)
            stored = ((each.id, self.index.codes(each, key_set, scorer.codes)) for each in new)
            codes = table.codes.extended(((content, data) for content, data in stored if data), scorer.probe.shape[1])
            stretches = [each for content in new if content.id in codes.places for each in scorer.stretches(content)]
            spans = np.array([(each.first // GROUP, ceil_div(each.stop, GROUP)) for each in stretches], int).reshape(
                -1, 2
            )
            owners = np.array([each.content.id for each in stretches], int)
            places = np.array([codes.places[each.content.id] // (GROUP + 1) for each in stretches], int)
            self._tables[scorer] = _Table(
                codes,
                table.stretches + stretches,
                np.concatenate([table.bounds, spans + places[:, None]]),
                np.concatenate([table.owners, owners]),
            )
            return self._tables[scorer]

    def shortlists(self, scorer: Scorer, keys: Tensor, contents: Collection[Content], count: int) -> list[Shortlists]:
        """For each query's key, the most promising stretches of these videos."""
        table = self._table(scorer, contents)
        wanted = np.flatnonzero(np.isin(table.owners, [content.id for content in contents]))
        if not len(wanted):
            return [Shortlists([], []) for _ in keys]
        lists = []
        for key in keys:
            *rows, means = table.codes.products(key).reshape(-1, GROUP + 1).T
            lists.append(Shortlists(*(_best(each, table, wanted, count) for each in (means, reduce(np.maximum, rows)))))
        return lists
