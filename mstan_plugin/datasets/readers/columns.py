"""Telling by its name what a column of a table, or a key of a record, holds."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .times import PLAIN, TimeUnit

# For each field, its names in falling order of certainty. A column of a later group yields to one of an earlier.
_NAMES = {
    "vid": [
        "vid",
        "video videoid videoname videofile videofilename videopath file filename filepath path vidéo vídeo 视频",
        "clip clipid clipname movie recording media source videourl url datei fichier archivo",
    ],
    "query": [
        "query",
        "sentence description caption text querytext desc beschreibung descripción 描述",
        "label annotation event action activity narration prompt question",
    ],
    "start": ["start begin", "from in onset beginning starts anfang beginn von début inicio 开始 开始时间"],
    "end": ["end stop", "to out offset finish until ends ende bis fin 结束 结束时间"],
    "duration": ["videoduration videolength", "duration", "length dauer durée duración 时长"],
    "qid": ["qid queryid"],
    "kind": ["kind"],
    "fingerprint": ["fingerprint"],
    "relevant_windows": ["relevantwindows", "windows window timestamps segments segment spans span"],
}
_FIELDS = {
    name: (field, rank)
    for field, groups in _NAMES.items()
    for rank, group in enumerate(groups)
    for name in group.split()
}
_TIMED = re.compile(
    r"(?:time|timestamp|t|moment|segment|clip)?(?P<name>{})(?:time|timestamp|timecode|at)?(?:in)?(?P<unit>.*)".format(
        "|".join(sorted(" ".join(_NAMES["start"] + _NAMES["end"] + _NAMES["duration"]).split(), key=len, reverse=True))
    )
)
_UNITS = [
    (r"|s|secs?|seconds?|m?mss(s|f+|ms)?|minsec", PLAIN),
    (r"h?hmmss(s*|f+|ms|mmm)|hms", TimeUnit(hours=True)),
    (r"ms|msecs?|millis|milliseconds?", TimeUnit(0.001)),
    (r"mins?|minutes?", TimeUnit(60.0)),
]
_FRAMES = re.compile(r"(start|begin|end|stop|first|last)(time)?frames?|frame(start|begin|end|stop)")


class Column(NamedTuple):
    position: int
    unit: TimeUnit = PLAIN


def normalized_name(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def _meaning(name: str) -> tuple[str, int, TimeUnit] | None:
    """The field that a name stands for, how uncertainly, and in what unit."""
    if name in _FIELDS:
        return *_FIELDS[name], PLAIN
    if timed := _TIMED.fullmatch(name):
        field, rank = _FIELDS[timed["name"]]
        for pattern, unit in _UNITS:
            if re.fullmatch(pattern, timed["unit"]):
                return field, rank, unit
    return None


@functools.lru_cache(256)
def columns_by_field(names: tuple[str, ...]) -> dict[str, list[Column]]:
    """For each field that these names have, the columns with the best claim to it."""
    claims: dict[str, dict[int, list[Column]]] = {}
    for position, name in enumerate(names):
        if meaning := _meaning(normalized_name(name)):
            field, rank, unit = meaning
            claims.setdefault(field, {}).setdefault(rank, []).append(Column(position, unit))
    return {field: ranks[min(ranks)] for field, ranks in claims.items()}


def frame_columns(names: Sequence[str]) -> list[str]:
    return [name for name in names if _FRAMES.match(normalized_name(name))]


def find_columns(
    names: Sequence[str], place: str, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Column]:
    """The one column of each of these fields."""
    found = {
        field: own for field, own in columns_by_field(tuple(names)).items() if field in required or field in optional
    }
    for field in required:
        if field not in found:
            if field == "start" and (frames := frame_columns(names)):
                raise InputError(f"{place}: {frames[0]!r} counts frames. Give 'start' and 'end' in seconds.")
            given = ", ".join(name.strip() for name in names if name.strip())
            raise InputError(f"{place}: no {field!r} among {given:.200}. Add it, or give it that name.")
    for field, columns in found.items():
        if len(columns) > 1:
            first, second = (names[column.position] for column in columns[:2])
            raise InputError(f"{place}: both {first!r} and {second!r} can be the {field}. Rename or remove one.")
    return {field: columns[0] for field, columns in found.items()}
