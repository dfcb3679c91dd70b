"""The model's part of a search: keys for the index, and the moments of shortlisted stretches."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...features.rows import FeatureInfo, Rows
from ...models.time_axis import Window
from ...models.zero_shot import ZeroShot
from ...structures.maps import Texts, VideoScores
from ...structures.query import Query
from ...structures.sample import Sample
from . import vectors
from .database import Content

GROUP = 4  # rows, whose mean foretells a moment's score better than any one of them
_OVERLAP_SECONDS = 64
_STRETCH_OVERLAPS = 4


class Asked(NamedTuple):
    """Queries, encoded once for all videos."""

    names: Sequence[str]
    queries: Sequence[Query]
    texts: Texts


class Stretch(NamedTuple):
    """Rows `first` to `stop` of a video. It shares `overlap` of them with each neighbour."""

    content: Content
    first: int
    stop: int
    overlap: int = 0

    @classmethod
    def whole(cls, content: Content) -> "Stretch":
        return cls(content, 0, content.rows)

    @property
    def start(self) -> float:
        return self.first * self.content.row_seconds

    @property
    def seconds(self) -> float:
        is_last = self.stop == self.content.rows
        return (self.content.duration if is_last else self.stop * self.content.row_seconds) - self.start

    def cuts_off(self, start: float, end: float) -> bool:
        """Whether a moment, in the stretch's own seconds, runs into an edge behind which a neighbour sees more."""
        row = self.content.row_seconds
        shared = self.overlap * row
        at_first = self.first > 0 and start < row / 2 and end < shared
        at_stop = self.stop < self.content.rows and end > self.seconds - row / 2 and start > self.seconds - shared
        return at_first or at_stop


def _of_query(scores: VideoScores, query: int) -> VideoScores:
    one = slice(query, query + 1)
    own = VideoScores(
        scores.sample.asked(scores.sample.queries[one]), scores.spans, scores.maps, scores.log_scores[one]
    )
    if scores.phrase_log_scores is not None:
        own.phrases = scores.phrases[one]
        own.phrase_log_scores = scores.phrase_log_scores.split(list(map(len, scores.phrases)))[query]
    return own


class Scorer:
    """A model, trained or not, as a library uses it."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.is_pretrained = isinstance(model, ZeroShot) or model.zero_shot is not None  # in whether a thing is there

    @torch.no_grad()
    def _keys(self, rows: np.ndarray) -> Tensor | None:
        return self.model.row_keys(torch.from_numpy(rows))

    @functools.cached_property
    def probe(self) -> np.ndarray | None:
        """The keys of a few fixed rows, by which an index knows the model. None if it has no keys."""
        width = self.model.data_preprocessor.width
        keys = self._keys(np.sin(np.arange(8 * width) ** 2).astype(np.float32).reshape(8, width))
        return None if keys is None else keys.float().cpu().numpy()

    def codes(self, rows: np.ndarray) -> bytes:
        """For each `GROUP` of rows, their own keys and then the key of their mean."""
        table = F.normalize(torch.from_numpy(rows), dim=1)
        groups = torch.cat([table, table[-1:].expand(-len(table) % GROUP, -1)]).unflatten(0, (-1, GROUP))
        keys = self._keys(torch.cat([groups, groups.mean(1, keepdim=True)], 1).flatten(0, 1).numpy())
        assert keys is not None
        return vectors.encode(keys)

    def stretches(self, content: Content) -> list[Stretch]:
        """A video in overlapping stretches of a few minutes, or whole if the model sees every video at one size."""
        overlap = math.ceil(_OVERLAP_SECONDS / content.row_seconds)
        if not isinstance(self.model, ZeroShot):
            if not isinstance(self.model.time_axis, Window):
                return [Stretch.whole(content)]
            pool, reach = self.model.time_axis.clip_pool, self.model.reach
            unit = reach.unit * pool  # so that a stretch's candidates are the whole video's
            overlap = math.ceil(max(overlap, reach.longest * pool / 2) / unit) * unit
        size = _STRETCH_OVERLAPS * overlap
        firsts = range(0, max(1, content.rows - overlap), size - overlap)
        return [Stretch(content, first, min(first + size, content.rows), overlap) for first in firsts]

    def _input(self, stretch: Stretch, table: np.ndarray) -> Rows:
        recipe = self.model.data_preprocessor.recipe
        return Rows.of_array("The index", table, FeatureInfo(recipe, stretch.content.row_seconds, stretch.seconds))

    def score(self, batch: Sequence[tuple[Stretch, np.ndarray, list[int]]], asked: Asked) -> list[list[VideoScores]]:
        """For each stretch, given with its rows and the queries to ask of it, the scores of each, in its seconds."""
        inputs = [self._input(stretch, table) for stretch, table, _ in batch]
        samples = [Sample("video", stretch.seconds) for stretch, _, _ in batch]
        encoded = self.model.encode(inputs, samples)
        # A video is asked a run of the queries, so each stretch's are laid end to end.
        chosen = [query for _, _, own in batch for query in own]
        edges = [0, *itertools.accumulate(len(own) for _, _, own in batch)]
        runs = list(itertools.starmap(range, itertools.pairwise(edges)))
        found = self.model.ask(encoded, [asked.queries[i] for i in chosen], asked.texts[torch.tensor(chosen)], runs)
        return [[_of_query(scores, query) for query in range(len(scores.log_scores))] for scores in found]
