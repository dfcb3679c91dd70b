"""A branch that compares a sentence with the feature rows themselves, beside the maps."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import InputError
from ...extraction.text import TextEncoder
from ...ops.clips import batched, pooled
from ...ops.devices import send
from ...ops.moments import span_sums
from ...registry import MODELS
from ...structures.maps import Embeddings, Presence, Scores
from ..calibration import REFERENCE_TEXTS
from .base import Branch, Streams


class ClipRows(NamedTuple):
    """The mean feature row of each clip.

    Attributes:
        centred, plain: (B, T, width), with and without the time axis's centring.
        lengths: (B,), the real clips.
    """

    centred: Tensor
    plain: Tensor
    lengths: Tensor


class _Direction(nn.Module):
    """Unit vectors (N, width) that point away from the mean of those seen in training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean, self.steps = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        x = F.normalize(x.float(), dim=1)
        if self.training:
            self.mean.lerp_(x.detach().mean(0), self.steps.add_(1).reciprocal().clamp(min=0.01))
        return F.normalize(x - self.mean, dim=1, eps=1e-3)


@MODELS.register_module()
class SimilarityBranch(Branch):
    """Reads starts and ends from a sentence's similarity to each clip, and whether it is there at all.

    Args:
        width, text_channels: Filled in by the model. With a text model, it reads only the first stream.
        text_model: The image-text model in whose space the features lie, as `TextEncoder` takes it.
            It then places the sentences there; without one, a linear layer learns to.
        channels, layers: The size of the dilated convolutions over the similarities.
        dropout: The share of a learnt sentence vector to zero in training.
    """

    adjustable = ("dropout",)

    def __init__(
        self,
        width: int,
        text_channels: int,
        text_model: str | None = None,
        channels: int = 16,
        layers: int = 3,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.width, self.reach = width, 2**layers - 1
        self.pretrained = TextEncoder(text_model) if text_model else None
        if self.pretrained:
            found = self.pretrained(REFERENCE_TEXTS).shape[1]  # which the untrained part needs anyway, from the cache
            if found != width:
                raise InputError(
                    f"{text_model}: its vectors are {found} wide, but the features are {width}. "
                    "Give as `text_model` the model that made the features."
                )
        else:
            self.project = nn.Sequential(nn.Linear(text_channels, width), nn.Dropout(dropout))
        self.texts, self.rows = _Direction(width), _Direction(width)
        self.gates = nn.Linear(text_channels, 2 * channels)
        self.convs = nn.ModuleList(nn.Conv1d(channels, channels, 3, 1, 2**i, 2**i) for i in range(layers))
        self.predictor = nn.Conv1d(channels, 3, 1)
        self.log_scale, self.bias = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def prepare(self, texts: list[str], device: torch.device) -> None:
        if self.pretrained and texts:
            self.pretrained(texts, device)

    def encode_texts(self, texts: list[str], sentences: Tensor) -> Tensor:
        """(Q, width), unit vectors in the space of the feature rows."""
        return self.texts(self.pretrained(texts, sentences.device) if self.pretrained else self.project(sentences))

    def embed_rows(self, rows: Tensor) -> Tensor:
        return self.rows(rows[:, : self.width])

    def embed_queries(self, texts: Tensor) -> Tensor:
        """(Q, width + 1): the weights and the bias that make log-odds of `embed_rows`."""
        return torch.cat([10 * self.log_scale.exp() * texts, self.bias.expand(len(texts), 1)], 1)

    def encode_videos(self, streams: list[Streams], lengths: list[int]) -> ClipRows:
        centred, plain = (torch.cat([each[name] for each in streams])[:, : self.width] for name in ("main", "plain"))
        pool = len(plain) // sum(lengths)
        centred, plain = (batched(pooled(rows, pool), lengths) for rows in (centred, self.rows(plain)))
        return ClipRows(centred, plain, send(lengths, plain.device))

    def forward(self, scores: Scores, rows: ClipRows, sentences: Tensor, texts: Tensor) -> Scores:
        """Add to the head's logits, and give the scores their `presence`."""
        vectors, count = texts[:, None], rows.centred.shape[1]
        real = torch.arange(count, device=vectors.device) < rows.lengths[scores.video, None, None]
        gain, shift = self.gates(sentences)[..., None].chunk(2, 1)
        # Centred rows are not unit vectors, so these "cosines" have a spread of about 1.
        x = (Embeddings(rows.centred, vectors).cosines(scores.video) * gain + shift) / 2 * real
        for conv in self.convs:
            x = x + conv(x).relu() * real
        starts, ends, inside = self.predictor(x).float().unbind(1)
        spans = scores.candidates.spans
        first, stop = spans.T
        edges = starts.index_select(1, first) + ends.index_select(1, stop - 1)
        scores.logits = scores.logits + edges + span_sums(inside, spans) / (stop - first).sqrt()
        scores.presence = Presence(Embeddings(rows.plain, vectors), 10 * self.log_scale.exp(), self.bias)
        return scores
