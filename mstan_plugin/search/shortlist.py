"""The best moments of many videos, without scoring them all.

The model always scores a whole video, as it does anywhere else. The index only chooses which: no moment scores more
than its best row, so videos are taken in the order of theirs, until the rest cannot change the answer.
"""

import dataclasses
import heapq
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from ..features.rows import FeatureInfo, Rows
from ..models import Grounder
from ..predictor import EncodedQueries
from ..structures.maps import VideoScores
from ..structures.sample import Sample
from .hits import Hit, distinct
from .index.folder import FolderIndex, IndexedVideo, RowEmbedder

_ROWS_AT_ONCE = 2048
# Once `top` hits are in hand, a search ends after this many videos for each, if they hold this many rows.
_VIDEOS_FOR_A_HIT, _ENOUGH_ROWS = 3, 50_000
_SPARE_MOMENTS = 2  # for each hit that is wanted, since near-copies go


def first_copies(videos: Sequence[IndexedVideo]) -> list[IndexedVideo]:
    return list({each.footage.fingerprint: each for each in reversed(videos)}.values())[::-1]


def scan(embedder: RowEmbedder, query: torch.Tensor, videos: Sequence[IndexedVideo]) -> tuple[np.ndarray, np.ndarray]:
    """For each video, a score that none of its moments can pass; and about the log-odds of every row."""
    places: dict[FolderIndex, list[int]] = {}
    for place, each in enumerate(videos):
        places.setdefault(each.folder, []).append(place)
    peaks, rows = np.empty(len(videos)), [np.empty(0, np.float32)]
    for index, own in places.items():
        curves, error = index.scan(embedder, query, [videos[place].footage for place in own])
        peaks[own] = [curve.max(initial=-np.inf) + error for curve in curves]
        rows += curves
    return torch.from_numpy(peaks).sigmoid().numpy(), np.concatenate(rows)


def score(model: Grounder, encoded: EncodedQueries, asked: dict[IndexedVideo, list[int]]) -> list[list[VideoScores]]:
    """For each whole video, the scores of the queries to ask of it, one by one. None if it has just been dropped."""
    tables = {video: table for video in asked if (table := video.folder.database.rows(video.footage)) is not None}
    if not tables:
        return [[] for _ in asked]
    inputs, samples = [], []
    for (video, footage, _), table in tables.items():
        info = FeatureInfo(model.data_preprocessor.recipe, footage.row_seconds, footage.duration)
        inputs.append(Rows.of_array("The index", table, info))
        samples.append(Sample(video.path.stem, footage.duration))
    # A video is asked a run of the queries, so each one's are laid end to end.
    chosen = [query for video in tables for query in asked[video]]
    edges = itertools.pairwise([0, *itertools.accumulate(len(asked[video]) for video in tables)])
    queries, texts = [encoded.queries[query] for query in chosen], encoded.texts[torch.tensor(chosen)]
    found = model.ask(model.encode(inputs, samples), queries, texts, list(itertools.starmap(range, edges)))
    by_video = dict(zip(tables, found, strict=True))
    return [by_video[video].by_query() if video in tables else [] for video in asked]


@dataclasses.dataclass
class Search:
    """One query's way through the videos.

    Attributes:
        bounds: For each video, a score that none of its moments can pass. Without them all are scored.
        hits: The best so far.
    """

    name: str
    top: int | None
    threshold: float
    bounds: np.ndarray | None = None
    hits: list[Hit] = dataclasses.field(default_factory=list)

    @property
    def _is_full(self) -> bool:
        return len(self.hits) == self.top

    @property
    def floor(self) -> float:
        """The least score that can still join the hits."""
        return self.hits[-1].score if self._is_full else self.threshold

    def shortlist(self, videos: Sequence[IndexedVideo]) -> Iterator[IndexedVideo]:
        if self.bounds is None:
            yield from videos
            return
        rows = 0
        for count, place in enumerate(np.argsort(-self.bounds, kind="stable")):
            is_enough = self._is_full and count >= _VIDEOS_FOR_A_HIT * len(self.hits) and rows >= _ENOUGH_ROWS
            if is_enough or self.bounds[place] < self.floor:
                return
            rows += videos[place].footage.rows
            yield videos[place]

    def add(self, model: Grounder, video: IndexedVideo, scores: VideoScores) -> None:
        most = _SPARE_MOMENTS * self.top if self.top else sys.maxsize
        (line,) = model.decoder([scores.without_phrases()], most, self.floor)[0].predictions
        windows = line["pred_relevant_windows"]
        hits = distinct(Hit(video.video.path, start, end, score, query=self.name) for start, end, score in windows)
        own = [
            hit._replace(phrases=scores.phrases_within(hit.start, hit.end)) for hit in itertools.islice(hits, self.top)
        ]
        self.hits = list(heapq.merge(self.hits, own, key=lambda hit: (-hit.score, hit.path)))[: self.top]


def _batch(videos: Iterator[IndexedVideo]) -> Iterator[IndexedVideo]:
    rows = 0
    while rows < _ROWS_AT_ONCE and (video := next(videos, None)):
        rows += video.footage.rows
        yield video


def run_searches(
    model: Grounder,
    searches: dict[int, Search],
    videos: Sequence[IndexedVideo],
    scoring: Callable[[dict[IndexedVideo, list[int]]], list[list[VideoScores]]],
) -> None:
    """Give each search its hits. Those that come to a video together share the work on it."""
    shortlists = {query: search.shortlist(videos) for query, search in searches.items()}
    while True:
        asked: dict[IndexedVideo, list[int]] = {}
        for query, shortlist in shortlists.items():
            for video in _batch(shortlist):
                asked.setdefault(video, []).append(query)
        if not asked:
            return
        waiting = iter(asked)
        while batch := {video: asked[video] for video in _batch(waiting)}:
            for (video, queries), found in zip(batch.items(), scoring(batch), strict=True):
                for query, scores in zip(queries, found, strict=False):
                    searches[query].add(model, video, scores)
