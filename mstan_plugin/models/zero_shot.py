"""The part of MS-TRM that needs no training: a pretrained model's similarity of a query and each clip."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..extraction.text import TextEncoder
from ..ops.moments import span_sums
from .calibration import GENERAL_SHARE, GENERAL_TEXTS, REFERENCE_TEXTS, calibration_of, wordings

_ANCHORS, _SCALES = 32, 3
_LEAST_SPREAD = 0.001  # of cosines; a still video's noise is not blown up past this
_FEEDBACK = 0.5
_NOVELTY_REACHES = (1, 4, 8)  # clips, in powers of two
# The weights of a span's logit. docs/results.md gives what each is worth.
_CONTRAST, _NOVELTY, _VIDEO_END, _LENGTH = 0.9, 1.3, 2.0, 2.0
_CERTAIN, _PEAKS = 4.0, 10  # a t statistic, and how many of a video's are levelled


def candidates(clips: int) -> tuple[Tensor, Tensor]:
    """The spans (M, 2) and maps (M,) to choose from, where no neck has made any."""
    spans, maps = [], []
    for scale in range(min(_SCALES, 1 + max(0, math.ceil(math.log2(clips / _ANCHORS))))):
        unit = 2**scale
        fewest = _ANCHORS // 2 + 1 if scale else 1  # shorter ones are in the scale below
        lengths = torch.arange(fewest, _ANCHORS + 1) * unit
        starts, lengths = torch.cartesian_prod(torch.arange(0, clips, unit), lengths).T
        grid = torch.stack([starts, starts + lengths], 1)
        spans.append(grid[starts + lengths < clips + unit].clamp(max=clips))
        maps.append(torch.full((len(spans[-1]),), scale))
    return torch.cat(spans), torch.cat(maps)


def _standardised(values: Tensor) -> Tensor:
    centred = values - values.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + _LEAST_SPREAD**2).sqrt()


def _contrast(centred: Tensor, spans: Tensor) -> Tensor:
    """(Q, M), the mean inside each span less the mean outside, over its standard error at unit variance."""
    count, lengths = centred.shape[1], spans.diff()[:, 0]
    return span_sums(centred, spans) * (count / (lengths * (count - lengths)).clamp(min=1)).sqrt()


def _novelty(clips: Tensor) -> Tensor:
    """(T - 1,), how much more than usual the clips before each gap differ from those after it."""
    count, most = len(clips), max(_NOVELTY_REACHES)
    sums = torch.cat([clips[:1].expand(most, -1), clips, clips[-1:].expand(most, -1)])
    distances = clips.new_zeros(count - 1)
    for reach in (2**power for power in range(most.bit_length())):  # `sums` is of so many clips from each one on
        if reach in _NOVELTY_REACHES:
            before, after = sums[most + 1 - reach :][: count - 1], sums[most + 1 :][: count - 1]
            distances += (after - before).norm(dim=1) / reach
        sums = sums[:-reach] + sums[reach:] if reach < most else sums
    return distances - distances.mean()


def _levelled(logits: Tensor, spans: Tensor) -> Tensor:
    """Lower each certain peak, with the spans that touch it. It stays as sharp, but cannot drown the others."""
    left, peaks = logits, torch.zeros_like(logits)
    for _ in range(_PEAKS):
        peak, best = left.max(1, keepdim=True)
        peaks = peaks.where(left == -torch.inf, peak)
        left = left.masked_fill((spans[:, 0] < spans[best, 1]) & (spans[best, 0] < spans[:, 1]), -torch.inf)
    ratios = (peaks / _CERTAIN).clamp(min=1)
    return logits - _CERTAIN * (ratios - 1 - ratios.log() / 2)


def _usual_seconds(duration: float) -> float:
    """Moments are longer in longer videos, up to a point."""
    return 7 * math.sqrt(min(duration, 150) / 30)


class ZeroShot(nn.Module):
    """Says how likely each clip is to show a query, and which span around the likeliest is its moment."""

    def __init__(self, text_encoder: TextEncoder) -> None:
        super().__init__()
        self.text_encoder, self.calibration = text_encoder, calibration_of(text_encoder.name, text_encoder.has_images)
        vectors = F.normalize(text_encoder(REFERENCE_TEXTS).float().cpu(), dim=1)
        self.general = nn.Buffer(vectors[: len(GENERAL_TEXTS)].mean(0), persistent=False)
        self.nonsense = nn.Buffer(vectors[len(GENERAL_TEXTS) :].mean(0), persistent=False)
        self.width = len(self.general)

    def _encoded(self, vectors: Tensor, directions: Tensor) -> dict[str, Tensor]:
        fit = self.calibration
        distance = (vectors - self.general).norm(dim=1, keepdim=True)
        senselessness = (vectors * (self.nonsense - self.general)).sum(1, keepdim=True).relu()
        bias = -fit.slope * fit.even - fit.specific * distance - fit.nonsense * senselessness
        return {"zero_shot": vectors, "presence": torch.cat([fit.slope * directions, bias], 1)}

    def encode_texts(self, texts: Sequence[str], device: torch.device) -> dict[str, Tensor]:
        """For `Texts.branches`: the vectors to rank by, and the weights and bias that give the presence."""
        groups = [wordings(text) for text in texts]
        vectors = F.normalize(self.text_encoder([text for group in groups for text in group], device).float(), dim=1)
        vectors = F.normalize(torch.stack([own.mean(0) for own in vectors.split(list(map(len, groups)))]), dim=1)
        return self._encoded(vectors, vectors - GENERAL_SHARE * self.general)

    def encode_pictures(self, rows: Tensor) -> dict[str, Tensor]:
        """The same for queries that are feature rows themselves. They need a `calibration` of their own."""
        vectors = F.normalize(rows.float().to(self.general.device), dim=1)
        return self._encoded(vectors, vectors)

    def embed_rows(self, rows: Tensor) -> Tensor:
        return F.normalize(rows[:, : self.width], dim=1)

    def logits(self, centred: Tensor, queries: Tensor, spans: Tensor, clip_seconds: float) -> Tensor:
        """(Q, M), to rank a video's spans by alone. `centred` (T, width) is its unit clips less their mean."""
        count, lengths = len(centred), spans.diff()[:, 0].clamp(min=1)
        similarity = _standardised(queries @ centred.T)
        # Pseudo-relevance feedback: what looks like the best clips shows how far their scene goes on.
        feedback = _standardised((2 * similarity).softmax(1) @ centred @ centred.T)
        relevance = _standardised(similarity + _FEEDBACK * feedback)
        boundaries = F.pad(_NOVELTY * _novelty(centred), (1, 1), value=_VIDEO_END)
        unusual = (lengths * clip_seconds / _usual_seconds(count * clip_seconds)).log()
        return _CONTRAST * _contrast(relevance, spans) + boundaries[spans].sum(1) - _LENGTH * unusual.square()

    def hint(self, centred: Tensor, queries: Tensor, spans: Tensor, clip_seconds: float) -> Tensor:
        """(Q, M), to add to a trained ranking. That knows ends and lengths, so this is little but a t statistic."""
        cosines = queries @ centred.T
        excess, variance = _contrast(cosines, spans), cosines.square().mean(1, keepdim=True)
        noise = (variance - excess.square() / len(centred)).clamp(min=0) + (3 * _LEAST_SPREAD) ** 2
        t = excess / noise.sqrt() * min(clip_seconds, 1) ** 0.5  # frames within a second say the same
        unusual = (spans.diff()[:, 0].clamp(min=1) * clip_seconds / 8).log()
        # Strong evidence grows as a likelihood does, and the prior's heavy tails give way to it.
        evidence = t.where(t < _CERTAIN, (t.square() / _CERTAIN + _CERTAIN) / 2)
        return _levelled(evidence - 2.5 * (unusual / 0.6).square().log1p(), spans)
