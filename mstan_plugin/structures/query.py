"""A sentence about a video, and a model's answer to it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError

Span = tuple[float, float]
Prediction = dict[str, Any]  # one line of a predictions file

MAX_QUERY_CHARACTERS = 5000


@dataclass(frozen=True, slots=True)
class Query:
    """One query. Times are seconds.

    Attributes:
        windows: The annotated moments, if any.
        phrases: Its phrases, or None to have them extracted.
        phrase_windows: The annotated moments of each phrase, where they are known.
        split: The name that its scores are reported under.
    """

    qid: str | int
    vid: str
    text: str
    duration: float | None = None
    windows: tuple[Span, ...] = ()
    phrases: tuple[str, ...] | None = None
    phrase_windows: tuple[tuple[Span, ...], ...] | None = None
    split: str = ""


def checked_text(text: object, place: str) -> str:
    """The text of a query or phrase, without the space around it."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{place}: the query is empty or not text. Give a sentence that describes the moment.")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise InputError(
            f"{place}: the query has {len(text):,} characters, past the limit of {MAX_QUERY_CHARACTERS:,}. Shorten it."
        )
    return text.strip()


def tidied(text: str) -> str:
    """One spelling for all the ways to type a sentence: in lower case, singly spaced, and with no final stop."""
    words = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return words.rstrip(" .!\u2026\u3002").replace(" ,", ",") or words


def checked_queries(queries: str | Sequence[str]) -> list[str]:
    queries = [queries] if isinstance(queries, str) else queries
    return [checked_text(text, f"Query {i}") for i, text in enumerate(queries, 1)]
