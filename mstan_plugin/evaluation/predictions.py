"""Reading any model's predictions, and matching them to their queries."""

import functools
import math
import sys
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import Annotations
from ..datasets.readers.records import fields, identifier, parse_json, spans
from ..errors import InputError
from ..files import PathLike, read_blocks
from ..video.names import parse_name, same_video
from .protocol import CORPUS_RANKS, TOP


class Predictions(NamedTuple):
    """What a file answers to each annotated query.

    Attributes:
        windows: (queries, ranks, 2), best first. Padding is an empty window, and so is one in a wrong video.
        best: (queries, 2), the first moment, in whichever video.
        missing: Whether a query has no moment.
        video_ranks: Of a search over a corpus, the place of each query's own video from 1, or infinity.
        best_videos: Of such a search, the video of each query's first moment.
    """

    path: str
    windows: np.ndarray
    best: np.ndarray
    missing: np.ndarray
    video_ranks: np.ndarray | None = None
    best_videos: Sequence[str] = ()


def _records(path: PathLike) -> Iterator[tuple[str, Any]]:
    for place, value in parse_json(read_blocks(path), path):
        if not (isinstance(value, dict) and isinstance(value.get("results"), dict)):
            yield place, value
            continue
        for qid, moments in value["results"].items():  # the ActivityNet challenge's shape
            try:
                windows = [moment["timestamp"] for moment in moments]
            except (KeyError, TypeError):
                raise InputError(f"{path}: each of 'results' must be a list of objects with a 'timestamp'.") from None
            yield f"{path}, query {qid}", {"qid": qid, "pred_relevant_windows": windows}


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each item's place within its group, from 0. The groups are in order."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


class _Lines:
    """A file's lines and their moments, as columns of numbers, since a file can hold millions.

    Attributes:
        over_corpus: Whether a query is answered in several videos, or in one that is another query's.
    """

    def __init__(self, path: PathLike, annotations: Annotations) -> None:
        self.path, self.annotations = str(path), annotations
        qids = [str(query.qid) for query in annotations.queries] + annotations.dropped
        self._rows = {qid: row for row, qid in enumerate(qids)}
        self._first_lines = array("q", [-1]) * len(qids)
        self._further: set[tuple[int, str]] = set()
        self._unscored: str | None = None
        self.rows, self.counts, self.own, self.numbers = array("q"), array("q"), array("b"), array("d")
        self.vids: list[str] = []
        self.over_corpus = False
        for place, value in _records(path):
            self._add(place, fields(value, place, "qid", "pred_relevant_windows"))
        if not self.rows:
            raise InputError(f"{path}: holds no predictions. Write them with mstan test.")
        if self.over_corpus and self._unscored:
            raise InputError(
                f"{self._unscored}: these predictions are of several videos, which their scores rank. "
                "Give each line a 'vid', and write each window as [start, end, score]."
            )

    @functools.cached_property
    def _annotated(self) -> set[str]:
        return {parse_name(query.vid).stem for query in self.annotations.queries}

    def _row(self, place: str, qid: str, vid: str) -> int:
        if (row := self._rows.get(qid)) is None:
            raise InputError(
                f"{place}: {self.annotations.path} has no query {qid!r}. Use the annotations it was made for."
            )
        if self._first_lines[row] < 0:
            self._first_lines[row] = len(self.rows)
            return row
        first = self.vids[self._first_lines[row]]
        if not (vid and first) or vid == first or (row, vid) in self._further:
            raise InputError(f"{place}: a second prediction for query {qid!r}. Keep one for each video.")
        self._further.add((row, vid))
        self.over_corpus = True
        return row

    def _add(self, place: str, record: dict[str, Any]) -> None:
        vid = "" if record.get("vid") in (None, "") else identifier(record["vid"], place)
        row, queries = self._row(place, identifier(record["qid"], place), vid), self.annotations.queries
        own = row >= len(queries) or not vid or same_video(vid, queries[row].vid)
        if not own and parse_name(vid).stem in self._annotated:
            self.over_corpus = True
        windows = list(spans(record["pred_relevant_windows"], place, (2, 3)))
        for window in windows:
            if window[0] > window[1]:
                raise InputError(f"{place}: the window {list(window[:2])} ends before it starts. Write [start, end].")
            if len(window) == 2 or not vid:
                self._unscored = self._unscored or place
            self.numbers.extend(window if len(window) == 3 else (*window, math.nan))
        self.rows.append(row)
        self.counts.append(len(windows))
        self.own.append(own)
        self.vids.append(sys.intern(vid))

    def ranked(self) -> Predictions:
        """One video's moments are ranked as they are written, and those of a corpus by their scores."""
        count, moments = len(self.annotations.queries), np.asarray(self.numbers).reshape(-1, 3)
        lines = np.repeat(np.arange(len(self.rows)), self.counts)
        rows = np.asarray(self.rows)[lines]
        order = np.lexsort((-moments[:, 2], rows)) if self.over_corpus else np.argsort(rows, kind="stable")
        order = order[rows[order] < count]  # less the dropped queries
        rows, lines = rows[order], lines[order]
        ranks, most = _ranks(rows), max(CORPUS_RANKS) if self.over_corpus else TOP
        own = np.asarray(self.own, bool)[lines] | (not self.over_corpus)

        windows, best, missing = np.zeros((count, most, 2)), np.zeros((count, 2)), np.ones(count, bool)
        kept, first = own & (ranks < most), ranks == 0
        windows[rows[kept], ranks[kept]] = moments[order[kept], :2]
        best[rows[first]], missing[rows] = moments[order[first], :2], False
        if not self.over_corpus:
            return Predictions(self.path, windows, best, missing)

        heads = np.sort(np.unique(lines, return_index=True)[1])  # a video ranks where its best moment does
        video_ranks = np.full(count, np.inf)
        np.minimum.at(video_ranks, rows[heads], np.where(own[heads], 1 + _ranks(rows[heads]), np.inf))
        best_lines = dict(zip(rows[first].tolist(), lines[first].tolist(), strict=True))
        best_videos = [self.vids[best_lines[row]] if row in best_lines else "" for row in range(count)]
        return Predictions(self.path, windows, best, missing, video_ranks, best_videos)


def read_predictions(path: PathLike, annotations: Annotations) -> Predictions:
    return _Lines(path, annotations).ranked()
