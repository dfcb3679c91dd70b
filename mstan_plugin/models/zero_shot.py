"""MS-TRM before any training: moments from a pretrained image-text model's similarity alone.

All else in that model then adds nothing, so a search without a checkpoint builds only this part.
"""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.devices import send, without_autocast
from ..ops.moments import shares_of_best, span_sums
from ..structures.maps import Texts, VideoScores
from ..structures.query import Query
from ..structures.sample import Sample
from .encoded import EncodedVideos

FOUND = 0.5  # the score from which a moment counts as there
_ANCHORS = 16
# What any frame could be. Some frames are like every text, so the mean of these is taken from a query.
_ANYTHING = (
    "a photo, a video frame, a scene, an object, a place, something is happening, a man is talking, a woman is "
    "talking, a group of people, a child is playing, a person is walking, a person is sitting, a close-up of a face, "
    "hands holding something, a crowd, someone is working, a room in a house, a kitchen, an office, a shop, a "
    "corridor, a street in a city, a road with traffic, a vehicle, a building, a landscape, water, the sky, trees and "
    "plants, an animal, food, a machine, people are playing a sport, a performance on a stage, a news programme, a "
    "scene from a film, a cartoon, a video game, a computer screen, text on a slide, a logo, a dark picture, an empty "
    "room, footage from a security camera, a table with things on it, an interview, someone is showing how to do "
    "something, the ground seen from above"
)
ANYTHING = _ANYTHING.split(", ")
# From a cosine to log-odds: their slope, and the cosine of even odds. docs/results.md says where they come from.
_OF_TEXTS, _OF_PICTURES = (42.0, 0.077), (25.0, 0.8)
_LEAST_SPREAD = 0.003  # of cosines; a still video's noise is not blown up past this
# The prior on lengths is Student's t in their logarithm. Its tails give way to strong evidence, as a normal's do not.
_USUAL_SECONDS, _LENGTH_SPREAD, _TAILS = 8.0, 0.3, 4
_CERTAIN, _PEAKS = 4.0, 10


def candidates(clips: int) -> tuple[Tensor, Tensor]:
    """The spans (M, 2) and maps (M,) of as many scales as it takes to hold the whole video."""
    spans, maps = [], []
    for scale in range(1 + max(0, math.ceil(math.log2(clips / _ANCHORS)))):
        unit = 2**scale
        fewest = _ANCHORS // 2 + 1 if scale else 1  # shorter ones are in the scale below
        lengths = torch.arange(fewest, _ANCHORS + 1) * unit
        starts, lengths = torch.cartesian_prod(torch.arange(0, clips, unit), lengths).T
        grid = torch.stack([starts, starts + lengths], 1)
        spans.append(grid[starts + lengths < clips + unit].clamp(max=clips))
        maps.append(torch.full((len(spans[-1]),), scale))
    return torch.cat(spans), torch.cat(maps)


def _levelled(logits: Tensor, spans: Tensor) -> Tensor:
    """Lower each certain peak, with the spans that touch it, so that peaks compare by their ratio.

    A second occurrence is then not lost beside the first, and each stays as sharp as it was.
    """
    left, peaks = logits, torch.zeros_like(logits)
    for _ in range(_PEAKS):
        peak, best = left.max(1, keepdim=True)
        peaks = peaks.where(left == -torch.inf, peak)
        left = left.masked_fill((spans[:, 0] < spans[best, 1]) & (spans[best, 0] < spans[:, 1]), -torch.inf)
    ratios = (peaks / _CERTAIN).clamp(min=1)
    return logits - _CERTAIN * (ratios - 1 - ratios.log() / 2)


