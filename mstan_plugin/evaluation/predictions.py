"""Reading any model's predictions, and matching them to their queries."""

import math
import sys
import warnings
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import Annotations
from ..datasets.readers.records import fields, identifier, parse_json, spans
from ..errors import InputError, InputWarning
from ..files import PathLike, read_blocks
from ..structures.query import Query, tidied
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


class _Line(NamedTuple):
    """A line, less its moments. `vid` and `sentence` are empty if it has none."""

    place: str
    qid: str
    vid: str
    sentence: str


class _PredictionsFile:
    """A file's lines, with their moments as columns of numbers, since a file can hold millions.

    Attributes:
        unscored: The first place with a moment that a search over a corpus could not rank.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = str(path)
        self.lines: list[_Line] = []
        self.counts, self.numbers, self.unscored = array("q"), array("d"), ""
        for place, value in _records(path):
            self._add(place, fields(value, place, "qid", "pred_relevant_windows"))
        if not self.lines:
            raise InputError(f"{path}: holds no predictions. Write them with mstan test.")

    def _add(self, place: str, record: dict[str, Any]) -> None:
        vid = "" if record.get("vid") in (None, "") else identifier(record["vid"], place)
        sentence = tidied(record["query"]) if isinstance(record.get("query"), str) else ""
        self.lines.append(_Line(place, identifier(record["qid"], place), sys.intern(vid), sys.intern(sentence)))
        windows = list(spans(record["pred_relevant_windows"], place, (2, 3)))
        for window in windows:
            if window[0] > window[1]:
                raise InputError(f"{place}: the window {list(window[:2])} ends before it starts. Write [start, end].")
            if len(window) == 2 or not vid:
                self.unscored = self.unscored or place
            self.numbers.extend(window if len(window) == 3 else (*window, math.nan))
        self.counts.append(len(windows))


class _Answer(NamedTuple):
    """A line and a query that it answers, each by its index."""

    line: int
    query: int
    in_own_video: bool


def _has_made_up_ids(lines: list[_Line], queries: list[Query]) -> bool:
    """Whether an annotated sentence comes under another qid than its own, as in the output of a search."""
    if not any(line.sentence for line in lines):
        return False
    sentence_of = {str(query.qid): tidied(query.text) for query in queries}
    sentences = set(sentence_of.values())
    return any(line.sentence in sentences and line.sentence != sentence_of.get(line.qid) for line in lines)


def _warn_of(lines: list[_Line], message: str) -> None:
    if lines:
        more = f" The same goes for {len(lines) - 1:,} more." if lines[1:] else ""
        warnings.warn(f"{lines[0].place}: {message}{more}", InputWarning, stacklevel=1)


def _match_by_id(lines: list[_Line], queries: list[Query], path: str) -> list[_Answer]:
    by_id, answers, reworded = {str(query.qid): i for i, query in enumerate(queries)}, [], []
    for i, line in enumerate(lines):
        if (query := by_id.get(line.qid)) is None:
            raise InputError(f"{line.place}: {path} has no query {line.qid!r}. Use the annotations it was made for.")
        if line.sentence and line.sentence != tidied(queries[query].text):
            reworded.append(line)
        answers.append(_Answer(i, query, not line.vid or same_video(line.vid, queries[query].vid)))
    _warn_of(reworded, f"is scored by its qid, though {path} has another sentence for that. Check that they agree.")
    return answers


def _match_by_sentence(lines: list[_Line], queries: list[Query], path: str) -> list[_Answer]:
    by_sentence: dict[str, list[int]] = {}
    for i, query in enumerate(queries):
        by_sentence.setdefault(tidied(query.text), []).append(i)
    names = [parse_name(query.vid)[:2] for query in queries]
    annotated, answers = set(names), []
    for i, line in enumerate(lines):
        if not line.sentence:
            raise InputError(f"{line.place}: no 'query', and the qids are not those of {path}. Add its sentence.")
        name = parse_name(line.vid)[:2]
        for own in by_sentence.get(line.sentence, ()):
            # Where both `a` and `cam/a` are annotated, they are two videos.
            fits = name == names[own] if name in annotated else same_video(line.vid, queries[own].vid)
            answers.append(_Answer(i, own, fits))
    _warn_of([line for line in lines if line.sentence not in by_sentence], f"is left out, as {path} lacks its query.")
    return answers


def _spans_videos(lines: list[_Line], answers: list[_Answer]) -> bool:
    """Whether a query is answered in several videos. Two answers in one are an error."""
    first_vids: dict[int, str] = {}
    further: set[tuple[int, str]] = set()
    for index, query, _ in answers:
        place, qid, vid, _ = lines[index]
        if query not in first_vids:
            first_vids[query] = vid
        elif not (vid and first_vids[query]) or vid == first_vids[query] or (query, vid) in further:
            raise InputError(f"{place}: a second prediction for query {qid!r}. Keep one for each video.")
        else:
            further.add((query, vid))
    return bool(further)


def _check_alias(line: _Line, query: Query, path: str) -> None:
    """Refuse a line that shares only its qid with a query, as happens with any two files that count from 0."""
    shorter, longer = sorted((parse_name(vid).stem for vid in (line.vid, query.vid)), key=len)
    if shorter not in longer and line.sentence != tidied(query.text):
        raise InputError(
            f"{line.place}: is for the video {line.vid}, but query {line.qid!r} of {path} is for {query.vid}. "
            "Use the annotations it was made for, or correct its 'vid'."
        )


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each item's place within its group, from 0. The groups are in order."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _ranked(file: _PredictionsFile, answers: list[_Answer], count: int, over_corpus: bool) -> Predictions:
    """One video's moments are ranked as they are written, and those of a corpus by their scores."""
    lines, queries, own = np.array(answers, int).reshape(-1, 3).T
    counts = np.asarray(file.counts)
    owners = np.repeat(np.arange(len(answers)), counts[lines])  # the answer that each moment belongs to
    moments = np.asarray(file.numbers).reshape(-1, 3)[(counts.cumsum() - counts)[lines[owners]] + _ranks(owners)]
    order = np.lexsort((-moments[:, 2], queries[owners])) if over_corpus else np.argsort(queries[owners], kind="stable")
    moments, owners = moments[order, :2], owners[order]
    lines, queries, own = lines[owners], queries[owners], own[owners].astype(bool) | (not over_corpus)
    ranks, most = _ranks(queries), max(CORPUS_RANKS) if over_corpus else TOP

    windows, best, missing = np.zeros((count, most, 2)), np.zeros((count, 2)), np.ones(count, bool)
    kept, first = own & (ranks < most), ranks == 0
    windows[queries[kept], ranks[kept]] = moments[kept]
    best[queries[first]], missing[queries] = moments[first], False
    if not over_corpus:
        return Predictions(file.path, windows, best, missing)

    heads = np.sort(np.unique(owners, return_index=True)[1])  # a video ranks where its best moment does
    video_ranks = np.full(count, np.inf)
    np.minimum.at(video_ranks, queries[heads], np.where(own[heads], 1 + _ranks(queries[heads]), np.inf))
    best_vids = {query: file.lines[line].vid for query, line in zip(queries[first], lines[first], strict=True)}
    return Predictions(file.path, windows, best, missing, video_ranks, [best_vids.get(i, "") for i in range(count)])


def read_predictions(path: PathLike, annotations: Annotations) -> Predictions:
    file, count = _PredictionsFile(path), len(annotations.queries)
    queries = annotations.queries + annotations.unused
    by_sentence = _has_made_up_ids(file.lines, queries)
    answers = (_match_by_sentence if by_sentence else _match_by_id)(file.lines, queries, annotations.path)
    over_corpus = _spans_videos(file.lines, answers) or by_sentence
    answers = [answer for answer in answers if answer.query < count]
    if not over_corpus and (elsewhere := [file.lines[answer.line] for answer in answers if not answer.in_own_video]):
        stems = {parse_name(query.vid).stem for query in annotations.queries}
        if not (over_corpus := any(parse_name(line.vid).stem in stems for line in elsewhere)):
            for answer in (answer for answer in answers if not answer.in_own_video):
                _check_alias(file.lines[answer.line], queries[answer.query], annotations.path)
            _warn_of(elsewhere, "its vid is not annotated, so it is taken for another name of its query's video.")
    if over_corpus and file.unscored:
        raise InputError(
            f"{file.unscored}: these predictions are of a search over videos, which their scores rank. "
            "Give each line a 'vid', and write each window as [start, end, score]."
        )
    return _ranked(file, answers, count, over_corpus)
