"""Folders of videos that are indexed once, and searched by what is seen or said."""

import contextlib
import itertools
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mmengine.config import Config

from ..errors import InputError, InputWarning, suggest
from ..files import PathLike, check_output
from ..predictor import QUERIES_AT_ONCE, Predictor
from ..progress import OnProgress, progress_display
from ..structures.data_sample import GroundingDataSample
from ..structures.query import checked_queries
from ..video import subtitles
from .export import clips, formats
from .hits import KINDS, Hit, Hits
from .index import database, transcription
from .index.folder import FolderIndex, IndexedVideo, LibraryVideo
from .index.update import Changes, Update
from .query import Picture
from .retrieval import Question, Retriever, search_speech

Which = LibraryVideo | PathLike  # a video of the library, its id or its path
T = TypeVar("T")


class Library:
    """Videos or feature files, indexed for search. Many threads may search it while one updates it.

    Args:
        folder: A folder, or one file. `add` gives it further ones.
        weights, model, device, extractor, amp: As for `GroundingInferencer`.
        transcribe: Have Whisper make subtitles for videos with sound and none: True, or a model's name or folder.
        duration: The seconds of a video whose features do not record them.
        update: Bring the index up to date now, with a warning for each broken file.
        show_progress: Show that on standard error.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        weights: PathLike | None = None,
        *,
        model: PathLike | Config | None = None,
        device: str | None = None,
        extractor: Any = None,
        amp: bool = False,
        transcribe: bool | str = False,
        duration: float | None = None,
        update: bool = True,
        show_progress: bool = True,
    ) -> None:
        root = None if folder is None else _existing(folder)  # a wrong path should not wait for a model to load
        self.predictor = Predictor(model, weights, device, extractor, amp)
        self._retriever, self._duration = Retriever(self.predictor), duration
        whisper = transcription.DEFAULT if transcribe is True else transcribe
        self._transcriber = transcription.Transcriber(whisper, self.predictor.device) if whisper else None
        self._indexes: dict[str, FolderIndex] = {}
        self._updating, self._show_progress = threading.RLock(), show_progress
        if root:
            self.add(root)
        if update:
            self._refresh()

    def _refresh(self) -> None:
        with self._updating, progress_display(self._show_progress) as show:
            errors = self.update(show).errors
        for error in errors:
            warnings.warn(f"{error} It is left out.", InputWarning, stacklevel=3)

    def _mending(self, read: Callable[..., T], *args: Any) -> T:
        """Read from the indexes. One that turns out damaged is made again, and read anew."""
        for _ in range(len(self._indexes)):
            with contextlib.suppress(database.DamagedIndexError):
                return read(*args)
            self._refresh()
        return read(*args)

    # What it holds

    def add(self, path: PathLike, persistent: bool = True) -> None:
        """Take in a further folder or file, which the next `update` indexes.

        Args:
            persistent: Keep a folder's index in the cache. A file's stays in memory.
        """
        root = _existing(path)
        if os.path.abspath(root) not in self._indexes:
            recipes = [stream.recipe.key for stream in self.predictor.streams]
            kind = database.FORMAT, recipes, self.predictor.model.data_preprocessor.expected, self._duration
            stores = [stream.store for stream in self.predictor.streams]
            self._indexes.setdefault(os.path.abspath(root), FolderIndex(root, kind, persistent, stores))

    def remove(self, path: PathLike) -> None:
        """Let go of a folder or file that was added. Nothing is deleted."""
        if self._indexes.pop(os.path.abspath(Path(path).expanduser()), None) is None:
            raise InputError(f"{path}: was not added to this library. Give a path as `add` was given it.")

    def update(self, progress: OnProgress | None = None, cancel: threading.Event | None = None) -> Changes:
        """Index what is new, changed or moved, and drop what is gone. Each video can be found once it is done.

        Args:
            progress: Is called with a `Progress` at every step.
            cancel: Once this is set, the update stops, and keeps the videos that it has finished.
        """
        with self._updating:
            embedder = self._retriever.embedder
            update = Update(self.predictor, embedder, self._duration, self._transcriber, progress, cancel)
            return update.run(list(self._indexes.values()))

    def _catalogue(self) -> dict[str, tuple[LibraryVideo, IndexedVideo | None]]:
        found: dict[str, tuple[LibraryVideo, IndexedVideo | None]] = {}
        for index in list(self._indexes.values()):
            for file, video in self._mending(index.videos).items():
                if file.footage or video.id not in found:  # a file can be in two indexes
                    found[video.id] = video, IndexedVideo(video, file.footage, index) if file.footage else None
        return found

    def _chosen(self, videos: Iterable[Which] | Which | None) -> list[tuple[LibraryVideo, IndexedVideo | None]]:
        catalogue = self._catalogue()
        if videos is None:
            return list(catalogue.values())
        chosen = []
        for video in [videos] if isinstance(videos, LibraryVideo | str | os.PathLike) else videos:
            name = video.id if isinstance(video, LibraryVideo) else os.fspath(video)
            if not (found := catalogue.get(name) or catalogue.get(LibraryVideo.id_of(name))):
                raise InputError(f"{name}: not a video of this library. Give the id or the path of one of its videos.")
            chosen.append(found)
        return chosen

    @property
    def videos(self) -> list[LibraryVideo]:
        """Those that are indexed, wait for it, or are broken, as of the last update by any process."""
        return [video for video, _ in self._chosen(None)]

    def video(self, video: Which) -> LibraryVideo:
        """A video by its id or its path, such as a hit's."""
        return self._chosen(video)[0][0]

    # Searching

    def _ask(self, query: str | None, image: Picture | None, exclude: str | Sequence[str]) -> Question:
        if image is not None and query is None:
            if exclude:
                raise InputError("A search by `image` cannot leave things out. Give a sentence, or drop `exclude`.")
            return self._retriever.ask_picture(image)
        if query is not None and image is None:
            return self._retriever.ask_sentences(tuple(checked_queries(query)), tuple(checked_queries(exclude)))
        raise InputError("A search takes a sentence or an `image`. Give one of the two.")

    def search(
        self,
        query: str | None = None,
        top: int | None = 10,
        min_score: float | None = None,
        only: str | None = None,
        *,
        image: Picture | None = None,
        exclude: str | Sequence[str] = (),
        videos: Iterable[Which] | Which | None = None,
        exhaustive: bool = False,
    ) -> Hits:
        """A list of hits, best first. If it is empty, its `closest` are the best moments that scored too little.

        Args:
            top: The most hits of each kind. None gives all that are found.
            min_score: Leave out those that score less. By default an absent thing is not found; 0 lists everything.
            only: "seen" or "said".
            image: In place of a sentence: a picture's file, a PIL image or an RGB array.
            exclude: Things that a seen hit must not show, as "but not" in the sentence does.
            videos: Search only these, by id or path.
            exhaustive: Have the model score every video, and not just the index's shortlist.
        """
        if image is None and query is not None:
            return self.search_many(
                [query], top, min_score, only, exclude=exclude, videos=videos, exhaustive=exhaustive
            )[0]
        _check_options(top, only)
        if image is not None and only == "said":
            raise InputError("An `image` cannot be said. Give a sentence, or leave out `only`.")
        indexed = [each for _, each in self._chosen(videos) if each]
        question = self._ask(query, image, exclude)
        return self._mending(self._retriever.search_visual, question, indexed, top, min_score, exhaustive)[0]

    def search_many(
        self,
        queries: Sequence[str],
        top: int | None = 10,
        min_score: float | None = None,
        only: str | None = None,
        *,
        exclude: str | Sequence[str] = (),
        videos: Iterable[Which] | Which | None = None,
        exhaustive: bool = False,
    ) -> list[Hits]:
        """`search` for each of several sentences. They share the work."""
        _check_options(top, only)
        queries, indexed = checked_queries(queries), [each for _, each in self._chosen(videos) if each]
        found = [Hits(query) for query in queries]
        for first in range(0, len(queries), QUERIES_AT_ONCE) if only != "said" else ():
            group = slice(first, first + QUERIES_AT_ONCE)
            question = self._retriever.ask_sentences(tuple(queries[group]), tuple(checked_queries(exclude)))
            found[group] = self._mending(self._retriever.search_visual, question, indexed, top, min_score, exhaustive)
        for hits in found if only != "seen" else ():
            if said := self._mending(_first_said, hits.query, indexed, top and top + 1):
                hits[:0], hits.closest = said[:top], []
                hits.has_more |= top is not None and len(said) > top
        return found

    def scores(
        self,
        video: Which,
        query: str | None = None,
        top: int | None = None,
        min_score: float = 0.0,
        *,
        image: Picture | None = None,
        exclude: str | Sequence[str] = (),
    ) -> GroundingDataSample:
        """All that the model finds for a query in one whole video: its moments, phrases and every candidate's score."""
        ((found, indexed),) = self._chosen(video)
        question = self._ask(query, image, exclude)
        if not (indexed and (result := self._mending(self._retriever.scores, question, indexed, top, min_score))):
            raise InputError(found.error or f"{found.path}: not indexed yet. Wait for the update.")
        return result

    # Taking results away

    def check_output(self, path: PathLike) -> None:
        """Refuse a path that is one of the library's files, or that would be read as one's subtitles."""
        paths = [video.path for video in self.videos]
        check_output(path, [*paths, *self.predictor.files])
        real = {Path(os.path.realpath(each.parent), each.name): each for each in paths}
        for file in (Path(os.path.realpath(path)), Path(os.path.realpath(Path(path).parent), Path(path).name)):
            if owner := next((video for video, own in subtitles.beside(real, [file]).items() if own), None):
                raise InputError(f"{path}: is the name of subtitles for {real[owner]}. Give the output another name.")

    def padded(self, hits: Iterable[Hit], pad: float) -> list[Hit]:
        """Hits with `pad` seconds more before and after, as far as their videos go."""
        if not 0 <= pad < math.inf:
            raise InputError(f"The `pad` is {pad}. Give 0 or more seconds.")
        durations = {video.path: video.duration for video in self.videos if video.duration}
        return [
            hit._replace(
                start=round(max(hit.start - pad, 0.0), 9),
                end=min(round(hit.end + pad, 9), durations.get(hit.path, math.inf)),
            )
            for hit in hits
        ]

    def export(self, hits: Iterable[Hit], path: PathLike, pad: float = 0.0) -> None:
        """Write hits as a table (.csv, .jsonl), subtitles (.srt) or an editor's timeline (.otio, .edl, .xml).

        Args:
            pad: Seconds to add before and after each, as far as its video goes.
        """
        self.check_output(path)
        formats.export(self.padded(hits, pad), path)

    def save_clips(
        self, hits: Iterable[Hit], folder: PathLike, pad: float = 0.0, queries: Sequence[str] = ()
    ) -> list[InputError]:
        """Cut out every hit as an mp4, in place of the same queries' earlier clips of this library's videos.

        One that fails does not stop the rest: their errors are returned.

        Args:
            queries: A clip's name holds its query's place among these, or else among the hits' queries.
        """
        videos = [video.path for video in self.videos if video.indexed]
        return clips.save_clips(self.padded(hits, pad), folder, videos, queries)


def _first_said(query: str, videos: Sequence[IndexedVideo], most: int | None) -> list[Hit]:
    return list(itertools.islice(search_speech(query, videos), most))


def _existing(path: PathLike) -> Path:
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    return root


def _check_options(top: int | None, only: str | None) -> None:
    if top is not None and top < 1:
        raise InputError(f"The `top` is {top}. Ask for at least one moment.")
    if only is not None and only not in KINDS:
        raise InputError(f"There are no hits of the kind {only!r}. {suggest(only, KINDS)}")