def _logits(cosines: Tensor, spans: Tensor, clip_seconds: float) -> Tensor:
    """(Q, M), how far the `cosines` (Q, clips) of each span stand out from the rest. No position is favoured."""
    count, lengths = cosines.shape[1], (spans[:, 1] - spans[:, 0]).clamp(min=1).double()
    centred = cosines - cosines.mean(1, keepdim=True)
    variance = centred.square().mean(1, keepdim=True)
    # The mean inside less the mean outside, over its standard error: a two-sample t statistic.
    excess = span_sums(centred, spans) * (count / (lengths * (count - lengths)).clamp(min=1)).sqrt()
    noise = (variance - excess.square() / count).clamp(min=0) + _LEAST_SPREAD**2
    evidence = excess / noise.sqrt() * min(clip_seconds, 1) ** 0.5  # frames within a second say the same
    evidence = evidence.where(
        evidence < _CERTAIN, (evidence.square() / _CERTAIN + _CERTAIN) / 2
    )  # as a likelihood does
    unusual = (lengths * clip_seconds / _USUAL_SECONDS).log() / _LENGTH_SPREAD
    prior = -(_TAILS + 1) / 2 * (unusual.square() / _TAILS).log1p()
    logits = _levelled(evidence + prior, spans)
    # Where nothing changes, the moment is the whole video.
    return logits.where(variance > (_LEAST_SPREAD / 3) ** 2, 8 * _CERTAIN * (lengths / count).log())


def _keys(directions: Tensor, slope: float, even: float) -> Tensor:
    return slope * F.pad(directions, (0, 1), value=-even)


class ZeroShot(nn.Module):
    """The part of a model that needs no training: it finds the span in which the frames are most like the query."""

    def __init__(self, text_encoder: Callable[..., Tensor]) -> None:
        super().__init__()
        self.text_encoder = text_encoder
        self.usual = nn.Buffer(F.normalize(text_encoder(ANYTHING).float(), dim=1).mean(0).cpu(), persistent=False)
        self.width = len(self.usual)

    def encode_texts(self, queries: Sequence[Query], device: torch.device) -> Texts:
        vectors = F.normalize(self.text_encoder([query.text for query in queries], device).float(), dim=1)
        return Texts(vectors, branches={"keys": _keys(F.normalize(vectors - self.usual, dim=1), *_OF_TEXTS)})

    def encode_pictures(self, vectors: Tensor) -> Texts:
        """Queries that are in the space of the rows already, such as pictures."""
        vectors = F.normalize(vectors.float().to(self.usual.device), dim=1)
        return Texts(vectors, branches={"keys": _keys(vectors, *_OF_PICTURES)})

    def embed_rows(self, rows: Tensor) -> Tensor:
        return F.normalize(rows[:, : self.width], dim=1)

    def row_keys(self, rows: Tensor) -> Tensor:
        return F.pad(F.normalize(rows, dim=1), (0, 1), value=1)

    def logits(self, rows: Tensor, texts: Texts, spans: Tensor, clip_seconds: float) -> Tensor:
        """(Q, M), to rank the spans of one video by."""
        with without_autocast(rows.device):  # bf16 would round the differences away
            cosines = texts.sentences @ F.normalize(rows, dim=1).T
        # A batch's spans can go past this video's end.
        return _logits(cosines.double(), spans.clamp(max=len(rows)), clip_seconds).float()

    def log_chances(self, rows: Tensor, texts: Texts, spans: Tensor) -> Tensor:
        """(Q, 1), of each query being shown in its own one of `spans` (Q, 2). It means the same in every video."""
        clips, keys = torch.arange(len(rows), device=rows.device), texts.branches["keys"]
        inside = (spans[:, :1] <= clips) & (clips < spans[:, 1:])
        with without_autocast(rows.device):
            weights = (keys @ self.row_keys(rows).T).masked_fill(~inside, -torch.inf).softmax(1)
            moments = weights @ F.normalize(rows, dim=1)  # in which the rows that show it best count most
        return F.logsigmoid((self.row_keys(moments) * keys).sum(1, keepdim=True))

    def scores(self, rows: Tensor, texts: Texts, sample: Sample) -> VideoScores:
        """Those of a video with a row for each clip."""
        rows = rows[: sample.clips_within]
        spans, maps = (send(each, rows.device) for each in candidates(len(rows)))
        logits = self.logits(rows, texts, spans, sample.clip_seconds)
        chances = self.log_chances(rows, texts, spans[logits.argmax(1)])
        return VideoScores(sample, spans, maps, shares_of_best(logits, chances))

    def ask(
        self, videos: EncodedVideos, queries: Sequence[Query], texts: Texts, asked: list[range]
    ) -> list[VideoScores]:
        return [
            self.scores(rows, texts[own.start : own.stop], sample.asked([queries[i] for i in own]))
            for rows, sample, own in zip(videos.clips, videos.samples, asked, strict=True)
        ]
