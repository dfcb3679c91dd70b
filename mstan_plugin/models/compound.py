"""Queries that leave something out, or name one thing after another. A text encoder reads neither."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .occurrences import Choose, Evidence, Occurrence, runs

_WITHOUT = re.compile(
    r"^(?:no|not|without)\s+|,\s*(?:no|not)\s+"
    r"|,?\s+(?:(?:but|and)\s+(?:not|no|without)|with\s+no|without|except(?:\s+for)?|excluding)\s+",
    re.IGNORECASE,
)
_OR = re.compile(r",?\s+n?or\s+|,\s*", re.IGNORECASE)
_THEN = re.compile(r",?\s+(?:(?:and\s+)?then|followed\s+by),?\s+", re.IGNORECASE)
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*\\w[^"\u201c\u201d]*)["\u201d]')
_LONGEST_PAUSE = 30.0  # seconds between one step and the next
_MOMENTS_FOR_A_STEP = 1000


class Compound(NamedTuple):
    """A query as the sentences that are encoded for it."""

    steps: tuple[str, ...]
    excluded: tuple[str, ...] = ()

    @property
    def parts(self) -> tuple[str, ...]:
        return self.steps + self.excluded


def parse(text: str) -> Compound:
    """A query in double quotes is one sentence, whatever its words."""
    if quoted := _QUOTED.fullmatch(text):
        return Compound((quoted[1],))
    wanted, *unwanted = _WITHOUT.split(text)
    steps, excluded = _THEN.split(wanted), (part for each in unwanted for part in _OR.split(each))
    compound = Compound(tuple(filter(str.strip, steps)), tuple(filter(str.strip, excluded)))
    return compound if compound.parts else Compound((text,))


class _Steps(NamedTuple):
    """Each occurrence of the first step, with the nearest of the next that follows it, and so on."""

    steps: Sequence[Evidence]

    def occurrences(self, choose: Choose, top: int, least: float) -> list[Occurrence]:
        chains, *later = (step.occurrences(choose, _MOMENTS_FOR_A_STEP, least) for step in self.steps)
        pause = _LONGEST_PAUSE / self.steps[0].clip_seconds
        for step in later:
            # The two may share a clip where one fades into the other, but one scene is not both.
            pairs = [
                (a, b) for a in chains for b in step if a.start < b.start < a.stop + pause and a.stop - 1 <= b.start
            ]
            chains = [Occurrence(a.start, b.stop, min(a.log_odds, b.log_odds)) for a, b in pairs]
        found: list[Occurrence] = []
        for chain in sorted(chains, key=lambda chain: (-chain.log_odds, chain.stop - chain.start)):
            if all(chain.stop <= other.start or other.stop <= chain.start for other in found):
                found.append(chain)
        return found[:top]


class _Absence(NamedTuple):
    """Each run of clips that show none of the excluded things."""

    allowed: np.ndarray
    presence: np.ndarray

    def occurrences(self, choose: Choose, top: int, least: float) -> list[Occurrence]:
        found = (
            Occurrence(start, stop, -float(self.presence[start:stop].mean())) for start, stop in runs(self.allowed)
        )
        return sorted((each for each in found if each.log_odds >= least), key=lambda each: -each.log_odds)[:top]


def combined(compound: Compound, parts: Sequence[Evidence]) -> Evidence | _Steps | _Absence:
    """The evidence for a query, from that for its parts."""
    steps, excluded = parts[: len(compound.steps)], parts[len(compound.steps) :]
    if excluded:
        presence = np.max([each.presence for each in excluded], 0)
        # A thing is on screen for up to a clip before and after the frame that shows it.
        allowed = np.convolve(presence > 0, np.ones(3))[1:-1] == 0
        if not steps:
            return _Absence(allowed, presence)
        steps = [dataclasses.replace(step, allowed=allowed) for step in steps]
    return steps[0] if len(steps) == 1 else _Steps(steps)
