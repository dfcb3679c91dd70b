"""The scores of a video's candidate moments, made small enough for a page to draw."""

import math

import numpy as np

from ..structures.maps import VideoScores
from ..structures.sample import Sample
from ..visualization.grids import grid_of
from .schemas import ScoreMap

_MOST_STEPS = 4000
_MOST_COLUMNS = 200


def curve(sample: Sample, moments: list[list[float]]) -> tuple[float, list[float]]:
    """The seconds of a step, and for each step the best score of the moments that touch it."""
    step = sample.clip_seconds * math.ceil(sample.clips_within / _MOST_STEPS)
    scores = np.zeros(math.ceil(sample.duration / step - 1e-6))
    for start, end, score in moments:
        own = scores[math.floor(start / step + 1e-6) : math.ceil(end / step - 1e-6)]
        own[:] = own.clip(min=score)
    return step, scores.round(3).tolist()


def _map(starts: np.ndarray, ends: np.ndarray, scores: np.ndarray, clip_seconds: float) -> ScoreMap:
    grid = grid_of(starts, ends, scores, clip_seconds, _MOST_COLUMNS)
    cells = np.where(np.isnan(grid.cells), None, grid.cells.round(3)).tolist()  # type: ignore[call-overload]
    return ScoreMap(**grid._replace(cells=cells)._asdict())


def maps(scored: VideoScores) -> list[ScoreMap]:
    starts, ends = scored.spans.cpu().numpy().T
    scores, owners = scored.log_scores[0].double().exp().cpu().numpy(), scored.maps.cpu().numpy()
    members = (owners == index for index in np.unique(owners))
    return [_map(starts[own], ends[own], scores[own], scored.sample.clip_seconds) for own in members]
