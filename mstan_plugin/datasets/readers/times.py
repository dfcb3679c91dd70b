"""Times as people write them, and as spreadsheets rewrite them."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

from ...errors import InputError

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]\d)([.,]\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_THOUSAND_OR_ONE = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SECONDS_SIGN = re.compile(r"(?<=\d) ?(s|secs?|seconds?)$")
_TIME_OF_DAY = re.compile(r"\d ?[ap]\.?m\b|\d+[-/.]\d+[-/.]\d+[ T]\d+:", re.IGNORECASE)
_AS_TEXT = "Format the column as text, and write seconds or m:ss."


class TimeUnit(NamedTuple):
    """What a column's name says of its times.

    Attributes:
        seconds: The worth of a plain number.
        hours: Whether it says that its clock times have hours.
    """

    seconds: float = 1.0
    hours: bool = False


PLAIN = TimeUnit()


class TimeParser:
    """Reads the times of one file. Some can mean two things, which only the others decide: see `check_ambiguous`."""

    def __init__(self) -> None:
        self._ambiguities: dict[str, str] = {}  # the first error of each kind
        self._writes_hours = self._decimal_comma = False

    def _number(self, text: str, place: str) -> float:
        if mark := _THOUSAND_OR_ONE.fullmatch(text):
            whole, decimal = text.replace(mark[1], ""), text.replace(",", ".")
            doubt = f"{place}: {text} can be {whole} or {decimal}. Write all times with a decimal point, and no commas."
            self._ambiguities.setdefault(mark[1], doubt)
            return float(decimal)
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        self._decimal_comma |= "," in text
        return float(text.replace(",", "."))

    def _read(self, value: Any, place: str, unit: TimeUnit) -> tuple[float, re.Match | None]:
        clock, seconds = None, math.nan
        try:
            if isinstance(value, str):
                text = unicodedata.normalize("NFKC", value).strip().removeprefix("'")
                if clock := _CLOCK.fullmatch(text):
                    whole = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + int(clock[3])
                    seconds = float(f"{whole}{(clock[4] or '').replace(',', '.')}")
                    self._writes_hours |= bool(clock[1] and whole < 3600 and whole % 60 and not clock[4])
                else:
                    seconds = self._number(_SECONDS_SIGN.sub("", text) if unit.seconds == 1 else text, place)
            elif not isinstance(value, bool):
                seconds = float(value)
        except (TypeError, ValueError, OverflowError):
            pass
        if math.isfinite(seconds):
            return (seconds if clock or unit.seconds == 1 else round(seconds * unit.seconds, 9)), clock
        if _TIME_OF_DAY.search(str(value)):
            raise InputError(f"{place}: {value!r:.40} is a date or a time of day, as spreadsheets make. {_AS_TEXT}")
        raise InputError(f"{place}: {value!r:.40} is not a finite number or a time. Write it like 65.5 or 1:05.5.")

    def _note_ambiguous_hours(self, clock: re.Match | None, place: str, unit: TimeUnit) -> None:
        """A spreadsheet takes 1:05 for five past one, and saves it as 1:05:00."""
        if clock and clock[1] and clock[0].endswith(":00") and clock[0].strip("0:") and not unit.hours:
            minutes = int(clock[1]) * 60 + int(clock[2])
            self._ambiguities.setdefault(
                ":",
                f"{place}: {clock[0]} is {minutes} minutes, or {int(clock[1])}:{clock[2]} ({minutes} s) that a "
                f"spreadsheet made a time of day. {_AS_TEXT} If hours are meant, add (h:mm:ss) to the columns' names.",
            )

    def time(self, value: Any, place: str, unit: TimeUnit = PLAIN) -> float:
        if type(value) in (float, int) and unit is PLAIN and -1e300 < value < 1e300:
            return float(value)
        seconds, clock = self._read(value, place, unit)
        self._note_ambiguous_hours(clock, place, unit)
        return seconds

    def moment(self, values: list, place: str, units: list[TimeUnit]) -> list[float]:
        """A row's start and end, and its duration if it has one."""
        read = [self._read(value, place, unit) for value, unit in zip(values, units, strict=True)]
        (start, first), (end, last) = read[:2]
        # In 1:04:50 to 1:05:00, the first vouches for the second.
        if not (
            start < end and any(clock and clock[1] and clock[3] != "00" and not clock[4] for clock in (first, last))
        ):
            self._note_ambiguous_hours(first, place, units[0])
            self._note_ambiguous_hours(last, place, units[1])
        for (duration, clock), unit in zip(read[2:], units[2:], strict=True):
            untouched = last and not last[1] and not last[4] and duration < 24 * 3600  # 1:30 is still 1:30
            if duration / 60 >= end and not untouched:
                self._note_ambiguous_hours(clock, place, unit)
        return [seconds for seconds, _ in read]

    def check_ambiguous(self) -> None:
        """Refuse a time that the rest of the file left in doubt."""
        settled = {":": self._writes_hours, ",": self._decimal_comma, ".": not self._decimal_comma}
        for kind, message in self._ambiguities.items():
            if not settled[kind]:
                raise InputError(message)
