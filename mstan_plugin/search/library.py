"""Folders of videos that are indexed once, and searched by what is seen or said."""

import contextlib
import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from ..apis.inferencer import GroundingInferencer
from ..errors import InputError, InputWarning, suggest
from ..extraction.text import TextEncoder
from ..files import PathLike, check_output
from ..models.zero_shot import FOUND, ZeroShot
from ..structures.data_sample import GroundingDataSample
from ..structures.query import Query, checked_queries
from ..video import subtitles
from . import progress, retrieval
from .export import tables
from .hits import KINDS, Hit, Hits, best_distinct
from .index import database, transcription
from .index.folder import Item, LibraryVideo, Shelf
from .index.scoring import Asked, Scorer, Stretch
from .index.update import Changes, Update
from .pictures import Picture, name_of, read_picture, row_of
from .progress import Progress

Which = LibraryVideo | PathLike  # a video of the library, its id or its path
_SLOW_SECONDS = 3600  # of video, for a model that the index cannot help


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
        self.inferencer = GroundingInferencer(model, weights, device, extractor, amp, show_progress=False)
        self._scorer, self._duration = Scorer(self.inferencer.model), duration
        whisper = transcription.DEFAULT if transcribe is True else transcribe
        self._transcriber = transcription.Transcriber(whisper, self.inferencer.device) if whisper else None
        self._shelves: dict[str, Shelf] = {}
        self._updating, self._computing = threading.Lock(), threading.RLock()
        self._searches = 0
        self._encoded = functools.lru_cache(64)(self._encode)
        if root:
            self.add(root)
        if update:
            with progress.shown() if show_progress else contextlib.nullcontext() as show:
                errors = self.update(show).errors
            for error in errors:
                warnings.warn(f"{error} It is left out.", InputWarning, stacklevel=2)

    # What it holds

    @functools.cached_property
    def _sources(self) -> list:
        """What extracts each stream, or none for a model that takes only feature files."""
        try:
            source = self.inferencer.source
        except InputError:
            return []
        return list(getattr(source, "sources", [source]))

    def add(self, path: PathLike, persistent: bool = True) -> None:
        """Take in a further folder or file, which the next `update` indexes. A file's index stays in memory."""
        root = _existing(path)
        if os.path.abspath(root) not in self._shelves:
            recipes = [source.recipe.key for source in self._sources]
            kind = database.FORMAT, recipes, self.inferencer.model.data_preprocessor.expected, self._duration
            self._shelves.setdefault(os.path.abspath(root), Shelf(root, kind, persistent))

    def remove(self, path: PathLike) -> None:
        """Let go of a folder or file that was added. Nothing is deleted."""
        if self._shelves.pop(os.path.abspath(Path(path).expanduser()), None) is None:
            raise InputError(f"{path}: was not added to this library. Give a path as `add` was given it.")

    def update(
        self, progress: Callable[[Progress], None] | None = None, cancel: threading.Event | None = None
    ) -> Changes:
        """Index what is new, changed or moved, and drop what is gone. Each video can be found once it is done.

        Args:
            progress: Is called with a `Progress` at every step.
            cancel: Once this is set, the update stops, and keeps the videos that it has finished.
        """
        with self._updating:
            update = Update(self.inferencer, self._scorer, self._duration, self._transcriber, progress, cancel)
            return update.run(list(self._shelves.values()))

    def _items(self) -> dict[str, Item]:
        items: dict[str, Item] = {}
        for shelf in list(self._shelves.values()):
            for item in shelf.items():
                if item.content or item.video.id not in items:  # a file can be on two shelves
                    items[item.video.id] = item
        return items

    def _chosen(self, videos: Iterable[Which] | Which | None) -> list[Item]:
        items = self._items()
        if videos is None:
            return list(items.values())
        chosen = {}
        for video in [videos] if isinstance(videos, LibraryVideo | str | os.PathLike) else videos:
            name = video.id if isinstance(video, LibraryVideo) else os.fspath(video)
            if not (item := items.get(name) or items.get(LibraryVideo.id_of(name))):
                raise InputError(f"{name}: not a video of this library. Give the id or the path of one of its videos.")
            chosen[item.video.id] = item
        return list(chosen.values())

    @property
    def videos(self) -> list[LibraryVideo]:
        """Those that are indexed, wait for it, or are broken, as of the last update by any process."""
        return [item.video for item in self._items().values()]

    def video(self, video: Which) -> LibraryVideo:
        """A video by its id or its path, such as a hit's."""
        return self._chosen(video)[0].video

    # Searching

    @contextlib.contextmanager
    def _running(self, more_to_come: bool = False) -> Iterator[None]:
        """The model is one thread's at a time. A second search is taken as a sign of more."""
        with self._computing, self.inferencer.running(more_to_come or self._searches > 1):
            yield

    def _encode(self, queries: tuple[str, ...]) -> list[Asked]:
        with self._computing:
            return [Asked(*group) for group in self.inferencer.encode_queries(queries)]

    @functools.cached_property
    def _picture_scorer(self) -> Scorer:
        """The untrained model, as a trained one knows only sentences."""
        if isinstance(self.inferencer.model, ZeroShot):
            return self._scorer
        if len(self._sources) != 1 or not (recipe := self._sources[0].recipe).text_model:
            raise InputError(
                "A search by `image` needs features from one image-text model, and this checkpoint's are not. "
                "Leave out the checkpoint."
            )
        embed = functools.partial(TextEncoder(recipe.text_model), device=torch.device(self.inferencer.device))
        return Scorer(ZeroShot(embed, recipe))

    def _ask(self, query: str | None, image: Picture | None) -> tuple[Scorer, Asked]:
        if (query is None) == (image is None):
            raise InputError("A search takes a sentence or an `image`. Give one of the two.")
        if image is None:
            return self._scorer, self._encoded(tuple(checked_queries([query])))[0]  # type: ignore[list-item]
        pixels, name = read_picture(image), name_of(image)
        with self._computing:
            scorer = self._picture_scorer
            texts = scorer.model.encode_vectors(row_of(pixels, self._sources[0].extractor, self.inferencer.device))
        return scorer, Asked([name], [Query(0, "", name)], texts)

    def _seen(self, scorer: Scorer, asked: Asked, items: list[Item], top: int, exhaustive: bool) -> list[list[Hit]]:
        seconds = sum(item.video.duration or 0 for item in items)
        if scorer.probe is None and len(items) > 1 and seconds > _SLOW_SECONDS:
            warnings.warn(
                "This model has no similarity branch, so the index cannot shortlist for it, and every video is "
                "scored for every query. For quick searches, train mstrm-small_custom.",
                InputWarning,
                stacklevel=1,
            )
        self._searches += 1
        return retrieval.seen(scorer, asked, items, top, exhaustive, self._running)

    def search(
        self,
        query: str | None = None,
        top: int = 10,
        min_score: float | None = None,
        only: str | None = None,
        *,
        image: Picture | None = None,
        videos: Iterable[Which] | Which | None = None,
        exhaustive: bool = False,
    ) -> Hits:
        """A list of hits, best first. If it is empty, its `weak` is the best moment that scored too little.

        Args:
            top: The most hits.
            min_score: Leave out those that score less. By default an absent thing is not found; 0 lists everything.
            only: "seen" or "said".
            image: In place of a sentence: a picture's file, a PIL image or an RGB array.
            videos: Search only these, by id or path.
            exhaustive: Have the model score every stretch, and not just the index's shortlist.
        """
        if image is None and query is not None:
            return self.search_many([query], top, min_score, only, videos=videos, exhaustive=exhaustive)[0]
        _check(top, only)
        if image is not None and only == "said":
            raise InputError("An `image` cannot be said. Give a sentence, or leave out `only`.")
        scorer, asked = self._ask(query, image)
        (hits,) = self._seen(scorer, asked, self._chosen(videos), top, exhaustive)
        return _answer(scorer, asked.names[0], hits, top, min_score)

    def search_many(
        self,
        queries: Sequence[str],
        top: int = 10,
        min_score: float | None = None,
        only: str | None = None,
        *,
        videos: Iterable[Which] | Which | None = None,
        exhaustive: bool = False,
    ) -> list[Hits]:
        """`search` for each of several sentences. They share the work."""
        _check(top, only)
        queries, items = checked_queries(queries), self._chosen(videos)
        found = [[] if only == "seen" else retrieval.said(query, items, top) for query in queries]
        if only != "said":
            groups = self._encoded(tuple(queries))
            seen = [hits for asked in groups for hits in self._seen(self._scorer, asked, items, top, exhaustive)]
            found = [spoken + shown for spoken, shown in zip(found, seen, strict=True)]
        return [_answer(self._scorer, query, hits, top, min_score) for query, hits in zip(queries, found, strict=True)]

    def scores(
        self, video: Which, query: str | None = None, top: int | None = None, *, image: Picture | None = None
    ) -> GroundingDataSample:
        """All that the model finds for a query in one whole video: its moments, phrases and every candidate's score."""
        ((found, content, shelf),) = self._chosen(video)
        table = shelf.index.rows(content, 0, content.rows) if content else None
        if content is None or table is None:
            raise InputError(found.error or f"{found.path}: not indexed yet. Wait for the update.")
        scorer, asked = self._ask(query, image)
        with self._running():
            (scores,) = scorer.score([(Stretch.whole(content), table, [0])], asked)
            (result,) = scorer.model.decoder(scores, top)
        vid = found.path.stem
        named = dataclasses.replace(result.sample, vid=vid, queries=(Query(f"{vid}-0", vid, asked.names[0]),))
        result.sample = result.all_scores.sample = named
        return result

    # Taking results away

    def check_output(self, path: PathLike) -> None:
        """Refuse a path that is one of the library's files, or that would be read as one's subtitles."""
        paths = [video.path for video in self.videos]
        check_output(path, [*paths, *self.inferencer.files])
        real = {Path(os.path.realpath(each.parent), each.name): each for each in paths}
        for file in (Path(os.path.realpath(path)), Path(os.path.realpath(Path(path).parent), Path(path).name)):
            if owner := next((video for video, own in subtitles.beside(real, [file]).items() if own), None):
                raise InputError(f"{path}: is the name of subtitles for {real[owner]}. Give the output another name.")

    def padded(self, hits: Iterable[Hit], pad: float) -> list[Hit]:
        """Hits with `pad` seconds more before and after, as far as their videos go."""
        hits = list(hits)
        durations = {video.path: video.duration for video in self.videos if video.duration}
        return tables.padded(hits, pad, durations)

    def export(self, hits: Iterable[Hit], path: PathLike, pad: float = 0.0) -> None:
        """Write hits as a table (.csv, .jsonl), subtitles (.srt) or an editor's timeline (.otio, .edl, .xml).

        Args:
            pad: Seconds to add before and after each, as far as its video goes.
        """
        self.check_output(path)
        tables.export(self.padded(hits, pad), path)

    def save_clips(
        self, hits: Iterable[Hit], folder: PathLike, pad: float = 0.0, queries: Sequence[str] = ()
    ) -> list[InputError]:
        """Cut out every hit as an mp4. One that fails does not stop the rest: their errors are returned.

        Args:
            queries: A clip's name holds its query's place among these, or else among the hits' queries.
        """
        inputs = [*(video.path for video in self.videos), *self.inferencer.files]
        return tables.save_clips(self.padded(hits, pad), folder, inputs, queries)


def _existing(path: PathLike) -> Path:
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    return root


def _check(top: int, only: str | None) -> None:
    if top < 1:
        raise InputError(f"The `top` is {top}. Ask for at least one moment.")
    if only is not None and only not in KINDS:
        raise InputError(f"There are no hits of the kind {only!r}. {suggest(only, KINDS)}")


def _answer(scorer: Scorer, query: str, hits: list[Hit], top: int, min_score: float | None) -> Hits:
    if min_score is None:  # the papers' models are trained only on what is there, so their scores cannot tell
        min_score = 0.0 if scorer.probe is None else FOUND
    best = best_distinct(hits, top)
    found = [hit for hit in best if hit.score >= min_score]
    return Hits(query, found, best[0] if best and not found else None)
