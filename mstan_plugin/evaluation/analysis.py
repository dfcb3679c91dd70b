"""What goes with a score: its uncertainty, its breakdown, its ceiling and its floor."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import InputError, suggest
from ..structures.query import Query, Span
from . import protocol

# The words behind the counts in MS-2D-TAN's Table 5, which are matched as substrings.
_TEMPORAL_WORDS = ("before", "while", "then", "after", "continue")
_LENGTHS = (0, 5, 10, 30, 120)
_RESAMPLES = 1000
BREAKDOWNS = ("complexity", "length", "position")


def bootstrap_means(scores: Sequence[np.ndarray], queries: Sequence[Query]) -> np.ndarray:
    """The means (resamples, scores) of a bootstrap. Videos are drawn whole, since their queries are not independent.

    The same queries give the same draws, so two models' results can be subtracted.
    """
    video = np.unique([query.vid for query in queries], return_inverse=True)[1]
    sums = np.stack([np.bincount(video, values) for values in [*scores, np.ones(len(video))]], 1)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(sums), size=len(sums)), minlength=len(sums)) for _ in range(_RESAMPLES))
    totals = np.stack([draw @ sums for draw in draws])
    return totals[:, :-1] / totals[:, -1:]


def bootstrap_seeds(seeds: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """The mean of the seeds' `bootstrap_means`. Seeds are drawn too, or a lucky one would pass for a gain."""
    # One fewer than there are, which makes up for how little a few seeds vary about their own mean.
    drawn = random.integers(len(seeds), size=(max(1, len(seeds) - 1), _RESAMPLES))
    return np.stack(seeds)[drawn, np.arange(_RESAMPLES)].mean(0)


def confidence_intervals(names: Iterable[str], means: np.ndarray) -> dict[str, list[float]]:
    """The 95% interval of each score, from its resampled means."""
    return dict(zip(names, np.percentile(means, [2.5, 97.5], axis=0).T.tolist(), strict=True))


def groups(queries: Sequence[Query], by: str) -> dict[str, np.ndarray]:
    """Masks of the queries by "complexity", by the mean "length" of their moments, or by the first's "position"."""
    if by not in BREAKDOWNS:
        raise InputError(f"There is no breakdown `by` {by!r}. {suggest(by, BREAKDOWNS)}")
    if by == "position":
        middles = np.array([sum(query.windows[0]) / 2 / (query.duration or np.nan) for query in queries])
        thirds = np.floor(3 * middles).clip(0, 2)
        return {f"{name} third": thirds == index for index, name in enumerate(("first", "middle", "last"))}
    if by == "complexity":
        complex_ = np.array([any(word in query.text.lower() for word in _TEMPORAL_WORDS) for query in queries])
        return {"simple": ~complex_, "complex": complex_}
    lengths = np.array([round(sum(b - a for a, b in query.windows) / len(query.windows), 6) for query in queries])
    masks = {f"{low}-{high} s": (low < lengths) & (lengths <= high) for low, high in itertools.pairwise(_LENGTHS)}
    return masks | {f"over {_LENGTHS[-1]} s": lengths > _LENGTHS[-1]}


def _duration(query: Query) -> float:
    return query.duration or max(end for _, end in query.windows)


def best_grid_ious(queries: Sequence[Query], clip_seconds: float) -> np.ndarray:
    """Each query's best IoU with any run of whole clips, of which the last ends with the video."""
    owner = np.array([i for i, query in enumerate(queries) for _ in query.windows])
    windows = np.array([window for query in queries for window in query.windows])[:, None]
    corners = (np.floor(windows / clip_seconds) + np.array([[0, 0], [0, 1], [1, 1], [1, 0]])) * clip_seconds
    durations = np.array([_duration(query) for query in queries])[owner, None, None]
    best = np.zeros(len(queries))
    np.maximum.at(best, owner, protocol.iou(np.sort(corners.clip(0, durations)), windows).max(1))
    return best


def best_candidate_ious(queries: Sequence[Query], scales: int, anchors: int, clip_seconds: float) -> np.ndarray:
    """Each query's best IoU with a candidate of these maps."""
    owner = np.array([i for i, query in enumerate(queries) for _ in query.windows])
    windows = np.array([window for query in queries for window in query.windows]) / clip_seconds
    clips = np.array([max(1, _duration(query) / clip_seconds + 1e-9) for query in queries]).astype(int)[owner]
    best = np.zeros(len(queries))
    for unit in 2 ** np.arange(scales):
        for length in unit * np.arange(1, anchors + 1):
            # The best start for a length is one of the two that most nearly centre it on the moment.
            centred = np.floor((windows.sum(1) - length) / 2 / unit)[:, None] + [0, 1]
            starts = unit * centred.clip(0, np.maximum(clips - length, 0)[:, None] // unit)
            ious = protocol.iou(np.stack([starts, starts + length], 2), windows[:, None]).max(1)
            np.maximum.at(best, owner, ious * (length <= clips))
    return best


def upper_bound(
    queries: Sequence[Query], scales: int, anchors: int, clip_seconds: float, ties: str
) -> dict[str, float]:
    """The Rank 1 of a perfect model over the candidates, for each IoU threshold."""
    best = best_candidate_ious(queries, scales, anchors, clip_seconds)
    return {str(m): float(100 * protocol.passes(best, m, ties).mean()) for m in protocol.IOUS}


def best_fixed_window(queries: Sequence[Query]) -> Span:
    """The one window, in whole seconds, with the highest mIoU: a baseline that is blind to the video."""
    windows = np.array([query.windows[0] for query in queries])
    edges = np.unique(np.linspace(0, np.ceil(windows.max()), 121).round())
    guesses = np.array(list(itertools.combinations(edges, 2)))
    start, end = max(guesses, key=lambda guess: protocol.iou(guess, windows).mean())
    return float(start), float(end)
