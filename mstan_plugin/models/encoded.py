"""Videos with the work done that no query changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ..structures.sample import Sample
from .heads.heads import EncodedMaps


class EncodedBatch(NamedTuple):
    """A batch of windows or tiles: the head's maps, and what each branch made of it."""

    maps: EncodedMaps
    branches: dict[str, Any]


class Repeatable:
    """An iterable that makes its items anew on every pass, and so holds only one at a time."""

    def __init__(self, make: Callable[[], Iterator]) -> None:
        self.make = make

    def __iter__(self) -> Iterator:
        return self.make()


class EncodedVideos(NamedTuple):
    """Whole videos: their timed samples, and what only the model that made them reads.

    Attributes:
        parts: For the trained parts, batches of tiles.
        rows: For a model that tells absence, each video's unit rows.
    """

    samples: list[Sample]
    parts: Iterable
    rows: Sequence[Tensor] = ()

    def kept(self) -> "EncodedVideos":
        """With all the work done now and held in memory, for many queries to come."""
        return self._replace(parts=list(self.parts))
