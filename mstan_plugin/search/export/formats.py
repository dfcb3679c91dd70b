"""Hits as a file, in the format that its ending names."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...files import PathLike, replacing
from ..hits import Hit
from . import tables

TIMELINES = (".otio", ".edl", ".xml")
_TABLES = {".csv": tables.as_csv, ".jsonl": tables.as_jsonl, ".srt": tables.as_srt}


def checked_ending(path: PathLike) -> str:
    if (ending := Path(path).suffix.lower()) not in (known := (*_TABLES, *TIMELINES)):
        raise InputError(f"{path}: an export is one of {', '.join(known)} (Final Cut 7's XML). Change the ending.")
    return ending


def export(hits: Sequence[Hit], path: PathLike) -> None:
    if (ending := checked_ending(path)) in TIMELINES:
        from .timelines import as_timeline  # which imports OpenTimelineIO

        text = as_timeline(hits, Path(path))
    else:
        text = _TABLES[ending](hits)
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "surrogateescape", newline="")
