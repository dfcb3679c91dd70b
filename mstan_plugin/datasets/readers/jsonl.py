"""Our own JSON Lines, also with the keys that a spreadsheet's columns can have."""

import functools
from collections.abc import Iterable, Iterator, Sequence

from ...errors import InputError
from ...files import PathLike
from ...structures.query import Span
from . import activitynet
from .columns import columns_by_field, find_columns, frame_columns
from .records import Record, fields
from .spreadsheet import OPTIONAL, TIMED, UNTIMED, RowParser


@functools.lru_cache(256)
def _is_canonical(keys: tuple[str, ...]) -> bool:
    names = {key.strip().lower() for key in keys}
    other_times = columns_by_field(keys).keys() & {"start", "end", "relevant_windows"} or frame_columns(keys)
    return names >= {*UNTIMED} and ("relevant_windows" in names or not other_times)


def _as_row(value: dict, place: str, rows: RowParser) -> Record:
    keys = tuple(value)
    if is_timed := bool(columns_by_field(keys).keys() & {"start", "end"} or frame_columns(keys)):
        columns = find_columns(keys, place, TIMED, OPTIONAL)
    else:
        columns = find_columns(keys, place, UNTIMED, (*OPTIONAL, "relevant_windows"))
    return Record(place, fields(value, place) | rows.parse(list(value.values()), columns, place), by_hand=is_timed)


def records(values: Iterable[tuple[str, object]], path: PathLike, rows: RowParser) -> Iterator[Record]:
    for index, (place, value) in enumerate(values):
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected an object with the keys vid, query.")
        if all(isinstance(item, dict) for item in value.values()) and (value or index == 0):
            yield from activitynet.records(value, path)
        elif _is_canonical(tuple(value)):
            yield Record(place, fields(value, place, *UNTIMED))
        else:
            yield _as_row(value, place, rows)


def with_windows(value: dict, windows: Sequence[Span], duration: float) -> dict:
    """A line with these moments in place of its own, however it wrote them."""
    if "relevant_windows" not in value or not _is_canonical(tuple(value)):
        timed = {"start", "end", "duration", "relevant_windows"}  # its duration may be the moment's
        stale = {key for key in value if columns_by_field((key,)).keys() & timed or frame_columns([key])}
        value = {key: item for key, item in value.items() if key not in stale} | {"duration": duration}
    return value | {"relevant_windows": windows}
