"""The cells of an xlsx workbook as text, as a CSV file of it would have them."""

import datetime
import re
import warnings
import zipfile
from typing import IO, Any

from ...errors import InputError
from ...files import BLOCK_BYTES, PathLike

MAX_CELLS = 5_000_000  # with the empty ones left of a row's last, which take no room in the file


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def _clock(seconds: float, number_format: str) -> str:
    shown = re.sub(r'\[\$.*?\]|".*?"', "", number_format).lower()
    hours, minutes, rest = int(seconds // 3600), int(seconds // 60 % 60), seconds % 60
    if "s" not in shown and not rest and "am/pm" not in shown:
        return f"{hours}:{minutes:02d}"  # typed as 1:05, and still shown so, though it holds 65 minutes
    if "h" not in shown and not hours:
        return f"{minutes}:{rest:06.3f}"
    return f"{hours}:{minutes:02d}:" + (f"{rest:06.3f}" if rest % 1 or "s.0" in shown else f"{rest:02.0f}")


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return _clock(value.total_seconds(), cell.number_format)
    if type(value) in (int, float) and value % 1 == 0:  # a name such as 0001 may be a number that is shown so
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    if isinstance(value, float) and re.fullmatch(r"\d+\.\d{3}", str(value)):
        return f"{value}0"  # or it could be taken for thousands
    return "" if value is None else str(value)


def _sheets(file: IO[bytes], path: PathLike) -> dict[str, list[tuple[str, list[str]]]]:
    import openpyxl

    if sum(part.file_size for part in zipfile.ZipFile(file).infolist() if "/media/" not in part.filename) > BLOCK_BYTES:
        raise InputError(f"{path}: unpacks to more than the limit of {BLOCK_BYTES >> 20} MB. Save it as CSV.")
    sheets: dict[str, list[tuple[str, list[str]]]] = {}
    count = 0
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # some programs state too few rows
        rows = sheets[sheet.title] = []
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if (count := count + (len(cells) or 1)) > MAX_CELLS:
                raise InputError(f"{path}: has more than the limit of {MAX_CELLS:,} cells. Save it as CSV.")
            if any(texts := [_text(cell) for cell in cells]):
                rows.append((f"{path}, sheet {sheet.title}, row {number}", texts))
    return sheets


def read_sheets(file: IO[bytes], path: PathLike) -> dict[str, list[tuple[str, list[str]]]]:
    """The rows of each visible sheet that are not empty, each with its place."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl does not keep
            return _sheets(file, path)
    except (InputError, MemoryError):
        raise
    except Exception:  # each part of a workbook fails in its own way
        raise InputError(f"{path}: not a workbook in xlsx, or a damaged one. Save it as xlsx or CSV.") from None
