"""The best moments of many videos, without scoring them all.

The model always scores a whole video, as it does anywhere else. The index only chooses which: no moment scores more
than its best row, so videos are taken in the order of theirs, until the rest cannot change the answer.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from ..features.rows import FeatureInfo, Rows
from ..models import Grounder
from ..models.calibration import SAME_SHOT
from ..predictor import EncodedQueries
from ..structures.maps import VideoScores
from ..structures.sample import Sample
from .hits import Hit, distinct
from .index.folder import FolderIndex, IndexedVideo, RowEmbedder

_ROWS_AT_ONCE, _VIDEOS_AT_ONCE = 2048, 16
# Once `top` hits are in hand, a search ends after this many videos for each, if they hold this many rows.
_VIDEOS_FOR_A_HIT, _ENOUGH_ROWS = 3, 50_000
_SAMPLED_ROWS, _SHOT_SECONDS = 512, 15
_SPARE_MOMENTS = 2  # for each hit that is wanted, since near-copies go


def first_copies(videos: Sequence[IndexedVideo]) -> list[IndexedVideo]:
    return list({each.footage.fingerprint: each for each in reversed(videos)}.values())[::-1]


def _by_index(videos: Sequence[IndexedVideo]) -> dict[FolderIndex, list[int]]:
    places: dict[FolderIndex, list[int]] = {}
    for place, each in enumerate(videos):
        places.setdefault(each.folder, []).append(place)
    return places


def score_bounds(embedder: RowEmbedder, query: torch.Tensor, videos: Sequence[IndexedVideo]) -> np.ndarray:
    """For each video, a score that none of its moments can pass."""
    peaks = np.empty(len(videos))
    for index, places in _by_index(videos).items():
        peaks[places] = index.peaks(embedder, query, [videos[place].footage for place in places])
    return torch.from_numpy(peaks).sigmoid().numpy()


def sample_scenes(embedder: RowEmbedder, videos: Sequence[IndexedVideo]) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of rows' embeddings (N, D), and about how many different shots (N,) each stands for.

    All of a fixed camera's rows together stand for one or two.
    """
    ends = np.cumsum([0, *(each.footage.rows for each in videos)])
    rows = np.linspace(0, ends[-1], min(ends[-1], _SAMPLED_ROWS), endpoint=False, dtype=int)
    owners = np.searchsorted(ends, rows, "right") - 1
    sampled, parts = [videos[owner] for owner in owners], [embedder.signature[:0]]
    for index, places in _by_index(sampled).items():
        parts.append(
            index.sample(embedder, [sampled[place].footage for place in places], (rows - ends[owners])[places])
        )
    sample = np.concatenate(parts)
    alike = (sample[:, :-1] @ sample[:, :-1].T > SAME_SHOT).sum(1).clip(min=1)
    # A row that is like no other stands for the shots that the sample missed.
    missed = sum(each.footage.duration for each in videos) / max(len(sample), 1) / _SHOT_SECONDS
    return sample, np.where(alike == 1, max(1, missed), 1 / alike)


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
    found = encoded.ask(model, model.encode(inputs, samples), [asked[video] for video in tables])
    by_video = dict(zip(tables, found, strict=True))
    return [[by_video[v].of_queries([i]) for i in range(len(asked[v]))] if v in tables else [] for v in asked]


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

    def add(self, model: Grounder, video: IndexedVideo, scores: VideoScores, is_alone: bool) -> None:
        """Several videos' hits go by score. One video's stay in the order that the model gives them anywhere."""
        most = self.top * (1 if scores.evidence else _SPARE_MOMENTS) if self.top else sys.maxsize
        (line,) = model.decoder([scores.without_phrases()], most, self.floor)[0].predictions
        windows = line["pred_relevant_windows"]
        for hit in distinct(Hit(video.video.path, start, end, score, query=self.name) for start, end, score in windows):
            self.hits.append(hit._replace(phrases=scores.phrases_within(hit.start, hit.end)))
        if not is_alone:
            self.hits.sort(key=lambda hit: (-hit.score, hit.path))
        self.hits = self.hits[: self.top]


def _batch(videos: Iterator[IndexedVideo]) -> Iterator[IndexedVideo]:
    rows = 0
    while rows < _ROWS_AT_ONCE and (video := next(videos, None)):
        rows += max(video.footage.rows, _ROWS_AT_ONCE // _VIDEOS_AT_ONCE)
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
                    searches[query].add(model, video, scores, len(videos) == 1)
