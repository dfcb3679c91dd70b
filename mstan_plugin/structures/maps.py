"""Moment maps, and the flat candidates that a head makes of them.

B is videos, Q queries, M candidates, P phrases and J the width of a joint space.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..ops.devices import send
from ..ops.moments import iou
from .sample import Sample

_FEW_VIDEOS = 4


@dataclass
class MomentMap:
    """One 2-D map of moments.

    Attributes:
        features: (B, rows, columns, channels), zero on invalid cells.
        spans: (rows, columns, 2), each cell's start and end in clips.
        valid: (B, rows, columns).
        heights: (B,), the rows that each video's map would have alone.
        used: (M,), the cells that can be valid, counted row by row. Left out, they are read from `valid`, which
            waits for a GPU and cannot be exported.
    """

    features: Tensor
    spans: Tensor
    valid: Tensor
    heights: Tensor
    used: Tensor | None = None

    def flatten(self, values: Tensor) -> Tensor:
        """The used cells of (N, rows, columns, ...) as (N, M, ...)."""
        if self.used is None:
            self.used = self.valid.any(0).flatten().nonzero()[:, 0]
        return values.flatten(1, 2).index_select(1, self.used)


@dataclass
class Candidates:
    """The used cells of all maps, in one list.

    Attributes:
        spans: (M, 2), in clips.
        maps: (M,), the map that each stands in.
        valid: (B, M).
    """

    spans: Tensor
    maps: Tensor
    valid: Tensor
    num_maps: int = 1

    @classmethod
    def of(cls, maps: list[MomentMap]) -> "Candidates":
        spans = [m.flatten(m.spans[None])[0] for m in maps]
        return cls(
            torch.cat(spans),
            torch.cat([torch.full_like(each[:, 0], index) for index, each in enumerate(spans)]),
            torch.cat([m.flatten(m.valid) for m in maps], 1),
            len(maps),
        )


@dataclass
class Texts:
    """Encoded queries.

    Attributes:
        sentences: (Q, D).
        phrases: (Q, P, D), if the head uses phrases.
        phrase_mask: (Q, P), false on padding.
        branches: For each of the model's branches, its own encoding (Q, ...).
    """

    sentences: Tensor
    phrases: Tensor | None = None
    phrase_mask: Tensor | None = None
    branches: dict[str, Tensor] = field(default_factory=dict)

    def __getitem__(self, queries: Tensor | slice | list[int]) -> "Texts":
        chosen = Texts(self.sentences[queries], branches={name: own[queries] for name, own in self.branches.items()})
        if self.phrases is not None and self.phrase_mask is not None:
            chosen.phrases, chosen.phrase_mask = self.phrases[queries], self.phrase_mask[queries]
        return chosen


@dataclass
class Embeddings:
    """Unit vectors in one joint space.

    Attributes:
        cells: (B, M, J).
        texts: (Q, P, J); P is 1 for sentences.
    """

    cells: Tensor
    texts: Tensor

    def cosines(self, video: Tensor, queries: Tensor | slice = slice(None)) -> Tensor:
        """(len(video), P, M): the chosen queries, each against the cells of its `video`."""
        texts = self.texts[queries]
        if len(self.cells) > _FEW_VIDEOS:
            return (texts @ self.cells.index_select(0, video).mT).float()
        # Scoring every video then costs less than copying a video's cells for each query.
        every = (texts.flatten(0, 1) @ self.cells.mT).unflatten(1, texts.shape[:2])
        return every[video, torch.arange(len(video), device=video.device)].float()


@dataclass
class PhraseScores:
    """What the phrase branch found.

    Attributes:
        logits: (Q, P, M).
        mask: (Q, P), false for padding and dropped phrases.
        weights: (Q, P).
        scale: The factor from a cosine of `embeddings` to a logit.
    """

    logits: Tensor
    mask: Tensor
    weights: Tensor
    embeddings: Embeddings
    scale: float


@dataclass
class Presence:
    """The log-odds that a moment shows a sentence: `scale` times their mean cosine, plus `bias`.

    Attributes:
        embeddings: Its cells are the videos' clips.
    """

    embeddings: Embeddings
    scale: Tensor
    bias: Tensor

    def of_pairs(self, video: Tensor, spans: Tensor) -> Tensor:
        """(Q, N), every sentence on every moment, which is a `video` (N,) and one of `spans` (N, 2)."""
        clips = torch.arange(self.embeddings.cells.shape[1], device=spans.device)
        shares = ((spans[:, :1] <= clips) & (clips < spans[:, 1:])) / spans.diff()
        moments = (shares[:, None] @ self.embeddings.cells[video])[:, 0]
        return self.scale * (self.embeddings.texts[:, 0] @ moments.T).float() + self.bias


@dataclass
class Scores:
    """A head's answer.

    Attributes:
        video: (Q,), each query's place in the batch of videos.
        logits: (Q, M).
        contrast: The contrastive space, if the head has one.
        presence: From the similarity branch, if the model has one.
    """

    candidates: Candidates
    video: Tensor
    logits: Tensor
    phrases: PhraseScores | None = None
    contrast: Embeddings | None = None
    presence: Presence | None = None

    @cached_property
    def valid(self) -> Tensor:
        """(Q, M)."""
        return self.candidates.valid[self.video]


@dataclass
class Targets:
    """What the annotations say of a batch.

    Attributes:
        ious: (Q, M), each candidate's best IoU with an annotated window.
        seconds: (Q, windows, 2), the annotated windows, padded with empty ones.
        source: (B,), equal for samples cut from the same video.
        samples: The batch, for what the host works out without waiting for a GPU.
    """

    ious: Tensor
    seconds: Tensor
    source: Tensor
    samples: list[Sample]

    @classmethod
    def of(cls, samples: list[Sample], spans: Tensor) -> "Targets":
        def padded(windows: list) -> Tensor:
            rows = [torch.tensor(w, dtype=torch.float64) for w in windows]
            return send(pad_sequence(rows, batch_first=True), spans.device)

        pairs = [(sample, query) for sample in samples for query in sample.queries]
        clips = padded([[[s.to_clips(t) for t in window] for window in q.windows] for s, q in pairs])
        ious = iou(clips[:, :, None], spans.double()).amax(1).float()
        vids = [sample.vid for sample in samples]
        source = send([vids.index(vid) for vid in vids], spans.device)
        return cls(ious, padded([q.windows for _, q in pairs]), source, samples)

    def best(self, valid: Tensor) -> tuple[Tensor, Tensor]:
        """Each query's highest IoU among its `valid` (Q, M) candidates, and which one has it."""
        return self.ious.masked_fill(~valid, -1).max(1)


