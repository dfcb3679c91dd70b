"""Reading JSON records and their values, for annotations and predictions alike."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ...errors import InputError
from ...files import BLOCK_BYTES, PathLike, replacing

_NOT_SPACE = re.compile(r"\S")


class Record(NamedTuple):
    """A query in our own format, whichever it was read from.

    Attributes:
        by_hand: It was typed, not published. Its spacing is tidied, and its default id leaves out the video's ending.
        tier: The ELAN tier that it is on.
        foreign_phrases: Its file's phrases were discarded.
        is_upload: Its video is named as Label Studio renamed it.
        is_blank: It is a region that was given no label.
    """

    place: str
    values: dict[str, Any]
    by_hand: bool = False
    tier: str = ""
    foreign_phrases: bool = False
    is_upload: bool = False
    is_blank: bool = False


def _values(text: str, first_line: int, path: PathLike) -> Iterator[tuple[str, Any]]:
    decoder, position, line = json.JSONDecoder(), 0, first_line
    while value_start := _NOT_SPACE.search(text, position):
        line += text.count("\n", position, value_start.start())
        try:
            value, position = decoder.raw_decode(text, value_start.start())
        except json.JSONDecodeError as error:
            if len(text) > BLOCK_BYTES // 4 and error.pos >= len(text.rstrip()):
                raise InputError(
                    f"{path}, line {line}: this value is cut short, or past the limit of {BLOCK_BYTES >> 20} MB. "
                    "Write one JSON object a line."
                ) from None
            place = f"{path}, line {first_line + error.lineno - 1}"
            raise InputError(f"{place}: not JSON ({error.msg}). Write one JSON object a line.") from None
        except (ValueError, RecursionError):
            raise InputError(f"{path}, line {line}: not JSON (too large a value). Correct it.") from None
        yield f"{path}, line {line}", value
        line += text.count("\n", value_start.start(), position)


def parse_json(blocks: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[str, Any]]:
    """The values of a JSON Lines file, or the items of a JSON array, each with its place.

    Args:
        blocks: The file, from `read_blocks`.
    """
    for first_line, text in blocks:
        for place, value in _values(text, first_line, path):
            if isinstance(value, list):
                yield from ((f"{path}, item {i}", item) for i, item in enumerate(value, 1))
            else:
                yield place, value


def write_lines(path: PathLike, records: Iterable[dict]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def fields(record: Any, place: str, *required: str) -> dict[str, Any]:
    """A record with its keys in lower case, which must hold the required ones."""
    if not isinstance(record, dict):
        raise InputError(f"{place}: expected an object with the keys {', '.join(required)}.")
    record = {key.strip().lower(): value for key, value in record.items()}
    for key in required:
        if record.get(key) is None:
            raise InputError(f"{place}: no {key!r}. Each record needs {', '.join(required)}.")
    return record


def identifier(value: Any, place: str) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{place}: {value!r} is not an id. Use text or a whole number.")
    return str(value).strip()


def number(value: Any, place: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{place}: {value!r:.40} is not a finite number. Write it like 12.5.")


def spans(
    value: Any, place: str, sizes: tuple[int, ...] = (2,), read: Callable[[Any, str], float] = number
) -> Iterator[tuple[float, ...]]:
    """The numbers of each window in a list of windows. One bare window counts as a list of one."""
    if isinstance(value, list) and value and not isinstance(value[0], list):
        value = [value]
    if not isinstance(value, list) or any(not isinstance(w, list) or len(w) not in sizes for w in value):
        raise InputError(f"{place}: {value!r:.60} is not a list of windows. Write them like [[24.3, 30.4]].")
    for window in value:
        yield tuple([x if type(x) is float and math.isfinite(x) else read(x, place) for x in window])
