"""Reading JSON records and their values, for annotations and predictions alike."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import InputError
from ..files import PathLike, replacing


def parse_json(text: str, path: PathLike) -> list[tuple[str, Any]]:
    """The values of a JSON Lines file, or the items of a JSON array, each with its place."""
    decoder, values = json.JSONDecoder(), []
    position, counted, line = 0, 0, 1
    skip = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    while (position := skip(text, position).end()) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large a value")
            raise InputError(
                f"{path}, line {getattr(error, 'lineno', line)}: not JSON ({reason}). Write one JSON object a line."
            ) from None
        values.append((f"{path}, line {line}", value))
    if len(values) == 1 and isinstance(values[0][1], list):
        return [(f"{path}, item {i}", value) for i, value in enumerate(values[0][1], 1)]
    return values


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


def spans(value: Any, place: str, sizes: tuple[int, ...] = (2,)) -> Iterator[tuple[float, ...]]:
    """The numbers of each window in a list of windows. One bare window counts as a list of one."""
    if isinstance(value, list) and value and not isinstance(value[0], list):
        value = [value]
    if not isinstance(value, list) or any(not isinstance(w, list) or len(w) not in sizes for w in value):
        raise InputError(f"{place}: {value!r:.60} is not a list of windows. Write them like [[24.3, 30.4]].")
    for window in value:
        yield tuple([x if type(x) is float and x - x == 0 else number(x, place) for x in window])