@dataclass
class CandidateScores:
    """The logarithms of the scores that candidates are ranked by.

    Attributes:
        sentences: (Q, M).
        phrases: (Q, P, M), and `phrase_weights` (Q, P), if the model has a phrase branch.
    """

    sentences: Tensor
    phrases: Tensor | None = None
    phrase_weights: Tensor | None = None

    def _present(self) -> dict[str, Tensor]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def _by_candidate(self) -> dict[str, Tensor]:
        return {name: values for name, values in self._present().items() if name != "phrase_weights"}

    def split(self, counts: list[int]) -> list["CandidateScores"]:
        """Into runs of this many queries."""
        runs = {name: values.split(counts) for name, values in self._present().items()}
        return [CandidateScores(**{name: run[i] for name, run in runs.items()}) for i in range(len(counts))]

    def only(self, kept: Tensor) -> "CandidateScores":
        """With -inf for the candidates that are not `kept` (Q, M)."""
        phrases = None if self.phrases is None else self.phrases.where(kept[:, None], -torch.inf)
        return replace(self, sentences=self.sentences.where(kept, -torch.inf), phrases=phrases)

    @staticmethod
    def join_queries(parts: Sequence["CandidateScores"]) -> "CandidateScores":
        names = parts[0]._present()
        return CandidateScores(**{name: torch.cat([getattr(part, name) for part in parts]) for name in names})

    @staticmethod
    def join_candidates(parts: Sequence["CandidateScores"]) -> "CandidateScores":
        names = parts[0]._by_candidate()
        return replace(parts[0], **{name: torch.cat([getattr(part, name) for part in parts], -1) for name in names})


@dataclass
class VideoScores:
    """The scores of one whole video's candidates, for each of its sample's queries.

    The videos of a batch can share their `spans`. Those that are not this video's then score -inf.

    Attributes:
        spans: (M, 2), in clips.
        maps: (M,), the map that each stands in.
        log_scores: (Q, M).
        phrases: For each query, its phrases and their weights.
        phrase_log_scores: (all those phrases, M), if the model has a phrase branch.
        evidence: For each query, what its occurrences are found from, if the model has a presence.
    """

    sample: Sample
    spans: Tensor
    maps: Tensor
    log_scores: Tensor
    phrases: list[list[tuple[str, float]]] = field(default_factory=list)
    phrase_log_scores: Tensor | None = None
    evidence: list[Any] = field(default_factory=list)

    def of_queries(self, places: Sequence[int]) -> "VideoScores":
        queries, evidence = self.sample.queries, [self.evidence[place] for place in places if self.evidence]
        sample = self.sample.asked(queries[place] for place in places)
        chosen = VideoScores(sample, self.spans, self.maps, self.log_scores[list(places)], evidence=evidence)
        if self.phrase_log_scores is not None:
            rows = self.phrase_log_scores.split([len(own) for own in self.phrases])
            chosen.phrases = [self.phrases[place] for place in places]
            chosen.phrase_log_scores = torch.cat([rows[place] for place in places])
        return chosen

    def without_phrases(self) -> "VideoScores":
        return replace(self, phrases=[], phrase_log_scores=None)

    def phrases_within(self, start: float, end: float) -> tuple[dict[str, Any], ...]:
        """The first query's phrases, as in a prediction line, each with its best span between these seconds."""
        if self.phrase_log_scores is None:
            return ()
        first, stop = self.sample.to_clips(start) - 1e-6, math.ceil(self.sample.to_clips(end) - 1e-6)
        inside = (self.spans[:, 0] >= first) & (self.spans[:, 1].clamp(max=self.sample.clips_within) <= stop)
        log_scores, best = self.phrase_log_scores.masked_fill(~inside, -torch.inf).max(1)
        found = zip(self.phrases[0], self.spans[best].tolist(), log_scores.exp().tolist(), strict=False)
        return tuple(
            {"phrase": text, "weight": round(weight, 6), "pred_relevant_windows": [self.sample.window(span, score)]}
            for (text, weight), span, score in found
        )

    def trimmed(self) -> "VideoScores":
        """With this video's own candidates alone."""
        own = self.log_scores[0] != -torch.inf
        phrases = None if self.phrase_log_scores is None else self.phrase_log_scores[:, own]
        return VideoScores(self.sample, self.spans[own], self.maps[own], self.log_scores[:, own], self.phrases, phrases)
