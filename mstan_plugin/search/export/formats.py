"""Hits as a file, in the format that its ending names."""

from collections.abc import Sequence
from pathlib import Path

from ... import outputs
from ...errors import InputError
from ...files import PathLike
from ..hits import Hit
from . import tables

TIMELINES = (".otio", ".edl", ".xml")
_TABLES = {".csv": tables.as_csv, ".jsonl": tables.as_jsonl, ".srt": tables.as_srt}


def checked_ending(path: PathLike) -> str:
    if (ending := Path(path).suffix.lower()) not in (known := (*_TABLES, *TIMELINES)):
        raise InputError(f"{path}: an export is one of {', '.join(known)} (Final Cut 7's XML). Change the ending.")
    return ending


def as_bytes(hits: Sequence[Hit], path: PathLike, names: tables.Names | None = None) -> bytes:
    if (ending := checked_ending(path)) in TIMELINES:
        from .timelines import as_timeline  # which imports OpenTimelineIO

        text = as_timeline(hits, Path(path))
    else:
        text = _TABLES[ending](hits, names or {})
    return text.encode("utf-8", "surrogateescape")


def export(hits: Sequence[Hit], path: PathLike) -> None:
    data = as_bytes(hits, path)
    with outputs.writing(path) as scratch:
        scratch.write_bytes(data)
