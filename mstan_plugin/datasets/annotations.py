"""From a file of labels in any format to queries: checked, numbered, and clipped to their videos."""

import dataclasses
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..errors import InputError, some
from ..files import PathLike
from ..structures.query import Query, Span, checked_text
from ..video.names import without_ending
from .readers.durations import duration_files, read_durations
from .readers.label_file import LabelFile
from .readers.records import Record, identifier, spans
from .readers.times import TimeParser

# From videos, each with the last second that is labelled in it, to their durations.
Measure = Callable[[Mapping[str, float]], Mapping[str, float]]


@dataclasses.dataclass
class Annotations:
    """The queries of a file, and what had to be mended.

    Attributes:
        clipped: How many queries had a moment that went outside its video.
        dropped: The queries whose moments were all empty or reversed.
        foreign_phrases: Whether the file's phrases were discarded, as not its sentences' own.
        tiers: The ELAN tiers that the queries come from.
    """

    path: str
    queries: list[Query] = dataclasses.field(default_factory=list)
    clipped: int = 0
    dropped: list[Query] = dataclasses.field(default_factory=list)
    foreign_phrases: bool = False
    tiers: set[str] = dataclasses.field(default_factory=set)

    def require_moments(self) -> None:
        if bare := next((query for query in self.queries if not query.windows), None):
            raise InputError(
                f"{self.path}: query {bare.qid} has no 'relevant_windows', nor 'start' and 'end'. Add its moment."
            )

    def _remarks(self) -> Iterator[str]:
        if self.foreign_phrases:
            yield "its phrases are not its sentences' and are extracted anew"
        if len(self.tiers) > 1:
            yield f"from the tiers {some(sorted(self.tiers), 8)}"
        if not any(query.windows for query in self.queries):
            yield "none has a moment, so they can be answered, but not trained on or scored"

    @property
    def is_remarkable(self) -> bool:
        """Whether the summary says more than how many queries there are."""
        return bool(self.clipped or self.dropped or any(self._remarks()))

    def summary(self) -> str:
        mended = f"{self.clipped:,} clipped to their video, {len(self.dropped):,} dropped as empty or reversed"
        return "; ".join([f"{self.path}: {len(self.queries):,} queries", mended, *self._remarks()])

    def counts(self) -> dict[str, int]:
        """What every report carries beside its scores."""
        return {"dropped": len(self.dropped), "clipped": self.clipped}


def _windows(value: Any, place: str, times: TimeParser) -> tuple[Span, ...]:
    return tuple(spans(value, place, read=times.time))  # type: ignore[arg-type]


def _phrases(record: dict, place: str, times: TimeParser) -> dict[str, Any]:
    phrases, windows = record.get("phrases"), record.get("phrase_windows")
    if phrases is None:
        return {}
    if not isinstance(phrases, list) or not all(isinstance(phrase, str) for phrase in phrases):
        raise InputError(f'{place}: \'phrases\' must be a list of texts, like ["opens", "the door"].')
    if windows is not None and (not isinstance(windows, list) or len(windows) != len(phrases)):
        raise InputError(f"{place}: 'phrase_windows' needs one list of windows for each phrase.")
    kept = [i for i, phrase in enumerate(phrases) if phrase.strip()]
    return {
        "phrases": tuple(checked_text(phrases[i], place) for i in kept),
        "phrase_windows": tuple(_windows(windows[i], place, times) for i in kept) if windows else None,
    }


def parse_query(record: Record, times: TimeParser, default_id: str) -> Query:
    """A record as it is written, unclipped."""
    place, values = record.place, record.values
    vid = sys.intern(identifier(values["vid"], place))
    qid = default_id if values.get("qid") is None else values["qid"]
    duration = None if values.get("duration") is None else times.time(values["duration"], place)
    if duration is not None and duration <= 0:
        raise InputError(f"{place}: the duration is {duration}. Give the video's length in seconds.")
    windows = _windows(values.get("relevant_windows") or [], place, times)
    qid = qid if type(qid) is int else identifier(qid, place)
    text, phrases = checked_text(values["query"], place), _phrases(values, place, times)
    if record.by_hand:
        text = " ".join(unicodedata.normalize("NFC", text).split())
    return Query(qid, vid, text, duration, windows, **phrases)


def _queries(labels: LabelFile, result: Annotations) -> Iterator[tuple[str, Query]]:
    """The file's queries, each with its place."""
    counts: Counter[str] = Counter()
    for record in labels.records():
        result.foreign_phrases |= record.foreign_phrases
        if record.tier:
            result.tiers.add(record.tier)
        vid = identifier(record.values["vid"], record.place)
        prefix = without_ending(vid) if record.by_hand else vid
        yield record.place, parse_query(record, labels.times, f"{prefix}-{counts[prefix]}")
        counts[prefix] += 1


