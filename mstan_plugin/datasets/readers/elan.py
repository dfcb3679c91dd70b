"""ELAN's own .eaf files, and its export as tab-delimited text or CSV."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from ...errors import InputError
from ...files import PathLike
from ...video.names import has_video_ending
from .records import Record, number
from .tables import TableRow, text_rows
from .times import TimeParser, TimeUnit

_MEDIA = re.compile(r"#(.+) -- offset: (-?\d+)")
_TIME_COLUMN = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec|PAL|PAL-?50\w*|NTSC.*|hh:mm:ss:ff.*)")
_UNITS = {"hh:mm:ss.ms": TimeUnit(hours=True), "ss.msec": TimeUnit(), "msec": TimeUnit(0.001)}
_ANNOTATION_ID = re.compile(r" \[a\d+\]$")


def _record(place: str, vid: str, tier: str, text: str, start: float, end: float) -> Record:
    return Record(place, {"vid": vid, "query": text, "relevant_windows": [[start, end]]}, by_hand=True, tier=tier)


def _file_name(url: str) -> str:
    return re.split(r"[/\\]", unquote(url))[-1]


def _slots(annotation: ElementTree.Element, by_id: dict, divided: set) -> tuple[str | None, str | None]:
    """An annotation's time slots, or those of the one it refers to, unless it is only a part of that."""
    for _ in by_id:
        parent = annotation.get("ANNOTATION_REF")
        if parent not in by_id or annotation in divided:
            break
        annotation = by_id[parent]
    return annotation.get("TIME_SLOT_REF1"), annotation.get("TIME_SLOT_REF2")


def document_records(text: str, path: PathLike) -> Iterator[Record]:
    """The annotations of an .eaf file. One that has no times of its own comes as an empty moment."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not XML ({error}). Save it again from ELAN.") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: XML, but not ELAN's. Give an .eaf file, or save a table as xlsx or CSV.")
    if any(header.get("TIME_UNITS", "milliseconds") != "milliseconds" for header in root.iter("HEADER")):
        raise InputError(f"{path}: its TIME_UNITS are not milliseconds. Save it again from ELAN.")
    offsets = {
        _file_name(media.get("MEDIA_URL", "")): number(media.get("TIME_ORIGIN", 0), str(path))
        for media in root.iter("MEDIA_DESCRIPTOR")
    }
    vid = next(filter(has_video_ending, offsets), Path(path).stem)
    seconds = {
        slot.get("TIME_SLOT_ID"): (number(value, str(path)) + offsets.get(vid, 0)) / 1000
        for slot in root.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    by_id = {annotation.get("ANNOTATION_ID"): annotation for annotation in root.iterfind("TIER/ANNOTATION/*")}
    followers = [annotation for annotation in by_id.values() if annotation.get("PREVIOUS_ANNOTATION")]
    divided = {*followers, *(by_id.get(annotation.get("PREVIOUS_ANNOTATION")) for annotation in followers)}
    for tier in root.iter("TIER"):
        name = tier.get("TIER_ID", "")
        for annotation in tier.iterfind("ANNOTATION/*"):
            if value := annotation.findtext("ANNOTATION_VALUE", "").strip():
                first, last = _slots(annotation, by_id, divided)
                start, end = (seconds[first], seconds[last]) if first in seconds and last in seconds else (0.0, 0.0)
                place = f"{path}, tier {name}, annotation {annotation.get('ANNOTATION_ID')}"
                yield _record(place, vid, name, value, start, end)


def _is_header(cells: list[str]) -> bool:
    return sum(bool(_TIME_COLUMN.fullmatch(cell)) for cell in cells) > 1


def _is_note(cells: list[str]) -> bool:
    return not any(cells[1:]) and (not any(cells) or cells[0].lstrip('"').startswith("#"))


def separator_of(text: str) -> str | None:
    """The separator of an export, or None if the text does not begin with an export's header."""
    for separator in "\t,;":
        with contextlib.suppress(InputError):  # quotes that make no sense with this separator
            rows = (cells for _, cells in text_rows(text[:20_000], "", separator) if not _is_note(cells))
            if _is_header(next(rows, [])):
                return separator
    return None


def _time_columns(header: list[str], place: str) -> tuple[int, int, TimeUnit]:
    """Begin, end and duration come in that order in every language, each in the same formats."""
    for name, unit in _UNITS.items():
        columns = [i for i, cell in enumerate(header) if cell.endswith(f" - {name}")]
        if len(columns) > 1 and not header[columns[1]].startswith("Duration"):
            return columns[0], columns[1], unit
    raise InputError(f"{place}: no begin and end time in seconds. Export both, as hh:mm:ss.ms or ss.msec.")


def export_records(rows: Iterator[TableRow], path: PathLike, times: TimeParser) -> Iterator[Record]:
    """The annotations of an export, which has a column for each tier."""
    vid, linked = Path(path).stem, False
    header: list[str] = []
    for place, cells in rows:
        if _is_note(cells):
            note = "".join(cells).strip('"')
            if not note or note.endswith(".eaf"):  # the next document's notes begin
                vid, linked = _file_name(note[1:]).removesuffix(".eaf") or vid, False
            elif (media := _MEDIA.match(note)) and not linked and has_video_ending(_file_name(media[1])):
                if int(media[2]):
                    raise InputError(f"{place}: the times may or may not include this offset. Give the .eaf file.")
                vid, linked = _file_name(media[1]), True
            continue
        if _is_header(cells):
            header = cells
            continue
        cells = cells + [""] * (len(header) - len(cells))
        first, last, unit = _time_columns(header, place)
        start, end = times.time(cells[first], place, unit), times.time(cells[last], place, unit)
        if end < start:
            raise InputError(f"{place}: it ends before it begins. Export both the begin and the end time.")
        document = next((_file_name(cell).removesuffix(".eaf") for cell in cells if cell.endswith(".eaf")), None)
        own = vid if linked or not document else document
        for name, cell in zip(header, cells, strict=False):
            if name and cell.strip() and not _TIME_COLUMN.fullmatch(name) and not cell.endswith(".eaf"):
                if has_video_ending(cell):
                    raise InputError(
                        f"{place}: {cell} is a video, not an annotation. Name the columns video, query, start, end."
                    )
                yield _record(place, own, name, _ANNOTATION_ID.sub("", cell), start, end)
