"""Every separate occurrence of a query in a video, each with the score of its own evidence.

The ranking proposes a moment, which splits the video in two. Each side then has its turn, the more promising first.
Where the presence rises and falls clearly, it has the last word on a moment's ends.
"""

import dataclasses
import heapq
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .calibration import SAME_SHOT, Calibration

# In log-odds of presence, times the encoder's `noise`.
_CONTRAST = 2.5  # clips this far below a moment's best are background
_PROMINENCE = 1.25  # by which a moment that touches another must rise again

_GAP_SECONDS = 2.0  # anything shorter does not part two occurrences
_SCENE_SECONDS = 60.0  # what is more likely there than not for this long is one occurrence
_SAME_SCENE = 0.1  # the cosine of two shots, less the video's mean, from which they belong together
_STILL, _SAME_PICTURE = 0.97, 0.94  # cosines of clips in a row, and of clips some seconds apart
# How far a clip must rise from the background towards the peak to be part of its occurrence.
_WEAK_FRAME, _HALFWAY, _OTHER_SCENE = 0.25, 0.5, 0.7
_BEST_CLIPS, _MISSING_CLIP = 3, 0.6  # and the log-odds that each one fewer costs, since a lone frame often misleads
_NEGLIGIBLE = 12.0  # of ranking, below the best
_SIMILAR_SUPPORT = 0.7

# From spans (N, 2) and their ranking (N,) to the index of the one to propose.
Choose = Callable[[np.ndarray, np.ndarray], int]


class Occurrence(NamedTuple):
    """Clips `start` to `stop`."""

    start: int
    stop: int
    log_odds: float


