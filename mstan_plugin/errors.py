"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """Bad input. The message names the file, the place and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the known names, or all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many are left out."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
