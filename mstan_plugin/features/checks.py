"""Checks that features are there, and are what the annotations and the model expect."""

import contextlib
import dataclasses
import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import InputError, some
from .recipe import Recipe
from .rows import FeatureError, Rows
from .sets import FeatureSet
from .streams import Stream, streams_of

# An extractor may drop or pad its last window, which is a row or two, or 64 frames at 25 fps if windows
# overlap. Published durations are off by a fraction of a second. None of this grows with the video.
_TOLERANCE_ROWS, _TOLERANCE_SECONDS = 2, 3.0


class Expected(NamedTuple):
    """What features should be, as far as is known.

    Attributes:
        streams: Where a model says what they are. The rate and the recipe are the first one's.
        is_first: Whether this is the stream that gives the clips their length.
    """

    width: int | None = None
    row_seconds: float | None = None
    recipe: Recipe | None = None
    rows_span_video: bool = False
    streams: tuple[Stream, ...] = ()
    is_first: bool = True

    def of_stream(self, index: int) -> "Expected":
        width, recipe, _ = self.streams[index] if self.streams else (None if index else self.width, None, None)
        if index == 0:
            return self._replace(width=width, streams=())
        return Expected(width, recipe.seconds if recipe else None, recipe, self.rows_span_video, is_first=False)


def length_tolerance(row_seconds: float) -> float:
    """By how much features and their video may differ in length."""
    return _TOLERANCE_ROWS * row_seconds + _TOLERANCE_SECONDS


def rows_per_clip(clip_seconds: float, row_seconds: float) -> int:
    return max(1, round(clip_seconds / row_seconds))


def _same(a: Stream, b: Stream) -> bool:
    if a.recipe and b.recipe:
        return a.recipe.matches(b.recipe)
    return a.width == b.width and a.name == b.name


def check_streams(place: object, given: Sequence[Stream], wanted: Sequence[Stream]) -> None:
    """Refuse streams that are missing, extra or, as far as can be told, in another order than a model's."""
    if not wanted or len(given) == len(wanted) == 1:
        return
    if len(given) == len(wanted) and not any(
        ours.width != theirs.width or (not _same(ours, theirs) and any(_same(ours, other) for other in wanted))
        for ours, theirs in zip(given, wanted, strict=True)
    ):
        return
    advice = "Give `features` or `extractor` once for each, in that order." if wanted[1:] else "Give only that one."
    raise InputError(
        f"{place}: the model takes the feature streams [{', '.join(map(str, wanted))}], "
        f"but is given [{', '.join(map(str, given))}]. {advice}"
    )


def check_rows(rows: Rows, expected: Expected, duration: float | None = None) -> None:
    """Refuse rows of other streams or another width, rate or recipe, or that do not last `duration` seconds."""
    check_streams(rows.place, streams_of(rows), expected.streams)
    for index, part in enumerate(rows.parts):
        _check_stream(part, expected.of_stream(index), duration)


def _check_stream(rows: Rows, expected: Expected, duration: float | None) -> None:
    width, row_seconds, recipe, rows_span_video, _, is_first = expected
    if rows_span_video:
        row_seconds = duration = None
    if width and rows.shape[1] != width:
        raise FeatureError(
            f"{rows.place}: rows are {rows.shape[1]} wide, but {width} is expected. Use matching features.",
            "wrong_width",
        )
    if info := rows.info:
        if row_seconds and not math.isclose(info.row_seconds, row_seconds, rel_tol=0.005):
            raise FeatureError(
                f"{rows.place}: has a row every {info.row_seconds:g} s, but one every {row_seconds:g} s is expected. "
                + ("Extract at that rate, or correct `clip_seconds`." if is_first else "Extract at that rate."),
                "wrong_recipe",
            )
        if recipe and not info.recipe.matches(dataclasses.replace(recipe, seconds=None)):
            raise FeatureError(
                f"{rows.place}: made by {info.recipe}, but {recipe} is expected. Extract the features with that one.",
                "wrong_recipe",
            )
        row_seconds = row_seconds or info.row_seconds
    if duration and row_seconds and abs(len(rows) * row_seconds - duration) > length_tolerance(row_seconds):
        raise FeatureError(
            f"{rows.place}: {len(rows)} rows at one every {row_seconds:g} s make {len(rows) * row_seconds:g} s, "
            f"but the video lasts {duration:g} s (a row every {duration / len(rows):.4g} s). "
            + ("Correct `clip_seconds` or the duration." if is_first else "Extract it again, or correct the duration."),
            "wrong_length",
        )


