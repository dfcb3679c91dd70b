"""From a file of labels in any format to queries: checked, numbered, and clipped to their videos."""

import dataclasses
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..errors import InputError, some
from ..files import PathLike
from ..structures.query import Query, Span, checked_text
from ..video.fingerprints import Fingerprint
from ..video.names import without_ending
from .footage import Media, current_names, first_spellings
from .readers.durations import duration_files, read_durations
from .readers.label_file import LabelFile
from .readers.label_studio import original_names
from .readers.records import Record, identifier, spans
from .readers.times import TimeParser

# From videos, each with the last second that is labelled in it, to their durations.
Measure = Callable[[Mapping[str, float]], Mapping[str, float]]

_PICTURE = re.compile(r"picture|.+\.(jpe?g|png|webp|gif|bmp|tiff?|avif|heic)", re.IGNORECASE)
_GONE = "whose video is missing or replaced"


@dataclasses.dataclass
class Annotations:
    """The queries of a file, and what had to be mended.

    Attributes:
        clipped: How many queries had a moment that went outside its video.
        dropped: The queries whose moments were all empty or reversed.
        left_out: The queries that are no labels, or whose video is gone, by the reason.
        renamed: The videos that were found by their footage under another name, each with that name.
        foreign_phrases: Whether the file's phrases were discarded, as not its sentences' own.
        tiers: The ELAN tiers that the queries come from.
    """

    path: str
    queries: list[Query] = dataclasses.field(default_factory=list)
    clipped: int = 0
    dropped: list[Query] = dataclasses.field(default_factory=list)
    left_out: dict[str, list[Query]] = dataclasses.field(default_factory=dict)
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)
    foreign_phrases: bool = False
    tiers: set[str] = dataclasses.field(default_factory=set)

    @property
    def unused(self) -> list[Query]:
        """The queries that were dropped or left out."""
        return [*self.dropped, *(query for queries in self.left_out.values() for query in queries)]

    @property
    def missing_videos(self) -> list[str]:
        return list(dict.fromkeys(query.vid for query in self.left_out.get(_GONE, ())))

    def require_moments(self) -> None:
        if bare := next((query for query in self.queries if not query.windows), None):
            raise InputError(
                f"{self.path}: query {bare.qid} has no 'relevant_windows', nor 'start' and 'end'. Add its moment."
            )

    def _remarks(self) -> Iterator[str]:
        for reason, queries in self.left_out.items():
            yield f"{len(queries):,} left out {reason}" + (f" ({some(self.missing_videos)})" if reason == _GONE else "")
        if self.renamed:
            yield some([f"{old} is now {new}" for old, new in self.renamed.items()])
        if self.foreign_phrases:
            yield "its phrases are not its sentences' and are extracted anew"
        if len(self.tiers) > 1:
            yield f"from the tiers {some(sorted(self.tiers), 8)}"
        if self.queries and not any(query.windows for query in self.queries):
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
        left_out = {"left_out": sum(map(len, self.left_out.values()))} if self.left_out else {}
        return {"dropped": len(self.dropped), "clipped": self.clipped} | left_out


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


def why_no_label(record: Record) -> str | None:
    """A table of hits may hold some that say nothing of how a sentence looks."""
    kind = str(record.values.get("kind")).strip().lower()
    if kind == "said":
        return "as said and not seen"
    if kind == "seen" and _PICTURE.fullmatch(str(record.values["query"])):
        return "as hits for a picture"
    return "as regions with no label" if record.is_blank else None


def _queries(labels: LabelFile) -> Iterator[tuple[Record, Query]]:
    counts: Counter[str] = Counter()
    for record in labels.records():
        vid = identifier(record.values["vid"], record.place)
        prefix = without_ending(vid) if record.by_hand else vid
        yield record, parse_query(record, labels.times, f"{prefix}-{counts[prefix]}")
        counts[prefix] += 1


class _Labels(NamedTuple):
    """A file's labels as they are written.

    Attributes:
        fingerprints: Of the queries that have one, by qid.
        without_duration, uploads: Videos, each with the first place that shows it to be one.
    """

    queries: list[Query]
    fingerprints: dict[str | int, Fingerprint]
    without_duration: dict[str, str]
    uploads: dict[str, str]


def _read(file: LabelFile, result: Annotations) -> _Labels:
    labels = _Labels([], {}, {}, {})
    qids: set[str] = set()
    for record, query in _queries(file):
        place, qid = record.place, str(query.qid)
        if qid in qids:  # keeping every place would take as much memory as the queries
            first = next(record.place for record, other in _queries(file) if str(other.qid) == qid)
            raise InputError(f"{place}: the query id {qid!r} is already used at {first}. Give each its own.")
        qids.add(qid)
        if reason := why_no_label(record):
            result.left_out.setdefault(reason, []).append(query)
            continue
        labels.queries.append(query)
        result.foreign_phrases |= record.foreign_phrases
        if record.tier:
            result.tiers.add(record.tier)
        if fingerprint := Fingerprint.parse(record.values.get("fingerprint"), query.duration):
            labels.fingerprints[query.qid] = fingerprint
        if query.duration is None:
            labels.without_duration.setdefault(query.vid, place)
        if record.is_upload:
            labels.uploads.setdefault(query.vid, place)
    return labels


