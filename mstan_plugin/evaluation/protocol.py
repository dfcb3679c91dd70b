"""Rank n@m, mIoU and mAP."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import InputError

RANKS = (1, 5)
IOUS = (0.1, 0.3, 0.5, 0.7)
TOP = 10
CORPUS_RANKS = (1, 10, 100)
CORPUS_IOUS = (0.5, 0.7)
_MAP_IOUS = np.linspace(0.5, 0.95, 10)
_CHUNK_QUERIES = 50_000
_TOLERANCE = 1e-9  # so that rounding never decides a tie

Windows = Sequence[Sequence[float]]  # each a start, an end and perhaps a score


def describe(ties: str, clipped: bool) -> str:
    """The two choices that published tables make silently."""
    moments = "clipped to their video" if clipped else "left unclipped"
    return f"Protocol: an IoU equal to the threshold is a {ties}; annotated moments are {moments}."


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU of spans (..., 2), broadcast against each other."""
    overlap = (np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])).clip(min=0)
    return overlap / ((a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - overlap).clip(min=1e-12)


def generalised_iou(truth: Windows, found: Sequence[float] | np.ndarray) -> float:
    """A moment's best IoU or, below 0, how far it is from any annotated window (the generalised IoU)."""
    start, end = found[:2]
    return max((min(b, end) - max(a, start)) / (max(b, end) - min(a, start)) for a, b, *_ in truth)


def passes(ious: np.ndarray, threshold: float | np.ndarray, ties: str) -> np.ndarray:
    if ties not in ("miss", "hit"):
        raise InputError(f"config: ties is {ties!r}. Choose 'miss' or 'hit'.")
    return ious > threshold + (_TOLERANCE if ties == "miss" else -_TOLERANCE)


def _padded(lists: Sequence[Windows] | np.ndarray, length: int) -> np.ndarray:
    """(len(lists), length, 2), filled up with empty windows, which overlap nothing."""
    if isinstance(lists, np.ndarray):
        return lists
    counts = np.array([min(len(windows), length) for windows in lists])
    result = np.zeros((len(lists), length, 2))
    numbers = itertools.chain.from_iterable(window[:2] for windows in lists for window in windows[:length])
    result[np.arange(length) < counts[:, None]] = np.fromiter(numbers, float).reshape(-1, 2)
    return result


def _average_precision(ious: np.ndarray, ties: str) -> np.ndarray:
    """QVHighlights' AP of each query, from the IoUs (Q, TOP, windows), averaged over thresholds."""
    free = np.ones((len(ious), len(_MAP_IOUS), ious.shape[2]), bool)
    hits = np.zeros((len(ious), len(_MAP_IOUS), TOP), bool)
    for rank in range(TOP):
        open_ious = np.where(free, ious[:, None, rank], -1)
        hits[..., rank] = passes(open_ious.max(2), _MAP_IOUS, ties)
        free &= ~(hits[..., rank, None] & (np.arange(ious.shape[2]) == open_ious.argmax(2)[..., None]))
    precision = hits.cumsum(2) / np.arange(1, TOP + 1)
    interpolated = np.maximum.accumulate(precision[..., ::-1], 2)[..., ::-1]
    return (interpolated * hits).sum(2).mean(1) / ious.shape[2]


def _ious(truths: Sequence[Windows], predicted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of queries, each with its IoUs (queries, ranks, annotated windows)."""
    counts = np.array([len(windows) for windows in truths])
    for count in np.unique(counts):  # so that one query with many windows pads no other
        alike = np.flatnonzero(counts == count)
        for group in np.array_split(alike, 1 + len(alike) // _CHUNK_QUERIES):
            yield group, iou(predicted[group, :, None], _padded([truths[i] for i in group.tolist()], count)[:, None])


def best_ious(truths: Sequence[Windows], predicted: np.ndarray) -> np.ndarray:
    """The best IoU of each predicted window (queries, ranks, 2) with one of its query's own."""
    best = np.zeros(predicted.shape[:2])
    for group, ious in _ious(truths, predicted):
        best[group] = ious.max(2)
    return best


def per_query(
    truths: Sequence[Windows], predictions: Sequence[Windows] | np.ndarray, ties: str = "miss"
) -> dict[str, np.ndarray]:
    """Each query's scores in percent. mAP is given if some query has several annotated windows.

    Args:
        truths: Each query's annotated windows.
        predictions: Its predicted windows, best first, or all as (queries, TOP, 2). None at all is a miss.
        ties: What an IoU equal to the threshold is: "miss" or "hit".
    """
    best, precision = np.zeros((len(truths), TOP)), np.zeros(len(truths))
    several = any(len(windows) > 1 for windows in truths)
    for group, ious in _ious(truths, _padded(predictions, TOP)):
        best[group] = ious.max(2)
        if several:
            precision[group] = _average_precision(ious, ties)
    scores = {f"R{n}@{m}": 100.0 * passes(best[:, :n].max(1), m, ties) for n in RANKS for m in IOUS}
    scores["mIoU"] = 100 * best[:, 0]
    return scores | ({"mAP": 100 * precision} if several else {})


def per_query_in_corpus(
    truths: Sequence[Windows], predicted: np.ndarray, video_ranks: np.ndarray, ties: str = "miss"
) -> dict[str, np.ndarray]:
    """Each query's scores in a search over many videos: is its video among the first n, and is its moment?

    Args:
        predicted: (queries, ranks, 2), with empty windows for those in other videos.
        video_ranks: The place of each query's video, from 1.
    """
    best = best_ious(truths, predicted)
    videos = {f"video/R{n}": 100.0 * (video_ranks <= n) for n in CORPUS_RANKS}
    return videos | {
        f"moment/R{n}@{m}": 100.0 * passes(best[:, :n].max(1), m, ties) for m in CORPUS_IOUS for n in CORPUS_RANKS
    }


def summarise(scores: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in scores.items()}
