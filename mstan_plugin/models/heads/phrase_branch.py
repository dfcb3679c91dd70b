import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS, PHRASE_EXTRACTORS
from ...structures.maps import Embeddings, PhraseScores
from ...structures.query import Query

COSINE_SCALE = 10.0


@MODELS.register_module()
class PhraseBranch(nn.Module):
    """Scores each phrase against every candidate, and weighs the phrases of a sentence.

    Args:
        channels: The width of the joint space.
        weight: w, how much the phrases add to the sentence's score.
        dropout: The chance that training leaves a phrase out. One always stays.
        max_phrases: Later phrases are ignored.
        extractor: What finds the phrases of a query that comes without them.
    """

    adjustable = ("dropout", "max_phrases", "extractor")

    def __init__(
        self,
        channels: int,
        weight: float = 1.0,
        dropout: float = 0.0,
        max_phrases: int = 10,
        extractor: dict | None = None,
    ) -> None:
        super().__init__()
        self.weight, self.dropout, self.max_phrases = weight, dropout, max_phrases
        self.extractor = PHRASE_EXTRACTORS.build(extractor or {"type": "ChunkPhrases"})
        self.attention = nn.Sequential(nn.Linear(channels, 128, bias=False), nn.Tanh(), nn.Linear(128, 1, bias=False))

    def phrases_of(self, query: Query) -> list[str]:
        phrases = self.extractor(query.text) if query.phrases is None else query.phrases
        return list(phrases[: self.max_phrases]) or [query.text]

    def forward(self, cells: Tensor, phrases: Tensor, mask: Tensor, video: Tensor) -> PhraseScores:
        """Score `phrases` (Q, P, J) against the unit `cells` (B, M, J) of each query's `video`."""
        if self.training and self.dropout:
            draw = torch.rand(mask.shape, device=mask.device).masked_fill(~mask, -1)
            mask = (draw >= self.dropout) | (draw == draw.amax(1, keepdim=True))
        weights = self.attention(phrases)[..., 0].float().masked_fill(~mask, -torch.inf).softmax(1)
        embeddings = Embeddings(cells, F.normalize(phrases, dim=-1).to(cells.dtype))
        return PhraseScores(COSINE_SCALE * embeddings.cosines(video), mask, weights, embeddings, COSINE_SCALE)

    def refinement(self, scores: PhraseScores) -> Tensor:
        """(Q, M), what the phrases add to the sentence's logits."""
        return self.weight * (scores.weights[..., None] * scores.logits).sum(1)
