"""Label Studio's exports of a video's timeline: JSON, JSON-MIN and CSV."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ...errors import InputError, some
from ...video.names import NameIndex, has_video_ending, parse_name, same_video
from .columns import normalized_name
from .records import Record, number
from .tables import Table

_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")  # it puts a random prefix on each upload
_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_SHORTENED = re.compile(r"(.{60,})_[0-9A-Za-z]{7}")  # Django cuts a path to 100 characters, and adds random ones
_RATES = ("fps", "framerate")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def is_task(value: Any) -> bool:
    if not isinstance(value, dict) or "query" in value:
        return False
    return ("data" in value and "annotations" in value) or {"annotation_id", "annotator", "lead_time"} <= value.keys()


def header_score(header: list[str]) -> int:
    return 4 if is_task(dict.fromkeys(header)) else 0


def table_tasks(table: Table) -> Iterator[tuple[str, dict]]:
    """The CSV export is JSON-MIN, with JSON in the cells that hold regions."""
    for place, cells in table.rows:
        try:
            values = [json.loads(cell) if cell.startswith("[{") else cell for cell in cells]
        except (ValueError, RecursionError):
            raise InputError(f"{place}: its regions are not JSON. Export the project again.") from None
        yield place, dict(zip(table.header, values, strict=True))


def _video_key(data: dict, place: str) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    keys = [key for key in texts if normalized_name(key) in ("video", "videourl")]
    keys = keys or [key for key, text in texts.items() if has_video_ending(_path(text))]
    if len({texts[key] for key in keys}) != 1:
        raise InputError(f"{place}: the task's data names no single video. Call its field 'video'.")
    return keys[0]


def _path(url: str) -> str:
    parts = urlsplit(url)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0].replace("\\", "/")  # local files are ?d=PATH


def _names(paths: set[str]) -> dict[str, str]:
    """Each video's own name, with as many folders as tell it from its namesakes."""
    parts = {path: _UPLOAD.sub(r"/\1", path).strip("/").split("/") for path in paths}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = {path: "/".join(own[-depth:]) for path, own in parts.items()}
        counts = Counter(tails.values())
        names = {path: tail for path, tail in tails.items() if counts[tail] == 1} | names
    return {path: names.get(path, path.rpartition("/")[2]) for path in paths}  # uploads of one name keep their prefix


def _regions(task: dict, place: str) -> Iterator[dict]:
    """The values of each region. Its label and the text typed for it are separate results with one id."""
    if "annotations" not in task:
        lists = [value for value in task.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        known = (*_BOOKKEEPING, _video_key(task, place))
        for key, value in task.items():
            is_text = value and isinstance(value, str | list) and value not in lists
            if lists and is_text and key not in known and normalized_name(key) not in _RATES:
                raise InputError(f"{place}: this export does not say which moment {key!r} is of. Export as JSON.")
        yield from (region for regions in lists for region in regions)
    for annotation in task.get("annotations", []):
        regions: dict[Any, dict] = {}
        for index, result in enumerate([] if annotation.get("was_cancelled") else annotation["result"]):
            regions.setdefault(result.get("id", index), {}).update(result.get("value", {}))
        yield from regions.values()


def _rate(data: dict, given: float | None, place: str) -> float:
    stated = given or next((value for key, value in data.items() if normalized_name(key) in _RATES and value), None)
    if stated is None or (rate := number(stated, place)) <= 0:
        raise InputError(
            f"{place}: Label Studio counts frames, and does not export their rate. Give the frameRate of the project's "
            "Video tag as `label_fps`: 24 if it has none, whatever the videos' own rate."
        )
    return rate


def _moments(task: dict, place: str, fps: float | None) -> Iterator[dict]:
    for region in _regions(task, place):
        if region.get("ranges"):  # frames count from 1, and the last one belongs to the moment
            rate = _rate(task.get("data", task), fps, place)
            frames = [(number(span["start"], place), number(span["end"], place)) for span in region["ranges"]]
            windows = [[(start - 1) / rate, end / rate] for start, end in frames]
        elif "start" in region and "end" in region:  # on the sound's waveform, in seconds
            windows = [[region["start"], region["end"]]]
        else:
            continue
        typed = region.get("text") or []
        texts = [text for text in ([typed] if isinstance(typed, str) else typed) if text.strip()]
        for text in texts or [", ".join(region.get("timelinelabels") or region.get("labels") or [])]:
            yield {"query": text, "relevant_windows": windows}


def records(tasks: Iterable[tuple[str, Any]], fps: float | None) -> Iterator[Record]:
    found = []
    for place, task in tasks:
        try:
            data = task.get("data", task)
            for moment in _moments(task, place, fps):
                found.append((place, _path(data[_video_key(data, place)]), moment))
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{place}: not a task as Label Studio exports it. Export the project again.") from None
    names = _names({path for _, path, _ in found})
    for place, path, moment in found:
        values = {"vid": names[path], "query": moment["query"].strip() or "(no label)"}
        is_upload, is_blank = bool(_UPLOAD.search(path)), not moment["query"].strip()
        yield Record(place, moment | values, by_hand=True, is_upload=is_upload, is_blank=is_blank)


def _as_uploaded(name: str) -> set[str]:
    """What Django's `get_valid_filename` makes of a file's name, whichever Unicode form the browser sent."""
    own = name.rpartition("/")[2].strip().replace(" ", "_")
    forms = (unicodedata.normalize(form, each) for each in (own, _PREFIX.sub("", own)) for form in ("NFC", "NFD"))
    return {re.sub(r"[^-\w.]", "", form) for form in forms}


def original_names(uploads: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """For each upload, given with its place, which of these names it had before."""
    renamed = [(name, uploaded) for name in names for uploaded in _as_uploaded(name)]
    index, originals = NameIndex(renamed), {}
    for vid, place in uploads.items():
        found = index.find(vid)
        if not found and (cut := _SHORTENED.fullmatch(parse_name(vid).stem)):
            found = sorted({name for name, uploaded in renamed if uploaded.startswith(cut[1])})
        if len(found) > 1:
            raise InputError(f"{place}: the upload {vid} could be {some(found)}. Keep only the one that was labelled.")
        if found and not same_video(vid, found[0]):
            originals[vid] = found[0]
    return originals
