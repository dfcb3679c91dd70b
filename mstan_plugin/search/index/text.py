"""Subtitles as text for SQLite's full-text search, and its matches as runs of cues."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from ...video.subtitles import Cue

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
OPEN, CLOSE = "\x02", "\x03"  # around a match
_LONGEST_PAUSE = 5.0  # seconds within a phrase
_PAUSE = "\ue000"  # counts as a word, so that no phrase runs through it
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, so each letter counts as a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_NO_WORDS = re.compile(f"[\x00-\x1f\ud800-\udfff{_PAUSE}]")


def _words(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", _NO_WORDS.sub(" ", unicodedata.normalize("NFKC", text).casefold()))


def document(cues: Sequence[Cue]) -> str:
    """A track as one text, so that a phrase can run from cue to cue. Each is a line."""
    lines = []
    for before, cue in zip([*cues[:1], *cues], cues, strict=False):
        lines.append(f"{_PAUSE} {_words(cue.text)}" if cue.start - before.end > _LONGEST_PAUSE else _words(cue.text))
    return "\n".join(lines)


def phrase(query: str) -> str:
    """A query as one quoted phrase, in which nothing is an operator."""
    return '"' + _words(query).replace('"', " ") + '"'


def matches(marked: str, cues: Sequence[Cue]) -> Iterator[Cue]:
    """For each match that is marked in a document, the cues that it touches, joined."""
    line = read = 0
    for match in re.finditer(f"{OPEN}[^{CLOSE}]*", marked):
        line, read = line + marked.count("\n", read, match.start()), match.start()
        own = cues[line : line + match[0].count("\n") + 1]
        yield Cue(own[0].start, max(cue.end for cue in own), " ".join(cue.text for cue in own))
