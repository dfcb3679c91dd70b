"""A video with its queries, as a model receives it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .query import Query


@dataclass(frozen=True)
class Sample:
    """A video and some of its queries. The model's time axis fills in the last three fields.

    Attributes:
        duration: In seconds.
        clips: How many clips the model sees.
        clip_seconds: The length of one.
        offset: The second at which the first one starts.
    """

    vid: str
    duration: float
    queries: tuple[Query, ...] = ()
    clips: int = 0
    clip_seconds: float = 0.0
    offset: float = 0.0

    def asked(self, queries: Iterable[Query]) -> "Sample":
        return replace(self, queries=tuple(queries))

    @property
    def clips_within(self) -> int:
        """The clips that start before the video's end. Features can run a little past it."""
        return max(1, math.ceil(self.to_clips(self.duration) - 1e-6))

    def to_clips(self, seconds: float) -> float:
        return (seconds - self.offset) / self.clip_seconds

    def to_seconds(self, clips: float) -> float:
        """The time of a clip boundary, kept inside the video."""
        return min(round(self.offset + clips * self.clip_seconds, 9), self.duration)

    def window(self, span: Iterable[int], score: float) -> list[float]:
        """A span of clips as a prediction gives it."""
        return [*map(self.to_seconds, span), float(f"{score:.6g}")]
