"""Checks that features are there, and are what the annotations and the model expect."""

import contextlib
import math
import statistics
from collections import Counter
from collections.abc import Iterable

from ..errors import InputError, some
from ..structures.query import Query
from .features import FeatureStore, Rows

KINDS = ("missing", "empty", "unreadable", "non_finite", "wrong_width", "wrong_recipe", "wrong_length")


def describe(extractor: dict | None) -> str:
    """An extractor's recipe in a few words."""
    return "an unrecorded extractor" if not extractor else " ".join(f"{k}={v}" for k, v in extractor.items() if v)


def mismatch(
    rows: Rows, width: int | None, row_seconds: float | None, extractor: dict | None, duration: float | None = None
) -> tuple[str, str] | None:
    """The kind of problem and its message, if the rows are not what is expected."""
    info = rows.info
    if width and rows.shape[1] != width:
        return (
            "wrong_width",
            f"{rows.place}: rows are {rows.shape[1]} wide, but {width} is expected. Use matching features.",
        )
    if info and row_seconds and not math.isclose(info.row_seconds, row_seconds, rel_tol=0.005):
        return "wrong_recipe", (
            f"{rows.place}: has a row every {info.row_seconds:g} s, but one every {row_seconds:g} s is expected. "
            "Extract at that rate, or correct --clip-seconds."
        )
    if info and extractor and not same_recipe(info.extractor, extractor):
        return "wrong_recipe", (
            f"{rows.place}: made by {describe(info.extractor)}, but {describe(extractor)} is expected. "
            "Extract the features with that one."
        )
    # Extractors differ by a row or two at the end, and published durations by a second or two.
    if duration and row_seconds and abs(len(rows) * row_seconds - duration) > 0.15 * duration + 2 * row_seconds + 1:
        return "wrong_length", (
            f"{rows.place}: {len(rows)} rows at one every {row_seconds:g} s make {len(rows) * row_seconds:g} s, "
            f"but the video lasts {duration:g} s (a row every {duration / len(rows):.3g} s). "
            "Correct --clip-seconds or the duration."
        )
    return None


def same_recipe(a: dict | None, b: dict | None) -> bool:
    """Whether two extractors agree, as far as is known. Files are compared by content, not by path."""
    if not a or not b:
        return True
    paths = ("config", "checkpoint") if a.get("digest") else ()
    return all(a.get(key) == b.get(key) for key in {*a, *b} if key not in paths)


def find_problems(
    store: FeatureStore,
    queries: Iterable[Query],
    width: int | None = None,
    row_seconds: float | None = None,
    extractor: dict | None = None,
    lengths: bool = True,
    values: bool = False,
) -> dict[str, dict[str, str]]:
    """For each kind of problem, the videos that have it and a message for each.

    Args:
        width, row_seconds, extractor: What is expected; by default, what most videos have.
        lengths: Compare the number of rows with the duration.
        values: Read every value, to find those that are not finite. The other checks are cheap.
    """
    problems: dict[str, dict[str, str]] = {kind: {} for kind in KINDS}
    durations = {query.vid: query.duration for query in queries}
    found: dict[str, Rows] = {}
    for vid in durations:
        present = vid in store
        try:
            found[vid] = store[vid]
            if values:
                found[vid][:]
        except InputError as error:
            kind = (
                "empty" if "are empty" in str(error) else "non_finite" if "not finite" in str(error) else "unreadable"
            )
            problems[kind if present else "missing"][vid] = str(error)
    if found:
        width = width or Counter(rows.shape[1] for rows in found.values()).most_common(1)[0][0]
        if info := next((rows.info for rows in found.values() if rows.info), None):
            row_seconds, extractor = row_seconds or info.row_seconds, extractor or info.extractor
    for vid, rows in found.items():
        if problem := mismatch(rows, width, row_seconds, extractor, durations[vid] if lengths else None):
            problems[problem[0]][vid] = problem[1]
    return problems


def raise_first(problems: dict[str, dict[str, str]]) -> None:
    for videos in problems.values():
        if videos:
            message, others = next(iter(videos.values())), list(videos)[1:]
            raise InputError(message + f" The same goes for {some(others)}." * bool(others))


def row_seconds(store: FeatureStore, queries: Iterable[Query], stated: float | None) -> float | None:
    """The rate to check lengths against: the recorded one, the stated one, or what most videos imply."""
    implied = []
    for vid, duration in {query.vid: query.duration for query in queries}.items():
        with contextlib.suppress(InputError):
            if info := store[vid].info:
                pool = max(1, round((stated or 0) / info.row_seconds))
                return stated / pool if stated else info.row_seconds
            implied.append((duration or 0) / len(store[vid]))
    return stated or (statistics.median(implied) if implied else None)
