"""Ranking moments across videos, and saving what was found."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError
from ..extraction.writing import cut
from ..files import PathLike, replacing
from ..structures.maps import VideoScores
from ..structures.query import Prediction
from .inferencer import GroundingInferencer

_MOST_PICTURES = 20


class Hit(NamedTuple):
    start: float
    end: float
    score: float
    path: Path
    prediction: Prediction


@dataclasses.dataclass
class Search:
    """Each query's best moments over the videos added so far."""

    inferencer: GroundingInferencer
    queries: Sequence[str]
    top: int
    min_score: float

    def __post_init__(self) -> None:
        self.hits: list[list[Hit]] = [[] for _ in self.queries]
        # For each query, what the picture of its best video needs.
        self._best: dict[int, tuple[float, Path | None, VideoScores, int, Prediction]] = {}

    def add(self, path: Path, vid: str, duration: float | None = None) -> None:
        video = self.inferencer.preprocess(path, duration)
        video.sample = dataclasses.replace(video.sample, vid=vid)
        query = 0
        for scores in self.inferencer.forward(video, self.queries):
            for index, prediction in enumerate(self.inferencer.postprocess(scores, self.top, self.min_score)):
                hits = self.hits[query] + [
                    Hit(a, b, score, path, prediction) for a, b, score in prediction["pred_relevant_windows"]
                ]
                self.hits[query] = sorted(hits, key=lambda hit: -hit.score)[: self.top]
                peak = float(scores.log_scores[index].max())
                if query not in self._best or peak > self._best[query][0]:
                    self._best[query] = peak, video.file, scores, index, prediction
                query += 1

    def predictions(self) -> list[Prediction]:
        """A line for each query and video with a hit, best first. A query with none has one empty line."""
        lines = []
        for query, hits in enumerate(self.hits):
            videos = {hit.path: hit.prediction for hit in hits}
            lines += [
                {**prediction, "pred_relevant_windows": [list(hit[:3]) for hit in hits if hit.path == path]}
                for path, prediction in videos.items()
            ] or [self._best[query][-1]]
        return lines

    def save_plot(self, path: PathLike) -> None:
        """Draw each query on its best video, one below the other."""
        pictures = [self.inferencer.visualize(*self._best[query][1:]) for query in range(len(self.queries))]
        with replacing(path) as scratch:
            Image.fromarray(np.concatenate(pictures)).save(
                scratch, Image.registered_extensions()[Path(path).suffix.lower()]
            )

    def save_clips(self, folder: PathLike) -> None:
        """Cut out every hit. The names hold no query text."""
        for query, hits in enumerate(self.hits, 1):
            for rank, hit in enumerate(hits, 1):
                name = f"query{query}_rank{rank}_{hit.path.stem[:50]}_{hit.start:.1f}-{hit.end:.1f}s.mp4"
                cut(hit.path, hit.start, hit.end, Path(folder, name))


def check_plot(path: PathLike, queries: int) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf"):
        raise InputError(f"{path}: a plot is a .png, .jpg or .pdf file. Change the ending.")
    if queries > _MOST_PICTURES:
        raise InputError(f"{path}: a plot holds at most {_MOST_PICTURES} queries. Ask fewer at once.")
