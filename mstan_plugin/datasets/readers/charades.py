"""Charades-STA's lines of `VIDEO START END##sentence`."""

import re
from collections.abc import Iterable, Iterator

from ...errors import InputError
from ...files import PathLike
from .records import Record

LINE = re.compile(r"\s*(\S+)\s+(\S+)\s+(\S+?)\s*##(.*)")


def records(blocks: Iterable[tuple[int, str]], path: PathLike) -> Iterator[Record]:
    lines = (line for first, text in blocks for line in enumerate(text.split("\n"), first))
    for count, line in lines:
        if line.strip():
            place = f"{path}, line {count}"
            if not (match := LINE.fullmatch(line)):
                raise InputError(f"{place}: expected a JSON object or 'VIDEO START END##sentence'. Fix or remove it.")
            yield Record(place, {"vid": match[1], "query": match[4], "relevant_windows": [[match[2], match[3]]]})
