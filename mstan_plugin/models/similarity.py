"""A branch that compares a sentence with the feature rows themselves, beside the maps."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..errors import InputError
from ..ops.moments import span_sums
from ..registry import EXTRACTORS, MODELS
from ..structures.maps import ClipRows, Embeddings, Presence, Scores, Texts
from .backbones.memory import TextMemory

_TEXTS_AT_ONCE = 64


def _text_encoder(name: str, width: int) -> Callable[[list[str], torch.device], Tensor]:
    """A function and not a module, so that checkpoints and weight averages hold no copy of its weights."""
    model, memory = EXTRACTORS.build({"type": "HuggingFace", "name": name}).eval(), TextMemory()

    def embed(texts: list[str]) -> Tensor:
        return torch.cat(
            [model.embed_texts(texts[i : i + _TEXTS_AT_ONCE]) for i in range(0, len(texts), _TEXTS_AT_ONCE)]
        )

    def encode(texts: list[str], device: torch.device) -> Tensor:
        if model.model.device != device:
            model.to(device)
        return memory(texts, embed, device)

    if (found := encode(["a photo"], torch.device("cpu")).shape[1]) != width:
        raise InputError(
            f"{name}: its vectors are {found} wide, but the features are {width}. "
            "Give --text-model the model that made the features."
        )
    return encode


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
class SimilarityBranch(nn.Module):
    """Reads starts and ends from a sentence's similarity to each clip, and whether it is there at all.

    Args:
        width, text_channels: Filled in by the model.
        text_model: The image-text model in whose space the features lie, on the hub or in a
            folder. It then places the sentences there; without one, a linear layer learns to.
        channels, layers: The size of the dilated convolutions over the similarities.
        dropout: The share of a learnt sentence vector to zero in training.

    Attributes:
        reach: How many clips away a clip can still have an effect.
    """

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
        self.reach = 2**layers - 1
        self.pretrained = _text_encoder(text_model, width) if text_model else None
        if not text_model:
            self.project = nn.Sequential(nn.Linear(text_channels, width), nn.Dropout(dropout))
        self.texts, self.rows = _Direction(width), _Direction(width)
        self.gates = nn.Linear(text_channels, 2 * channels)
        self.convs = nn.ModuleList(nn.Conv1d(channels, channels, 3, 1, 2**i, 2**i) for i in range(layers))
        self.predictor = nn.Conv1d(channels, 3, 1)
        self.log_scale, self.bias = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def encode_texts(self, texts: list[str], sentences: Tensor) -> Tensor:
        """(Q, width), from the texts or from the text backbone's vectors of them."""
        return self.texts(self.pretrained(texts, sentences.device) if self.pretrained else self.project(sentences))

    def encode_rows(self, centred: Tensor, plain: Tensor, lengths: list[int]) -> ClipRows:
        """The videos' rows, end to end, with and without the time axis's centring."""

        def clips(rows: Tensor) -> Tensor:
            return pad_sequence(list(rows.unflatten(0, (sum(lengths), -1)).mean(1).split(lengths)), batch_first=True)

        return ClipRows(clips(centred), clips(self.rows(plain)), torch.tensor(lengths, device=plain.device))

    def forward(self, scores: Scores, rows: ClipRows, texts: Texts) -> Scores:
        """Add to the head's logits, and give the scores their `presence`."""
        assert texts.vectors is not None
        vectors, count = texts.vectors[:, None], rows.centred.shape[1]
        real = torch.arange(count, device=vectors.device) < rows.lengths[scores.video, None, None]
        gain, shift = self.gates(texts.sentences)[..., None].chunk(2, 1)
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
