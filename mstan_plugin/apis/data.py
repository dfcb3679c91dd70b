"""Where the videos or features that go with labels are."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import InputError
from ..files import PathLike


@dataclasses.dataclass(frozen=True)
class Data:
    """The keywords that `train`, `test`, `check` and `evaluate` share.

    A list of extractors or of features gives several streams. The pattern and the key may then be lists too.

    Attributes:
        videos: A folder of videos. Their features come from the store, and are extracted if it lacks them.
        extractor: What extracts them: a name, or the keys of a recipe. By default it is the
            checkpoint's, or SigLIP 2.
        features: In place of videos, an HDF5 file or a folder of feature files.
        feature_pattern: A video's file or entry, such as "{vid}_rgb.npy".
        feature_key: The array to read, where a file holds several.
        clip_seconds: A clip's length. That is one row, unless the features record their rate.
        rows_span_video: In its place: the rows cover each video evenly, as when all videos have the same number.
        durations: A table with the columns id and length.
        label_fps: The `frameRate` that Label Studio counted frames at, if its tasks do not give it.
        encoding: Of labels that are not Unicode, such as "cp1252".
    """

    videos: PathLike | None = None
    extractor: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None = None
    features: PathLike | Sequence[PathLike] | None = None
    feature_pattern: str | Sequence[str] | None = None
    feature_key: str | Sequence[str] | None = None
    clip_seconds: float | None = None
    durations: PathLike | None = None
    rows_span_video: bool = False
    label_fps: float | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.videos and self.features:
            raise InputError("Both `videos` and `features` are given. Give one of them.")
        if self.extractor and self.features:
            raise InputError("An `extractor` works on `videos`, but `features` are given. Leave it out.")
        if self.rows_span_video and self.clip_seconds:
            raise InputError(
                "Rows that span their video have no fixed length. Give `rows_span_video` or `clip_seconds`."
            )
        if self.rows_span_video and self.videos:
            raise InputError("`rows_span_video` describes ready `features`, but `videos` are given. Leave it out.")
