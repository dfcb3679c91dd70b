"""Checking labels with their videos or features. It imports torch only if it has to extract."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from ..datasets.annotations import Annotations, read_annotations
from ..errors import InputError
from ..evaluation.analysis import upper_bound
from ..features import checks
from ..features.rows import FeatureError
from ..features.sets import FeatureSet
from ..features.streams import listed, open_streams
from ..files import PathLike
from ..video.discovery import VideoFolder
from .data import Data

_DURATION_TOLERANCE = checks.length_tolerance(1.0)  # by which a label's duration may differ from its video's


class DataChecker:
    """Looks at the videos or features that labels name, and notes each one's problem in place of raising it."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.problems: dict[str, FeatureError] = {}
        self.videos = VideoFolder(data.videos) if data.videos else None
        self.features: FeatureSet | None = None
        if data.features:
            self.features = open_streams(data.features, data.feature_pattern, data.feature_key)

    def read(self, path: PathLike, clip: bool = True) -> Annotations:
        """The labels as a run reads them."""
        data, media = self.data, self.videos or self.features
        return read_annotations(path, data.durations, clip, self.measure, data.label_fps, data.encoding, media)

    def note_missing(self, vids: Iterable[str]) -> None:
        media, place = self.videos or self.features, self.data.videos or listed(self.data.features)[0]
        for vid in vids:
            if media and vid in media:
                fault = f"{vid} is other footage than was labelled"
                fix = "Bring that back or, if this is a converted copy, remove their fingerprint"
            else:
                fault, fix = f"holds no video {vid}", "Add it, or correct its name in the labels"
            self.problems[vid] = FeatureError(f"{place}: {fault}, so its labels are left out. {fix}.", "missing")

    def _video_seconds(self, vid: str) -> float:
        from ..video.decoding import Video

        assert self.videos
        try:
            path = self.videos[vid]
        except InputError as error:
            raise FeatureError(str(error), "missing") from None
        try:
            return Video(path).measure()
        except InputError as error:
            raise FeatureError(str(error)) from None

    def measure(self, labelled_until: Mapping[str, float]) -> dict[str, float]:
        durations = {}
        for vid, end in labelled_until.items():
            try:
                if self.features:
                    durations[vid] = checks.measure(self.features[vid], self.data.clip_seconds, end)
                elif self.videos:
                    durations[vid] = self._video_seconds(vid)
            except FeatureError as error:
                self.problems[vid], durations[vid] = error, math.inf
        return durations

    def check_videos(self, durations: Mapping[str, float | None]) -> None:
        for vid, seconds in self.measure(dict.fromkeys(durations, 0.0)).items():
            stated = durations[vid] or seconds
            if vid not in self.problems and abs(stated - seconds) > _DURATION_TOLERANCE:
                self.problems[vid] = FeatureError(
                    f"{self.data.videos}: {vid} lasts {seconds:g} s, but its labels say {stated:g} s. Correct them.",
                    "wrong_length",
                )

    def check_features(self, durations: Mapping[str, float | None], width: int | None) -> None:
        """The given features, or those that a named extractor makes of the videos."""
        durations = {vid: seconds for vid, seconds in durations.items() if vid not in self.problems}
        if self.data.videos and self.data.extractor:
            from ..extraction.source import video_features

            self.features = video_features(self.data.videos, self.data.extractor)
            self.features.prepare(durations)
        if self.features:
            row_seconds = checks.likely_row_seconds(self.features, durations, self.data.clip_seconds)
            expected = checks.Expected(width, row_seconds, rows_span_video=self.data.rows_span_video)
            self.problems |= checks.find_problems(self.features, durations, expected, values=True)


@dataclasses.dataclass
class CheckResult:
    """What `check` found.

    Attributes:
        problems: The videos that cannot serve and why, or None if only the annotations were given.
        upper_bound: The best possible R1 at each IoU, if it was asked for.
    """

    annotations: Annotations
    problems: dict[str, FeatureError] | None = None
    upper_bound: dict[str, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        queries = self.annotations.queries
        report: dict[str, Any] = {"queries": len(queries), "videos": len({query.vid for query in queries})}
        report |= self.annotations.counts()
        if self.problems is not None:
            report["features"] = {kind: [] for kind in FeatureError.KINDS}
            for vid, error in self.problems.items():
                report["features"][error.kind].append(vid)
        if self.upper_bound:
            report["upper_bound"] = self.upper_bound
        return report


def candidate_layout(scales: int | None, anchors: int | None, data: Data) -> tuple[int, int] | None:
    if scales and anchors and data.clip_seconds:
        return scales, anchors
    if scales or anchors:
        raise InputError("The upper bound needs all of `scales`, `anchors` and `clip_seconds`. Give the three.")
    return None


def check(
    annotations: PathLike,
    *,
    width: int | None = None,
    scales: int | None = None,
    anchors: int | None = None,
    ties: str = "miss",
    **data: Any,
) -> CheckResult:
    """Check annotations, with their videos or features. Videos are extracted too if an `extractor` is named.

    Args:
        width: The width of the features, or of their first stream; by default, what most videos have.
        scales, anchors: With `clip_seconds`, find the best score that these candidates allow.
        data: The fields of `Data`.
    """
    given = Data(**data)
    candidates = candidate_layout(scales, anchors, given)
    checker = DataChecker(given)
    result = CheckResult(checker.read(annotations))
    durations = {query.vid: query.duration for query in result.annotations.queries}
    if given.videos:
        checker.check_videos(durations)
    checker.check_features(durations, width)
    checker.note_missing(result.annotations.missing_videos)
    if given.videos or given.features:
        result.problems = checker.problems
    if candidates and given.clip_seconds:
        result.annotations.require_moments()
        measured = [query for query in result.annotations.queries if query.duration != math.inf]
        result.upper_bound = upper_bound(measured, *candidates, given.clip_seconds, ties) if measured else None
    return result
