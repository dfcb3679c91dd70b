"""One folder or file of a library, with what a search needs of its index held in memory."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ... import cache
from ...features.store import FeatureStore
from ...files import PathLike
from ...models import Grounder
from .database import Database, FileRecord, Footage
from .transcription import transcript_file
from .vectors import VectorTable, quantised

_MARKING_SECONDS = 600  # for which searches do not mark its entries again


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
        return cache.key_of(os.path.abspath(path))[:16]

    @property
    def indexed(self) -> bool:
        return self.duration is not None


class IndexedVideo(NamedTuple):
    """A video that can be searched, and where its rows are."""

    video: LibraryVideo
    footage: Footage
    folder: "FolderIndex"


class RowEmbedder:
    """A model's embeddings of rows, as an index keeps them."""

    def __init__(self, model: Grounder) -> None:
        self.model = model

    @torch.no_grad()
    def __call__(self, rows: np.ndarray) -> bytes:
        return quantised(self.model.embed_rows(torch.from_numpy(rows)))

    @functools.cached_property
    def signature(self) -> np.ndarray:
        """Its embeddings of a few fixed rows, by which an index knows the model again."""
        width = self.model.data_preprocessor.width
        with torch.no_grad():
            return self.model.embed_rows((torch.arange(8.0 * width) ** 2).sin().view(8, width)).float().cpu().numpy()


class FolderIndex:
    """Any thread may use it.

    Args:
        kind: All that decides which rows its files have.
        persistent: Keep a folder's index in the cache. A single file's is only ever in memory.
        stores: Those that its rows come from.
    """

    def __init__(self, root: Path, kind: object, persistent: bool = True, stores: Sequence[FeatureStore] = ()) -> None:
        self.root, self.folder = root, root if root.is_dir() else root.parent
        self.is_persistent = persistent and root.is_dir()
        self.database = Database(cache.key_of(os.path.realpath(root), kind) if self.is_persistent else None)
        self._stores, self._loading = stores, threading.Lock()
        self._version: object = None
        self._files: list[FileRecord] = []
        self._videos: dict[FileRecord, LibraryVideo] = {}
        self._tables: dict[RowEmbedder, VectorTable] = {}

    def _video(self, file: FileRecord) -> LibraryVideo:
        path, duration = self.folder / file.name, file.footage.duration if file.footage else None
        return LibraryVideo(LibraryVideo.id_of(path), path, file.name, duration, file.error, file.speech)

    def files(self) -> list[FileRecord]:
        """As the database has them now, with those that are away."""
        with self.database.lock:
            if (version := self.database.version) != self._version:
                self._files = self.database.files()
                here = (file for file in self._files if not file.away_since)
                self._videos = {file: self._videos.get(file) or self._video(file) for file in here}
                self._version = version
            return self._files

    def videos(self) -> dict[FileRecord, LibraryVideo]:
        """Those that are not away. To ask for them is to use the library."""
        self.files()
        with contextlib.suppress(OSError):
            if (file := self.database.file) and time.time() - file.stat().st_mtime > _MARKING_SECONDS:
                self.mark_used()
        return self._videos

    def mark_used(self) -> None:
        """Keep the index from being pruned, and all that it would be made again from."""
        if self.database.file:
            cache.mark_used(self.database.file)
        for file in self.files():
            if file.footage:
                for store in self._stores:
                    cache.mark_used(store.file(file.footage.fingerprint))
                if file.speech == "transcript":
                    cache.mark_used(transcript_file(file.footage.fingerprint))

    def _table(self, embedder: RowEmbedder, wanted: Collection[Footage]) -> VectorTable:
        """One that holds at least this footage, unless it has just been dropped."""
        with self._loading:
            table = self._tables.get(embedder, VectorTable())
            if len(table.places) > 2 * len(self._videos):  # mostly videos that are gone
                table = VectorTable()
            if new := [footage for footage in wanted if footage.id not in table.places]:
                model = self.database.embedder_id(embedder.signature)
                stored = ((each.id, self.database.embeddings(each, model, embedder)) for each in new)
                table = table.extended((pair for pair in stored if pair[1]), embedder.signature.shape[1])
                self._tables[embedder] = table
            return table

    def peaks(self, embedder: RowEmbedder, query: Tensor, wanted: Sequence[Footage]) -> np.ndarray:
        """For each piece of footage, log-odds that none of its rows passes for a query."""
        table = self._table(embedder, wanted)
        peaks = dict(zip(table.places, table.peaks(query).tolist(), strict=True))
        return np.array([peaks.get(footage.id, -np.inf) for footage in wanted])

    def sample(self, embedder: RowEmbedder, footage: Sequence[Footage], rows: np.ndarray) -> np.ndarray:
        """The embeddings of one row of each piece of footage."""
        table = self._table(embedder, set(footage))
        places = [
            table.places[each.id] + row for each, row in zip(footage, rows, strict=True) if each.id in table.places
        ]
        return table.rows(places, embedder.signature.shape[1])
