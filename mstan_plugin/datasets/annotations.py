"""Reading annotations: our JSON Lines and the published formats, told apart by their content."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import PathLike, read_text
from ..structures.query import Query, Window, checked_text
from .records import fields, identifier, number, parse_json, spans

_Record = tuple[str, dict[str, Any]]  # a place in a file, and a record in our own format
_CHARADES_LINE = re.compile(r"\s*(\S+)\s+(\S+)\s+(\S+?)\s*##(.*)")


@dataclasses.dataclass
class Annotations:
    """The queries of a file, and what had to be mended.

    Attributes:
        clipped: How many queries had a moment that went outside its video.
        dropped: The ids of the queries whose moments were all empty or reversed.
        foreign_phrases: Whether the file's phrases were discarded, as not its sentences' own.
    """

    path: str
    queries: list[Query] = dataclasses.field(default_factory=list)
    clipped: int = 0
    dropped: list[str] = dataclasses.field(default_factory=list)
    foreign_phrases: bool = False

    def require_moments(self) -> None:
        if bare := next((query for query in self.queries if not query.windows), None):
            raise InputError(f"{self.path}: query {bare.qid} has no 'relevant_windows'. Add its moment.")

    def summary(self) -> str:
        line = (
            f"{self.path}: {len(self.queries):,} queries; {self.clipped:,} clipped to their video, "
            f"{len(self.dropped):,} dropped as empty or reversed"
        )
        return line + "; its phrases are not its sentences' and are extracted anew" * self.foreign_phrases


def read_durations(path: PathLike) -> dict[str, float]:
    """The `id` and `length` columns of a CSV file such as Charades'."""
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            header = [name.strip().strip('"').lower() for name in line.split(delimiter)]
            if "id" not in header or "length" not in header:
                continue
            reader = csv.DictReader(lines[start + 1 :], header, restval="", delimiter=delimiter, skipinitialspace=True)
            durations: dict[str, float] = {}
            try:
                for row in reader:
                    place, vid = f"{path}, line {start + 1 + reader.line_num}", row["id"].strip()
                    if any(row.get(None, ())):  # type: ignore[call-overload]
                        raise InputError(f"{place}: more values than columns. Quote values that hold {delimiter!r}.")
                    if vid and durations.setdefault(vid, length := number(row["length"], place)) != length:
                        raise InputError(f"{place}: a second, different length for {vid}. Keep one.")
            except csv.Error as error:
                raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}. Check its quotes.") from None
            return durations
    raise InputError(f"{path}: no header with the columns 'id' and 'length'. Add one.")


def _charades_records(text: str, path: PathLike) -> Iterator[_Record]:
    for count, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {count}"
            if not (match := _CHARADES_LINE.fullmatch(line)):
                raise InputError(f"{place}: expected a JSON object or 'VIDEO START END##sentence'. Fix or remove it.")
            yield place, {"vid": match[1], "query": match[4], "relevant_windows": [[match[2], match[3]]]}


def _phrases_belong(videos: dict[str, dict]) -> bool:
    """Whether each sentence has a list of phrases, and most of their words are its own."""
    own = total = 0
    for video in videos.values():
        if (phrases := video.get("phrases")) is None:
            continue
        if not isinstance(phrases, list) or len(phrases) != len(video["sentences"]):
            return False
        for sentence, group in zip(video["sentences"], phrases, strict=True):
            words, known = re.findall(r"\w+", str(group).lower()), str(sentence).lower()
            own, total = own + sum(word in known for word in words), total + len(words)
    return own >= 0.75 * total


