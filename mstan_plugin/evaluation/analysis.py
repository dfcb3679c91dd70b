"""What goes with a score: its uncertainty, its breakdown, its ceiling and its floor."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..structures.query import Query, Window
from . import protocol

# The words behind the counts in MS-2D-TAN's Table 5, which are matched as substrings.
_TEMPORAL_WORDS = ("before", "while", "then", "after", "continue")
_LENGTHS = (0, 5, 10, 30, 120)
_RESAMPLES = 1000


def intervals(scores: dict[str, np.ndarray], queries: Sequence[Query]) -> dict[str, list[float]]:
    """95% bootstrap intervals. Videos are resampled whole, since their queries are not independent."""
    video = np.unique([query.vid for query in queries], return_inverse=True)[1]
    sums = np.stack([np.bincount(video, values) for values in [*scores.values(), np.ones(len(video))]], 1)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(sums), size=len(sums)), minlength=len(sums)) for _ in range(_RESAMPLES))
    totals = np.stack([draw @ sums for draw in draws])
    bounds = np.percentile(totals[:, :-1] / totals[:, -1:], [2.5, 97.5], axis=0)
    return dict(zip(scores, bounds.T.tolist(), strict=True))


def groups(queries: Sequence[Query], by: str) -> dict[str, np.ndarray]:
    """Masks of the queries by "complexity" or by the mean "length" of their moments."""
    if by == "complexity":
        complex_ = np.array([any(word in query.text.lower() for word in _TEMPORAL_WORDS) for query in queries])
        return {"simple": ~complex_, "complex": complex_}
    lengths = np.array([round(sum(b - a for a, b in query.windows) / len(query.windows), 6) for query in queries])
    masks = {f"{low}-{high} s": (low < lengths) & (lengths <= high) for low, high in itertools.pairwise(_LENGTHS)}
    return masks | {f"over {_LENGTHS[-1]} s": lengths > _LENGTHS[-1]}


def upper_bound(
    queries: Sequence[Query], scales: int, anchors: int, clip_seconds: float, ties: str
) -> dict[str, float]:
    """The Rank 1 of a perfect model over the candidates, for each IoU threshold."""
    owner = np.array([i for i, query in enumerate(queries) for _ in query.windows])
    windows = np.array([window for query in queries for window in query.windows]) / clip_seconds
    clips = np.array([max(1, (query.duration or 0) / clip_seconds + 1e-9) for query in queries]).astype(int)[owner]
    best = np.zeros(len(queries))
    for unit in 2 ** np.arange(scales):
        for length in unit * np.arange(1, anchors + 1):
            # The best start for a length is one of the two that most nearly centre it on the moment.
            centred = np.floor((windows.sum(1) - length) / 2 / unit)[:, None] + [0, 1]
            starts = unit * centred.clip(0, np.maximum(clips - length, 0)[:, None] // unit)
            ious = protocol.iou(np.stack([starts, starts + length], 2), windows[:, None]).max(1)
            np.maximum.at(best, owner, ious * (length <= clips))
    return {str(m): float(100 * protocol.passes(best, m, ties).mean()) for m in protocol.IOUS}


def best_fixed_window(queries: Sequence[Query]) -> Window:
    """The one window, in whole seconds, with the highest mIoU: a baseline that is blind to the video."""
    windows = np.array([query.windows[0] for query in queries])
    edges = np.unique(np.linspace(0, np.ceil(windows.max()), 121).round())
    guesses = np.array(list(itertools.combinations(edges, 2)))
    start, end = max(guesses, key=lambda guess: protocol.iou(guess, windows).mean())
    return float(start), float(end)
