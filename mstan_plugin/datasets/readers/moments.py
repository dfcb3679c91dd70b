"""Labels with a moment in each row: tables, and JSON records with a start and an end."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import InputError
from .columns import Column, candidates, find_columns, frame_columns
from .records import Record, fields, identifier
from .tables import Table
from .times import Times

_ESCAPE = re.compile(r"^'(?=[-=+@])")  # keeps a spreadsheet from running the text as a formula
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d{3}")
_NAMED, _TIMED, _OPTIONAL = ("vid", "query"), ("vid", "query", "start", "end"), ("qid", "duration")
_ROUNDING = 0.51


def header_score(header: list[str]) -> int:
    return len(candidates(tuple(header)).keys() & _TIMED)


@functools.lru_cache(256)
def is_own(keys: tuple[str, ...]) -> bool:
    """Whether a JSON record with these keys is in our own format already."""
    names = {key.strip().lower() for key in keys}
    other_times = candidates(keys).keys() & {"start", "end", "relevant_windows"} or frame_columns(keys)
    return names >= {*_NAMED} and ("relevant_windows" in names or not other_times)


def _text(value: str, place: str) -> str:
    text = unicodedata.normalize("NFC", value).strip()
    if _FORMULA_ERROR.fullmatch(text):
        raise InputError(f"{place}: {text} is a spreadsheet's error. Type the text again, after an apostrophe.")
    return _ESCAPE.sub("", text)


class Moments:
    """Turns one file's rows into records, and notes what only all of them together can show."""

    def __init__(self, times: Times) -> None:
        self.times = times
        self._lasts_as_moment, self._ends_after_duration = True, False
        self._durations: dict[str, float] = {}
        self._conflict = self._fraction = ""
        self._latest = 0.0

    def _note(self, place: str, vid: str, start: float, end: float, duration: float | None = None) -> None:
        self._latest = max(self._latest, end)
        if not self._fraction and (start, end) != (round(start, 3), round(end, 3)):
            self._fraction = place
        if duration is not None:
            self._lasts_as_moment &= math.isclose(duration, end - start, abs_tol=_ROUNDING)
            self._ends_after_duration |= end > duration
            if not self._conflict and abs(self._durations.setdefault(vid, duration) - duration) > _ROUNDING:
                self._conflict = (
                    f"{place}: video {vid} lasts {duration:g} s here, but {self._durations[vid]:g} s above."
                )

    def record(self, values: Sequence, columns: dict[str, Column], place: str) -> dict[str, Any]:
        record = {field: values[column.place] for field, column in columns.items()}
        record = {field: value for field, value in record.items() if value is not None and str(value).strip()}
        for field in _TIMED:
            if field in columns and field not in record:
                raise InputError(f"{place}: no {field!r}, or an empty one. Fill it in on every row, or remove the row.")
        record["vid"] = _text(identifier(record["vid"], place), place)
        if isinstance(record["query"], str):
            record["query"] = _text(record["query"], place)
        if "start" in record:
            timed = [field for field in ("start", "end", "duration") if field in record]
            seconds = self.times.moment([record[f] for f in timed], place, [columns[f].unit for f in timed])
            self._note(place, record["vid"], *seconds)
            return record | {"relevant_windows": [seconds[:2]], "duration": None}
        if "duration" in record:
            record["duration"] = self.times.time(record["duration"], place, columns["duration"].unit)
        return record

    def of_table(self, table: Table) -> Iterator[Record]:
        # Only a table with no other column is one without moments: times may be under names that we do not know.
        known = candidates(tuple(table.header)).keys() & {*_NAMED, *_OPTIONAL}
        timed = len(known) < sum(bool(name.strip()) for name in table.header)
        columns = find_columns(table.header, table.place, _TIMED if timed else _NAMED, _OPTIONAL)
        for place, cells in table.rows:
            if any(cells[column.place].strip() for column in columns.values()):
                yield Record(place, self.record(cells, columns, place), by_hand=True)

    def of_json(self, record: dict, place: str) -> Record:
        """A record under the usual names of its fields."""
        names = tuple(record)
        found = candidates(names)
        if "start" in found or "end" in found or frame_columns(names):
            columns = find_columns(names, place, _TIMED, _OPTIONAL)
        else:
            columns = find_columns(names, place, _NAMED, (*_OPTIONAL, "relevant_windows"))
        values = fields(record, place) | self.record(list(record.values()), columns, place)
        return Record(place, values, by_hand="start" in columns)

    def settle(self) -> dict[str, float]:
        """The videos' durations, once all rows are read. There are none if that column gave the moments' own."""
        if self._fraction and self._latest < 1:
            raise InputError(
                f"{self._fraction}: all times are below 1, as a spreadsheet's fractions of a day are. Write seconds."
            )
        if self._lasts_as_moment and self._ends_after_duration:
            return {}
        if self._conflict:
            raise InputError(f"{self._conflict} Give the whole video's duration, or none.")
        return self._durations
