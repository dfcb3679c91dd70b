"""Labels with a moment in each row, as a CSV, TSV or xlsx file has them."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import InputError
from .columns import Column, columns_by_field, find_columns
from .records import Record, identifier
from .tables import Table
from .times import TimeParser

_ESCAPE = re.compile(r"^'(?=[-=+@])")  # keeps a spreadsheet from running the text as a formula
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d{3}")
UNTIMED, TIMED = ("vid", "query"), ("vid", "query", "start", "end")
OPTIONAL = ("qid", "duration", "kind", "fingerprint")
_ROUNDING = 0.51


def header_score(header: list[str]) -> int:
    return len(columns_by_field(tuple(header)).keys() & TIMED)


def _text(value: str, place: str) -> str:
    text = unicodedata.normalize("NFC", value).strip()
    if _FORMULA_ERROR.fullmatch(text):
        raise InputError(f"{place}: {text} is a spreadsheet's error. Type the text again, after an apostrophe.")
    return _ESCAPE.sub("", text)


class RowParser:
    """Turns one file's rows into records, and notes what only all of them together can show."""

    def __init__(self, times: TimeParser) -> None:
        self.times = times
        self._duration_is_moments, self._ends_after_duration = True, False
        self._durations: dict[str, float] = {}
        self._conflict = self._fraction = ""
        self._latest = 0.0

    def _observe(self, place: str, vid: str, start: float, end: float, duration: float | None = None) -> None:
        self._latest = max(self._latest, end)
        if not self._fraction and (start, end) != (round(start, 3), round(end, 3)):
            self._fraction = place
        if duration is not None:
            self._duration_is_moments &= math.isclose(duration, end - start, abs_tol=_ROUNDING)
            self._ends_after_duration |= end > duration
            if not self._conflict and abs(self._durations.setdefault(vid, duration) - duration) > _ROUNDING:
                self._conflict = (
                    f"{place}: video {vid} lasts {duration:g} s here, but {self._durations[vid]:g} s above."
                )

    def parse(self, values: Sequence, columns: dict[str, Column], place: str) -> dict[str, Any]:
        record = {field: values[column.position] for field, column in columns.items()}
        record = {field: value for field, value in record.items() if value is not None and str(value).strip()}
        for field in TIMED:
            if field in columns and field not in record:
                raise InputError(f"{place}: no {field!r}, or an empty one. Fill it in on every row, or remove the row.")
        record["vid"] = _text(identifier(record["vid"], place), place)
        if isinstance(record["query"], str):
            record["query"] = _text(record["query"], place)
        if "start" in record:
            timed = [field for field in ("start", "end", "duration") if field in record]
            seconds = self.times.moment([record[f] for f in timed], place, [columns[f].unit for f in timed])
            self._observe(place, record["vid"], *seconds)
            return record | {"relevant_windows": [seconds[:2]], "duration": None}
        if "duration" in record:
            record["duration"] = self.times.time(record["duration"], place, columns["duration"].unit)
        return record

    def records(self, table: Table) -> Iterator[Record]:
        # Only a table with no other column is one without moments: times may be under names that we do not know.
        known = columns_by_field(tuple(table.header)).keys() & {*UNTIMED, *OPTIONAL}
        timed = len(known) < sum(bool(name.strip()) for name in table.header)
        columns = find_columns(table.header, table.place, TIMED if timed else UNTIMED, OPTIONAL)
        for place, cells in table.rows:
            if any(cells[column.position].strip() for column in columns.values()):
                yield Record(place, self.parse(cells, columns, place), by_hand=True)

    def video_durations(self) -> dict[str, float]:
        """The videos' durations, once all rows are read. There are none if that column gave the moments' own."""
        if self._fraction and self._latest < 1:
            raise InputError(
                f"{self._fraction}: all times are below 1, as a spreadsheet's fractions of a day are. Write seconds."
            )
        if self._duration_is_moments and self._ends_after_duration:
            return {}
        if self._conflict:
            raise InputError(f"{self._conflict} Give the whole video's duration, or none.")
        return self._durations