def _read(labels: LabelFile, result: Annotations) -> tuple[list[Query], dict[str, str]]:
    """The queries, and for each video that lacks a duration the first place where it does."""
    queries: list[Query] = []
    without_duration: dict[str, str] = {}
    qids: set[str] = set()
    for place, query in _queries(labels, result):
        qid = str(query.qid)
        if qid in qids:  # keeping every place would take as much memory as the queries
            first = next(place for place, other in _queries(labels, result) if str(other.qid) == qid)
            raise InputError(f"{place}: the query id {qid!r} is already used at {first}. Give each its own.")
        qids.add(qid)
        queries.append(query)
        if query.duration is None:
            without_duration.setdefault(query.vid, place)
    return queries, without_duration


def _usable(windows: Iterable[Span], duration: float | None) -> tuple[Span, ...]:
    """The windows that are not empty or reversed, once clipped to the duration if one is given."""
    if duration is not None:
        windows = [(max(0.0, start), min(end, duration)) for start, end in windows]
    return tuple((start, end) for start, end in windows if start < end)


def _clipped(query: Query, duration: float | None, limit: float | None) -> Query:
    windows, phrase_windows = _usable(query.windows, limit), query.phrase_windows
    if phrase_windows:
        phrase_windows = tuple(_usable(each, limit) for each in phrase_windows)
    if (duration, windows, phrase_windows) == (query.duration, query.windows, query.phrase_windows):
        return query
    return dataclasses.replace(query, duration=duration, windows=windows, phrase_windows=phrase_windows)


def _labelled_until(queries: Iterable[Query], vids: Iterable[str]) -> dict[str, float]:
    ends = dict.fromkeys(vids, 0.0)
    for query in queries:
        if query.vid in ends:
            ends[query.vid] = max([ends[query.vid], *(end for _, end in query.windows)])
    return ends


def _listed(durations: Mapping[str, float], vids: Iterable[str]) -> dict[str, float]:
    """The durations of these videos, in a table that may name them with or without their endings."""
    loose = {without_ending(vid): seconds for vid, seconds in durations.items()}
    if len(loose) < len(durations):
        loose = {}
    found = {vid: durations.get(vid, loose.get(without_ending(vid))) for vid in vids}
    return {vid: seconds for vid, seconds in found.items() if seconds is not None}


def read_annotations(
    path: PathLike,
    durations: PathLike | None = None,
    clip: bool = True,
    measure: Measure | None = None,
    label_fps: float | None = None,
) -> Annotations:
    """Read a file of any supported format.

    Args:
        durations: A table for queries without a duration. Without it, Charades' own files are
            looked for beside the annotations.
        clip: Clip moments to their video, which needs its duration.
        measure: Finds the durations that are still unknown, from the videos or their features.
        label_fps: The rate at which Label Studio counted frames.
    """
    labels, result = LabelFile(path, label_fps), Annotations(str(path))
    queries, without_duration = _read(labels, result)
    labels.times.check_ambiguous()
    lengths = labels.rows.video_durations()
    for file in duration_files(path, durations) if without_duration.keys() - lengths.keys() else []:
        lengths = _listed(read_durations(file), without_duration) | lengths
    if measure and (unknown := [vid for vid in without_duration if vid not in lengths]):
        lengths |= measure(_labelled_until(queries, unknown))
    for vid, place in without_duration.items():
        if vid not in lengths and clip:
            raise InputError(
                f"{place}: video {vid} has no duration. Add 'duration', or give `videos`, `features` or `durations`."
            )
        if lengths.get(vid, 1) <= 0:
            raise InputError(f"{place}: the duration is {lengths[vid]}. Give the video's length in seconds.")

    queries.reverse()  # so that each can be freed as soon as it is mended
    while queries:
        query = queries.pop()
        duration = query.duration or lengths.get(query.vid)
        limit = duration if clip else None
        if limit is not None and any(start < 0 or end > limit for start, end in query.windows):
            result.clipped += 1
        mended = _clipped(query, duration, limit)
        if query.windows and not mended.windows:
            result.dropped.append(query)
        else:
            result.queries.append(mended)
    if not result.queries:
        raise InputError(f"{path}: holds no usable query. Each needs a video, a sentence and a start before its end.")
    if any(query.windows for query in result.queries):  # a hidden test set has none at all
        result.require_moments()
    return result
