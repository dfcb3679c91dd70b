"""What a search returns."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

KINDS = ("seen", "said")


class Hit(NamedTuple):
    """A moment of a video. Times are seconds.

    Attributes:
        kind: "seen" or "said".
        text: What is said.
        query: The sentence, or the picture's name.
        phrases: From a model with a phrase branch: as in a prediction line, each with its best span in this moment.
    """

    path: Path
    start: float
    end: float
    score: float
    kind: str = "seen"
    text: str = ""
    query: str = ""
    phrases: tuple[dict[str, Any], ...] = ()


class Hits(list[Hit]):
    """A query's hits, best first.

    Attributes:
        threshold: The score from which what is seen counts as found, unless `min_score` says otherwise.
        closest: If there are no hits, the few best moments that scored less.
        has_more: Whether `top` left some out.
    """

    def __init__(self, query: str, threshold: float = 0.0) -> None:
        super().__init__()
        self.query, self.threshold, self.has_more = query, threshold, False
        self.closest: list[Hit] = []

    @property
    def weak(self) -> Hit | None:
        """The first of the closest."""
        return next(iter(self.closest), None)


def _is_near_copy(hit: Hit, other: Hit) -> bool:
    shared = min(hit.end, other.end) - max(hit.start, other.start)
    return 2 * shared >= min(hit.end - hit.start, other.end - other.start)


def distinct(hits: Iterable[Hit]) -> Iterator[Hit]:
    """One video's hits, less those of which half lies in an earlier one, or that hold half of one."""
    kept: list[Hit] = []  # in order of start and of end alike, as none lies within another
    for hit in hits:
        first = bisect.bisect_left(kept, hit.start, key=lambda other: other.end)
        stop = bisect.bisect_right(kept, hit.end, key=lambda other: other.start)
        if not any(_is_near_copy(hit, kept[place]) for place in range(first, stop)):
            bisect.insort(kept, hit, key=lambda other: other.start)
            yield hit


def ranked(hits: Iterable[Hit]) -> Iterator[tuple[int, Hit]]:
    """Each hit with its place among its query's, from 1."""
    counts: Counter[str] = Counter()
    for hit in hits:
        counts[hit.query] += 1
        yield counts[hit.query], hit