def runs(shown: np.ndarray, least_gap: float = 1) -> list[tuple[int, int]]:
    """The starts and stops of the runs of true clips. A gap of fewer clips than `least_gap` ends none."""
    clips = np.flatnonzero(shown)
    parts = np.split(clips, 1 + np.flatnonzero(np.diff(clips) - 1 >= least_gap))
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-12)


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What a model knows of one query in one video.

    Attributes:
        spans: (M, 2), the candidates, in clips.
        ranking: (M,), log-weights that say where a moment's ends are.
        support: (M,), what a trained logit adds to a candidate's log-odds. It is never above 0.
        presence: (T,), the log-odds that each clip shows the query.
        clips: (T, width), and their `mean`.
        calibration: That of the text model which gives the presence. None if the presence is learnt.
        allowed: (T,), the clips that a moment may hold.
    """

    spans: np.ndarray
    ranking: np.ndarray
    support: np.ndarray
    presence: np.ndarray
    clips: np.ndarray
    mean: np.ndarray
    clip_seconds: float
    calibration: Calibration | None
    is_trained: bool
    allowed: np.ndarray

    @property
    def _noise(self) -> float:
        return self.calibration.noise if self.calibration else 1.0

    def _shown(self, span: slice, proposal: slice, peak: int, background: float) -> np.ndarray:
        """Which clips of a span belong to the occurrence at a peak, which stands so high above the `background`."""
        clips, places = self.clips[span], np.arange(span.start, span.stop)
        depths, alike = (self.presence[peak] - self.presence[span]) / self._noise, (clips[1:] * clips[:-1]).sum(1)
        is_proposed = (proposal.start <= places) & (places < proposal.stop)
        is_related = _unit(clips - self.mean) @ _unit(self.clips[peak] - self.mean) > _SAME_SCENE
        # A fixed camera has a background of its own: the still picture that comes back once something has passed.
        is_still = np.maximum(np.append(alike, 0), np.append(0, alike)) >= _STILL
        empty = np.flatnonzero(is_related & is_still & (depths > _CONTRAST) & (self.presence[span] < 0))
        passings = (pair for pair in itertools.pairwise(empty) if depths[slice(*pair)].min() < _CONTRAST / 2)
        if any(clips[before] @ clips[after] >= _SAME_PICTURE for before, after in passings):
            background = min(background, float(np.median(depths[empty])))
        heights = 1 - depths / background
        shown = heights >= np.where(is_proposed | is_related, _HALFWAY, _OTHER_SCENE)
        # A scene goes on through its cutaways and its weaker frames.
        shots = np.append(0, alike < SAME_SHOT).cumsum()
        is_cutaway = ~np.isin(shots, shots[shown])
        return shown | is_proposed & is_related & (is_cutaway | (heights >= _WEAK_FRAME))

    def _whole(self, start: int, stop: int, free: slice) -> tuple[int, int]:
        """The ends of the occurrence that a proposal is of, within the `free` clips."""
        presence, gap = self.presence / self._noise, max(1, _GAP_SECONDS / self.clip_seconds)
        peak = start + int(presence[start:stop].argmax())

        def run_at_peak(shown: np.ndarray) -> tuple[int, int]:
            begin, end = next(run for run in runs(shown[free], gap) if free.start + run[1] > peak)
            return free.start + begin, free.start + end

        depths = presence[peak] - presence
        if len(deep := depths[depths > _CONTRAST]) >= gap:
            background = float(np.median(deep))
            shown = depths <= (1 - _HALFWAY) * background
            shown[start:stop] = True
            span = slice(*run_at_peak(shown))
            shown[span] = self._shown(span, slice(start, stop), peak, background)
            return run_at_peak(shown)
        # Nothing is clearly less like the query, so it may be there throughout.
        begin, end = run_at_peak(presence > min(0, presence[peak] - _CONTRAST / 2))
        level, certain = np.median(self.presence[begin:end]), self.calibration.certain if self.calibration else 0
        is_long = (end - begin) * self.clip_seconds >= _SCENE_SECONDS and level > 0 and certain < np.inf
        return (begin, end) if is_long or (level > certain and not self.is_trained) else (start, stop)

    def _as_taught(self, chosen: int, candidates: np.ndarray, begin: int, end: int) -> tuple[int, int]:
        """Labels may teach a part of what is present, such as someone's entering. The rest then has no support."""
        (start, stop), (starts, stops) = self.spans[chosen].tolist(), self.spans[candidates].T
        rest = candidates[(begin <= starts) & (stops <= end) & ((stops <= start) | (stop <= starts))]
        is_supported = (self.support[rest] >= self.support[chosen] - _SIMILAR_SUPPORT).any()
        if self.calibration:
            is_supported |= 2 * (min(end, stop) - max(begin, start)) >= end - begin  # it holds half of it
            return (begin, end) if is_supported else (max(begin, start), min(end, stop))
        # A learnt presence knows no more than the ranking, but for what no candidate is long enough to hold.
        longest = max(np.diff(self.spans).max(), _SCENE_SECONDS / self.clip_seconds)
        return (begin, end) if is_supported and end - begin > longest else (start, stop)

    def _propose(self, choose: Choose, candidates: np.ndarray, free: slice) -> Occurrence:
        ranking = self.ranking[candidates]
        likely = candidates[ranking >= ranking.max() - _NEGLIGIBLE]
        chosen = likely[choose(self.spans[likely], self.ranking[likely])]
        start, stop = self.spans[chosen].tolist()
        start, stop = self._whole(start, stop, free)
        if self.is_trained:
            start, stop = self._as_taught(chosen, candidates, start, stop)
        return Occurrence(start, stop, float(self._pooled(self.presence[start:stop]) + self.support[chosen]))

    def _pooled(self, presence: np.ndarray) -> float:
        if not self.calibration:
            return presence.mean()  # as it was trained
        best = np.sort(presence)[-_BEST_CLIPS:]
        return best.mean() - _MISSING_CLIP * (_BEST_CLIPS - len(best))

    def _is_shoulder(self, found: Occurrence, taken: np.ndarray) -> bool:
        """Whether it only carries on from a neighbour, with no dip between them."""
        own = self.presence[found.start : found.stop] / self._noise
        peak = int(own.argmax())
        sides = (found.start - 1, own[: peak + 1]), (found.stop, own[peak:])
        return any(taken[beside] and own[peak] - between.min() < _PROMINENCE for beside, between in sides)

    def occurrences(self, choose: Choose, top: int, least: float) -> list[Occurrence]:
        """The best `top` of those with log-odds of `least` or more. They never overlap."""
        found: list[Occurrence] = []
        best: list[float] = []
        waiting: list[tuple[float, int, int, np.ndarray]] = []
        taken = np.zeros(len(self.presence) + 1, bool)

        def wait(start: int, stop: int, candidates: np.ndarray) -> None:
            if start == stop or self.presence[start:stop].max() < least:
                return
            starts, stops = self.spans.take(candidates, 0).T
            if len(inside := candidates[(start <= starts) & (stops <= stop)]):
                bound = self.presence[start:stop].max() + self.support[inside].max()
                heapq.heappush(waiting, (-bound, start, stop, inside))

        for start, stop in runs(self.allowed):
            wait(start, stop, np.flatnonzero(self.ranking > -np.inf))
        while waiting and -waiting[0][0] >= (best[0] if len(best) == top else least):
            _, start, stop, candidates = heapq.heappop(waiting)
            occurrence = self._propose(choose, candidates, slice(start, stop))
            if not self._is_shoulder(occurrence, taken):
                taken[occurrence.start : occurrence.stop] = True
                if occurrence.log_odds >= least:
                    found.append(occurrence)
                    (heapq.heappush if len(best) < top else heapq.heappushpop)(best, occurrence.log_odds)
            wait(start, occurrence.start, candidates)
            wait(occurrence.stop, stop, candidates)
        ranked = sorted(found, key=lambda each: -each.log_odds)
        # A trained ranking knows a video's first moment better than the presence does, unless that is far lower.
        if self.is_trained and found and found[0].log_odds > ranked[0].log_odds - _CONTRAST * self._noise:
            ranked.sort(key=lambda each: each is not found[0])
        return ranked[:top]
