"""Subtitles as word stems, in which phrases are found. SQLite's full-text tokenizer makes the stems."""

import bisect
import contextlib
import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...errors import InputError
from ...video.subtitles import Cue

_TABLES = """
    CREATE VIRTUAL TABLE texts USING fts5(
        words, content = '', tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'");
    CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance);
"""
_LONGEST_PAUSE = 5.0  # seconds within a phrase
_PAUSE = b"\n "  # counts as a word, so that no phrase runs through it
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, so each letter counts as a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_NO_WORDS = re.compile("[\x00-\x1f\ud800-\udfff]")


def _words(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", _NO_WORDS.sub(" ", unicodedata.normalize("NFKC", text).casefold()))


def _stems(texts: Sequence[str]) -> list[bytearray]:
    """For each text its stems, with a space after each."""
    found = [bytearray() for _ in texts]
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        try:
            db.executescript(_TABLES)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Python's SQLite {sqlite3.sqlite_version} cannot search what is said ({error}). "
                "Use a Python whose SQLite is 3.34 or later, with FTS5."
            ) from None
        db.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", enumerate(map(_words, texts)))
        for text, _, stem in sorted(db.execute("SELECT doc, offset, CAST(term || ' ' AS BLOB) FROM stems")):
            found[text] += stem or b""
    return found


def phrase(query: str) -> bytes:
    """A query as it stands in a document's stems. It is empty if it has no words."""
    (stems,) = _stems([query])
    return b" " + stems if stems else b""


class Document(NamedTuple):
    """All that a video says, as one text, so that a phrase can run from cue to cue.

    Attributes:
        cues: JSON: the cues, and where each ends in `stems`.
    """

    stems: bytes
    cues: str

    @classmethod
    def of(cls, tracks: Sequence[Sequence[Cue]]) -> "Document":
        stems, ends = bytearray(b" "), []
        for cues in tracks:
            for before, cue, own in zip([None, *cues], cues, _stems([cue.text for cue in cues]), strict=False):
                stems += own if before and cue.start - before.end <= _LONGEST_PAUSE else _PAUSE + own
                ends.append(len(stems))
        return cls(bytes(stems), json.dumps([[cue for cues in tracks for cue in cues], ends]))

    def matches(self, phrase: bytes) -> Iterator[Cue]:
        """For each match, the cues that it touches, joined."""
        (cues, ends), place = json.loads(self.cues), 0
        while (place := self.stems.find(phrase, place) + 1) > 0:
            end = place + len(phrase) - 1
            starts, stops, texts = zip(
                *cues[bisect.bisect(ends, place) : bisect.bisect_left(ends, end) + 1], strict=True
            )
            yield Cue(starts[0], max(stops), " ".join(texts))
            place = end - 1
