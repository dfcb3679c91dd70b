"""Finding the table in a CSV file, a TSV file or a workbook, whatever stands above it."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...errors import InputError, some
from ...files import PathLike
from . import workbooks

TableRow = tuple[str, list[str]]  # a place in a file, and the cells there
HeaderScore = Callable[[list[str]], int]  # how many of the wanted columns a row names
MAX_LINES = 1 << 20  # as many as a spreadsheet has
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_WRITTEN = re.compile(r"\w")


class Table(NamedTuple):
    """A header with its place, and the rows below it, each as wide as the header."""

    place: str
    header: list[str]
    rows: Iterator[TableRow]


def _reader(text: str, separator: str, **options: object) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)  # type: ignore[arg-type]


def _is_quoted_well(text: str, separator: str) -> bool:
    try:
        return all(True for _ in _reader(text, separator, strict=True))
    except csv.Error:
        return False


def text_rows(text: str, path: PathLike, separator: str) -> Iterator[TableRow]:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: longer than a table's limit of {MAX_LINES:,} lines. Split the file.")
    # Many programs write tabs without quoting, so that a sentence may begin with a quote of its own.
    bare = separator == "\t" and not _is_quoted_well(text, separator)
    reader = _reader(text, separator, strict=True, quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL)
    line = 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", cells
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Close its quotes, and double those inside a quoted value."
        ) from None


def _best_header(rows: Iterable[list[str]], score: HeaderScore) -> tuple[int, int]:
    """The score and the index of the row most like a header."""
    scores = [0]
    with contextlib.suppress(csv.Error):
        scores = [score(cells) for cells in itertools.islice(rows, _TITLE_ROWS)] or scores
    return max(scores), scores.index(max(scores))


def _body(rows: Iterator[TableRow], header: list[str], separator: str | None) -> Iterator[TableRow]:
    for place, cells in rows:
        if separator and "".join(cells[len(header) :]).strip():
            raise InputError(f"{place}: more values than columns. Quote values that hold {separator!r}.")
        cells = (cells + [""] * len(header))[: len(header)]
        if cells != header and _WRITTEN.search("".join(cells)):  # joined files repeat their header
            yield place, cells


def _table(rows: Iterator[TableRow], index: int, separator: str | None = None) -> Table:
    place, header = next(itertools.islice(rows, index, None))
    return Table(place, header, _body(rows, header, separator))


def text_table(text: str, path: PathLike, score: HeaderScore) -> Table | None:
    """The table under the row that scores best with any separator, if one scores 2 or more."""
    headers = {separator: _best_header(_reader(text, separator), score) for separator in _SEPARATORS}
    separator = max(headers, key=lambda separator: headers[separator][0])
    best, index = headers[separator]
    return _table(text_rows(text, path, separator), index, separator) if best >= 2 else None


def workbook_table(data: bytes, path: PathLike, score: HeaderScore) -> Table | None:
    """The same, on the sheet that scores best."""
    sheets = workbooks.read_sheets(io.BytesIO(data), path)
    headers = {name: _best_header((cells for _, cells in rows), score) for name, rows in sheets.items()}
    best = max((points for points, _ in headers.values()), default=0)
    if best < 2:
        return None
    name, *others = [name for name, (points, _) in headers.items() if points == best]
    if others:
        raise InputError(f"{path}: the sheets {some([name, *others])} each hold such a table. Save one to a file.")
    return _table(iter(sheets[name]), headers[name][1])
