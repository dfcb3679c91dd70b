"""Hits as files: tables, subtitles, editors' timelines and clips."""

import csv
import io
import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files import PathLike, is_one_of, replacing
from ...video.discovery import clip_name
from ...video.writer import cut
from ..hits import Hit, ranked

COLUMNS = ("query", "rank", "path", "start", "end", "score", "kind")
TIMELINES = (".otio", ".edl", ".xml")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def padded(hits: Sequence[Hit], seconds: float, durations: Mapping[Path, float]) -> list[Hit]:
    """Hits that are wider on both sides, as far as their videos go."""
    if not 0 <= seconds < math.inf:
        raise InputError(f"The `pad` is {seconds}. Give 0 or more seconds.")
    return [
        hit._replace(
            start=round(max(hit.start - seconds, 0.0), 9),
            end=min(round(hit.end + seconds, 9), durations.get(hit.path, math.inf)),
        )
        for hit in hits
    ]


def _records(hits: Sequence[Hit]) -> list[dict[str, Any]]:
    return [
        dict(zip(COLUMNS, (hit.query, rank, str(hit.path), hit.start, hit.end, hit.score, hit.kind), strict=True))
        for rank, hit in ranked(hits)
    ]


def _csv(hits: Sequence[Hit], path: Path) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    for record in _records(hits):
        # A spreadsheet would run these as formulas.
        for column, guard in (("query", "'"), ("path", "./")):
            if record[column].startswith(_FORMULA):
                record[column] = guard + record[column]
        writer.writerow(record)
    return "\ufeff" + text.getvalue()  # without the mark, Excel takes UTF-8 for a Windows code page


def _jsonl(hits: Sequence[Hit], path: Path) -> str:
    return "".join(json.dumps(record) + "\n" for record in _records(hits))


def _srt(hits: Sequence[Hit], path: Path) -> str:
    import pysubs2

    subtitles, several = pysubs2.SSAFile(), len({hit.path for hit in hits}) > 1
    for hit in sorted(hits, key=lambda hit: (hit.path, hit.start)):
        lines = [hit.text or hit.query, *([str(hit.path)] if several else [])]
        # Each stays one line, and a slash keeps `C:\new` from being read as a line break.
        text = "\n".join(" ".join(line.replace("\\", "/").split()) for line in lines)
        subtitles.append(pysubs2.SSAEvent(round(hit.start * 1000), round(hit.end * 1000), text))
    return subtitles.to_string("srt", keep_ssa_tags=True)


def _timeline(hits: Sequence[Hit], path: Path) -> str:
    from . import timelines

    return timelines.written(hits, path)


_WRITERS: dict[str, Callable[[Sequence[Hit], Path], str]] = {
    ".csv": _csv,
    ".jsonl": _jsonl,
    ".srt": _srt,
    **dict.fromkeys(TIMELINES, _timeline),
}


def check_ending(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: an export is one of {', '.join(_WRITERS)} (Final Cut 7's XML). Change the ending.")


def export(hits: Sequence[Hit], path: PathLike) -> None:
    """Write hits in the format that the path's ending names."""
    check_ending(path)
    text = _WRITERS[Path(path).suffix.lower()](hits, Path(path))
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "surrogateescape", newline="")


def save_clips(
    hits: Sequence[Hit], folder: PathLike, inputs: Sequence[PathLike], queries: Sequence[str]
) -> list[InputError]:
    """Cut out every hit, and return the errors. A clip's name counts its query's place among `queries`."""
    queries, errors = list(dict.fromkeys([*queries, *(hit.query for hit in hits)])), []
    for rank, hit in ranked(hits):
        path = Path(folder, clip_name(queries.index(hit.query) + 1, rank, hit.path, hit.start, hit.end))
        while is_one_of(path, inputs):  # a clip of an earlier search, in the folder that was searched
            path = path.with_stem(f"{path.stem}+")
        try:
            cut(hit.path, hit.start, hit.end, path)
        except InputError as error:
            errors.append(error)
    return errors
