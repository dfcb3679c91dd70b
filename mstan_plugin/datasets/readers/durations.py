"""Videos' durations from a table, for annotations that have none."""

from pathlib import Path

from ...errors import InputError
from ...files import PathLike
from .columns import columns_by_field, find_columns, normalized_name
from .tables import text_table, workbook_table
from .text import decoded_labels, read_bytes
from .times import TimeParser
from .workbooks import is_workbook

_WANTED = ("vid", "duration")


def duration_files(annotations: PathLike, given: PathLike | None) -> list[Path]:
    """The given file, or else Charades' own beside the annotations."""
    return [Path(given)] if given else sorted(Path(annotations).parent.glob("Charades_v1_*.csv"))


def _names(header: list[str]) -> tuple[str, ...]:
    return tuple("vid" if normalized_name(name) == "id" else name for name in header)


def _score(header: list[str]) -> int:
    return len(columns_by_field(_names(header)).keys() & _WANTED)


def read_durations(path: PathLike, encoding: str | None = None) -> dict[str, float]:
    """The `id` and `length` columns of a table such as Charades'."""
    data = read_bytes(path)
    if is_workbook(data):
        table = workbook_table(data, path, _score)
    else:
        table = text_table(decoded_labels(data, path, encoding), path, _score)
    if table is None:
        raise InputError(f"{path}: no header with the columns 'id' and 'length'. Add one.")
    columns = find_columns(_names(table.header), table.place, _WANTED)
    durations: dict[str, float] = {}
    times = TimeParser()
    for place, cells in table.rows:
        if vid := cells[columns["vid"].position].strip():
            length = times.time(cells[columns["duration"].position], place, columns["duration"].unit)
            if durations.setdefault(vid, length) != length:
                raise InputError(f"{place}: a second, different length for {vid}. Keep one.")
    times.check_ambiguous()
    return durations