def _with_their_videos(labels: _Labels, media: Media, result: Annotations) -> Iterator[Query]:
    """The queries whose footage is there, each under the name that it has now."""
    videos = dict.fromkeys((query.vid, labels.fingerprints.get(query.qid)) for query in labels.queries)
    names = current_names(videos, labels.uploads, media, result.path)
    result.renamed = {vid: name for (vid, footage), name in names.items() if footage and name and name != vid}
    spellings = first_spellings(filter(None, names.values()), media)
    for query in labels.queries:
        if name := names[query.vid, labels.fingerprints.get(query.qid)]:
            name = spellings.get(name, name)
            yield query if name == query.vid else dataclasses.replace(query, vid=name)
        else:
            result.left_out.setdefault(_GONE, []).append(query)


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


def _labelled_until(queries: Iterable[Query]) -> dict[str, float]:
    """The last second that is labelled in each video that lacks a duration."""
    ends: dict[str, float] = {}
    for query in queries:
        if query.duration is None:
            ends[query.vid] = max([ends.get(query.vid, 0.0), *(end for _, end in query.windows)])
    return ends


def _listed(durations: Mapping[str, float], vids: Iterable[str]) -> dict[str, float]:
    """The durations of these videos, in a table that may name them with or without their endings."""
    loose = {without_ending(vid): seconds for vid, seconds in durations.items()}
    if len(loose) < len(durations):
        loose = {}
    found = {vid: durations.get(vid, loose.get(without_ending(vid))) for vid in vids}
    return {vid: seconds for vid, seconds in found.items() if seconds is not None}


def _fill_listed_durations(labels: _Labels, file: LabelFile, table: PathLike | None) -> None:
    """Give queries the durations that their own file or a table has for their videos."""
    lengths = file.rows.video_durations()
    for path in duration_files(file.path, table) if labels.without_duration.keys() - lengths.keys() else []:
        listed = read_durations(path, file.encoding)
        if labels.uploads:
            listed |= {vid: listed[name] for vid, name in original_names(labels.uploads, listed).items()}
        lengths = _listed(listed, labels.without_duration) | lengths
    for vid, place in labels.without_duration.items():
        if lengths.get(vid, 1) <= 0:
            raise InputError(f"{place}: the duration is {lengths[vid]}. Give the video's length in seconds.")
    for i, query in enumerate(labels.queries):
        if query.duration is None and query.vid in lengths:
            labels.queries[i] = dataclasses.replace(query, duration=lengths[query.vid])


def read_annotations(
    path: PathLike,
    durations: PathLike | None = None,
    clip: bool = True,
    measure: Measure | None = None,
    label_fps: float | None = None,
    encoding: str | None = None,
    media: Media | None = None,
) -> Annotations:
    """Read a file of any supported format.

    Args:
        durations: A table for queries without a duration. Without it, Charades' own files are
            looked for beside the annotations.
        clip: Clip moments to their video, which needs its duration.
        measure: Finds the durations that are still unknown, from the videos or their features.
        label_fps: The rate at which Label Studio counted frames.
        encoding: Of a file that is not Unicode.
        media: The videos or features. Labels follow their footage to its name there, or are left out if it is gone.
    """
    file, result = LabelFile(path, label_fps, encoding), Annotations(str(path))
    labels = _read(file, result)
    file.times.check_ambiguous()
    _fill_listed_durations(labels, file, durations)
    queries = labels.queries
    if media is not None:
        queries[:] = list(_with_their_videos(labels, media, result))
    unknown = _labelled_until(queries)
    lengths = measure(unknown) if measure and unknown else {}
    if clip and (vid := next((vid for vid in unknown if vid not in lengths), None)):
        raise InputError(
            f"{labels.without_duration.get(vid, path)}: video {vid} has no duration. "
            "Add 'duration', or give `videos`, `features` or `durations`."
        )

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
    if not result.queries and result.left_out:
        fix = "Give the folder with the labelled videos. To use converted copies, remove the labels' fingerprints."
        raise InputError(f"{result.summary()}. {fix if result.missing_videos else 'Add a moment that is seen.'}")
    if not result.queries:
        raise InputError(f"{path}: holds no usable query. Each needs a video, a sentence and a start before its end.")
    if any(query.windows for query in result.queries):  # a hidden test set has none at all
        result.require_moments()
    return result