def find_problems(
    features: FeatureSet, durations: Mapping[str, float | None], expected: Expected, values: bool = False
) -> dict[str, FeatureError]:
    """The videos whose features cannot serve, and why.

    Args:
        durations: The videos to check, each with the seconds that its rows should cover, if known.
        expected: Where it says nothing, what most videos have is expected.
        values: Read every value, to find those that are not finite. The other checks are cheap.
    """
    for vid in durations:  # one video that has all its streams shows whether they are the right ones
        with contextlib.suppress(FeatureError):
            check_streams(features[vid].place, streams_of(features[vid]), expected.streams)
            break
    problems: dict[str, FeatureError] = {}
    for index, part in enumerate(features.parts[: len(expected.streams) or None]):
        own = expected.of_stream(index)
        if not (own.is_first or own.row_seconds):
            own = own._replace(row_seconds=likely_row_seconds(part, durations, None))
        for vid, error in _stream_problems(part, durations, own, values).items():
            problems.setdefault(vid, error)
    return problems


def _stream_problems(
    features: FeatureSet, durations: Mapping[str, float | None], expected: Expected, values: bool
) -> dict[str, FeatureError]:
    problems: dict[str, FeatureError] = {}
    found: dict[str, Rows] = {}
    for vid in durations:
        try:
            if values:
                features[vid][:]
            found[vid] = features[vid]
        except FeatureError as error:
            problems[vid] = error
    if found and not expected.width:
        expected = expected._replace(width=Counter(rows.shape[1] for rows in found.values()).most_common(1)[0][0])
    if info := next((rows.info for rows in found.values() if rows.info), None):
        row_seconds, recipe = expected.row_seconds or info.row_seconds, expected.recipe or info.recipe
        expected = expected._replace(row_seconds=row_seconds, recipe=recipe)
    same_rows = not info and len(found) > 1 and len({len(rows) for rows in found.values()}) == 1
    for vid, rows in found.items():
        try:
            _check_stream(rows, expected, durations[vid])
        except FeatureError as error:
            problems[vid] = error
            if same_rows and error.kind == "wrong_length":
                problems[vid] = FeatureError(
                    f"{rows.place}: {len(rows)} rows for {durations[vid]:g} s, and every other video has {len(rows)} "
                    "too. If they cover each video evenly, give `rows_span_video` in place of `clip_seconds`. "
                    "If not, correct the duration.",
                    "wrong_length",
                )
    return problems


def measure(rows: Rows, row_seconds: float | None, labelled_until: float) -> float:
    """A video's duration from its features, for labels that have none."""
    if rows.info:
        return rows.info.duration
    if row_seconds is None:
        raise InputError(
            f"{rows.place}: neither the labels nor these features give the video's duration. "
            "Add it to the labels, or give a table as `durations`, or, for rows of a fixed length, `clip_seconds`."
        )
    duration = len(rows) * row_seconds
    if labelled_until > duration + length_tolerance(row_seconds):
        raise FeatureError(
            f"{rows.place}: {len(rows)} rows at one every {row_seconds:g} s make {duration:g} s, but a moment is "
            f"labelled until {labelled_until:g} s. Correct `clip_seconds` or the label.",
            "wrong_length",
        )
    return duration


def raise_first(problems: Mapping[str, FeatureError]) -> None:
    if problems:
        first = next(iter(problems.values()))
        alike = [vid for vid, error in problems.items() if error.kind == first.kind][1:]
        raise InputError(f"{first} The same goes for {some(alike)}.") if alike else first


def likely_row_seconds(
    features: FeatureSet, durations: Mapping[str, float | None], clip_seconds: float | None
) -> float | None:
    """The rate to check lengths against: the recorded one, the stated one, or what most videos imply."""
    implied = []
    for vid, duration in durations.items():
        with contextlib.suppress(FeatureError):
            if info := features[vid].info:
                return clip_seconds / rows_per_clip(clip_seconds, info.row_seconds) if clip_seconds else None
            if duration:
                implied.append((duration, len(features[vid])))
    if clip_seconds or not implied:
        return clip_seconds
    rates = [duration / rows for duration, rows in implied]
    # A median of short videos' rates is a little off, which long ones would show. So pool those near it.
    median = statistics.median_low(rates)
    usual = [video for video, rate in zip(implied, rates, strict=True) if math.isclose(rate, median, rel_tol=0.05)]
    return sum(duration for duration, _ in usual) / sum(rows for _, rows in usual)
