"""Telling a file's format by its content, and reading it as records in our own."""

import itertools
import os
import re
from collections.abc import Iterator

from ... import files
from ...errors import InputError
from ...files import PathLike
from . import charades, elan, jsonl, label_studio, spreadsheet, tables
from .records import Record, parse_json
from .text import decoded_labels, read_bytes
from .times import TimeParser
from .workbooks import is_workbook

_JSON = re.compile(r'\s*(\{|\[\s*([\[\]{"]|$))')


def _header_score(header: list[str]) -> int:
    return max(spreadsheet.header_score(header), label_studio.header_score(header))


class LabelFile:
    """A file of labels, or a folder of ELAN's. `times` and `rows` have checks to make once all records are read."""

    def __init__(self, path: PathLike, label_fps: float | None = None, encoding: str | None = None) -> None:
        self.path, self.label_fps, self.encoding = path, label_fps, encoding
        self.times = TimeParser()
        self.rows = spreadsheet.RowParser(self.times)

    def _table(self, table: tables.Table | None) -> Iterator[Record]:
        if table is None:
            raise InputError(
                f"{self.path}: not labels in a known format. A table needs a header that names its columns, "
                "such as: video, query, start, end. From ELAN, give the .eaf file, or export a column for each tier."
            )
        if label_studio.header_score(table.header):
            return label_studio.records(label_studio.table_tasks(table), self.label_fps)
        return self.rows.records(table)

    def _text(self, text: str) -> Iterator[Record]:
        if _JSON.match(text) or (str(self.path).lower().endswith((".json", ".jsonl")) and "##" not in text):
            values = parse_json([(1, text)], self.path)
            first = list(itertools.islice(values, 1))
            if first and label_studio.is_task(first[0][1]):
                return label_studio.records(itertools.chain(first, values), self.label_fps)
            return jsonl.records(itertools.chain(first, values), self.path, self.rows)
        if charades.LINE.match(text) or not text.strip():
            return charades.records([(1, text)], self.path)
        if re.match(r"\s*<(\?xml|ANNOTATION_DOCUMENT)", text):
            return elan.document_records(text, self.path)
        if separator := elan.separator_of(text):
            return elan.export_records(tables.text_rows(text, self.path, separator), self.path, self.times)
        return self._table(tables.text_table(text, self.path, _header_score))

    def _large(self) -> Iterator[Record]:
        """A block at a time, which only the formats with a record a line allow."""
        rest = files.read_blocks(self.path)
        first = next(rest)
        blocks = itertools.chain([first], rest)
        if _JSON.match(first[1]):
            return jsonl.records(parse_json(blocks, self.path), self.path, self.rows)
        if charades.LINE.match(first[1]):
            return charades.records(blocks, self.path)
        raise InputError(
            f"{self.path}: larger than its format's limit of {files.BLOCK_BYTES >> 20} MB. Use JSON Lines."
        )

    def _folder(self) -> Iterator[Record]:
        documents = [file for file in files.walk(self.path) if file.suffix.lower() == ".eaf"]
        if not documents:
            raise InputError(f"{self.path}: is a folder with no .eaf file. Give a file of labels.")
        if sum(map(os.path.getsize, documents)) > files.MAX_TEXT_BYTES:
            raise InputError(
                f"{self.path}: its .eaf files pass the limit of {files.MAX_TEXT_BYTES >> 20} MB. Split it."
            )
        for file in documents:
            yield from elan.document_records(decoded_labels(read_bytes(file), file, self.encoding), file)

    def records(self) -> Iterator[Record]:
        if os.path.isdir(self.path):
            return self._folder()
        if os.path.isfile(self.path) and os.path.getsize(self.path) > files.BLOCK_BYTES:
            return self._large()
        data = read_bytes(self.path)
        if is_workbook(data):
            return self._table(tables.workbook_table(data, self.path, _header_score))
        return self._text(decoded_labels(data, self.path, self.encoding))