def _video_records(data: dict, result: Annotations) -> Iterator[_Record]:
    """ActivityNet's shape, which TACoS has too, with frames for seconds."""
    places = {vid: f"{result.path}, video {vid}" for vid in data}
    videos = {vid: fields(video, places[vid], "sentences", "timestamps") for vid, video in data.items()}
    for vid, video in videos.items():
        lists = video["sentences"], video["timestamps"]
        if not all(isinstance(items, list) for items in lists) or len(lists[0]) != len(lists[1]):
            raise InputError(f"{places[vid]}: 'sentences' and 'timestamps' must be lists of the same length.")
    result.foreign_phrases = not _phrases_belong(videos)
    for vid, video in videos.items():
        place, windows = places[vid], video["timestamps"]
        duration = video.get("duration", video.get("video_duration"))
        if "num_frames" in video and duration is None:
            if (fps := number(video.get("fps"), f"{place}, fps")) <= 0:
                raise InputError(f"{place}: fps is {fps}. Give the video's frames a second.")
            vid, duration = vid.removesuffix(".avi"), number(video["num_frames"], place) / fps
            windows = [[[frame / fps for frame in span] for span in spans(window, place)] for window in windows]
        phrases = None if result.foreign_phrases else video.get("phrases")
        for i, (sentence, window) in enumerate(zip(video["sentences"], windows, strict=True)):
            record = {"vid": vid, "query": sentence, "duration": duration, "relevant_windows": window}
            yield f"{place}, sentence {i + 1}", record | {"phrases": phrases and phrases[i]}


def _records(text: str, result: Annotations) -> Iterator[_Record]:
    if not text.lstrip().startswith(("{", "[")):
        return _charades_records(text, result.path)
    values = parse_json(text, result.path)
    if len(values) == 1 and isinstance(data := values[0][1], dict) and all(isinstance(v, dict) for v in data.values()):
        return _video_records(data, result)
    return ((place, fields(value, place, "vid", "query")) for place, value in values)


def _usable(windows: list, duration: float | None) -> tuple[Window, ...]:
    """The windows that are not empty or reversed, once clipped to the duration if one is given."""
    if duration is not None:
        windows = [(max(0.0, start), min(end, duration)) for start, end in windows]
    return tuple((start, end) for start, end in windows if start < end)


def _phrases(record: dict, place: str, duration: float | None) -> dict[str, Any]:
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
        "phrase_windows": windows and tuple(_usable(list(spans(windows[i], place)), duration) for i in kept),
    }


def read_annotations(path: PathLike, durations: PathLike | None = None, clip: bool = True) -> Annotations:
    """Read a file of any supported format.

    Args:
        durations: A CSV file for queries without a duration. Without it, Charades' own files are
            looked for beside the annotations.
        clip: Clip moments to their video, which needs its duration.
    """
    result = Annotations(str(path))
    records = list(_records(read_text(path), result))
    lengths: dict[str, float] = {}
    if any(record.get("duration") is None for _, record in records):
        for file in [durations] if durations else sorted(Path(path).parent.glob("Charades_v1_*.csv")):
            lengths |= read_durations(file)
    counts: Counter[str] = Counter()
    seen: dict[str, str] = {}
    for place, record in records:
        vid = identifier(record["vid"], place)
        qid = f"{vid}-{counts[vid]}" if record.get("qid") is None else record["qid"]
        counts[vid] += 1
        if (key := identifier(qid, place)) in seen:
            raise InputError(f"{place}: the query id {key!r} is already used at {seen[key]}. Give each its own.")
        seen[key] = place
        duration = lengths.get(vid) if record.get("duration") is None else number(record["duration"], place)
        if duration is None and clip:
            raise InputError(f"{place}: video {vid} has no duration. Add 'duration', or give a CSV with --durations.")
        if duration is not None and duration <= 0:
            raise InputError(f"{place}: the duration is {duration}. Give the video's length in seconds.")
        given = list(spans(record.get("relevant_windows") or [], place))
        limit = duration if clip else None
        windows = _usable(given, limit)
        result.clipped += limit is not None and any(start < 0 or end > limit for start, end in given)
        if given and not windows:
            result.dropped.append(key)
            continue
        text, phrases = checked_text(record["query"], place), _phrases(record, place, limit)
        result.queries.append(Query(qid if type(qid) is int else key, vid, text, duration, windows, **phrases))
    if not result.queries:
        raise InputError(f"{path}: holds no usable query. Each needs a video, a sentence and a start before its end.")
    if any(query.windows for query in result.queries):  # a hidden test set has none at all
        result.require_moments()
    return result
