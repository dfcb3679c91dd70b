"""The two heads. Each splits its work into what a video needs once and what each query needs."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ops.matmul import Linear
from ...registry import MODELS
from ...structures.maps import Candidates, Embeddings, MomentMap, Scores, Texts
from .phrase_branch import COSINE_SCALE


@dataclass
class EncodedMaps:
    """A head's work on a batch of videos, before any query.

    Attributes:
        maps: What early fusion still has to convolve.
        match, contrast: (B, M, J), unit vectors in the joint spaces that the head has.
    """

    candidates: Candidates
    maps: list[MomentMap]
    match: Tensor | None
    contrast: Tensor | None


def _unit(x: Tensor, keep: Tensor | float = 1.0) -> Tensor:
    """`F.normalize` over the last axis, times a mask, in fewer passes over `x`."""
    return x * (keep / torch.linalg.vector_norm(x, dim=-1).clamp(min=1e-12))[..., None]


class JointSpace(nn.Module):
    """A space in which cells and texts meet."""

    def __init__(self, channels: int, text_channels: int, joint_channels: int) -> None:
        super().__init__()
        self.cells = Linear(channels, joint_channels)
        self.texts = nn.Linear(text_channels, joint_channels)

    def embed(self, cells: Tensor) -> Tensor:
        return _unit(self.cells(cells))

    def meet(self, cells: Tensor, sentences: Tensor) -> Embeddings:
        return Embeddings(cells, F.normalize(self.texts(sentences), dim=-1)[:, None].to(cells.dtype))


class Head(nn.Module):
    """What the heads share. A head of your own overrides `encode` and `sentence_logits`.

    Args:
        channels, text_channels, num_maps: Filled in by the model.
        context: The convolutions; each map gets its own.
        joint_channels: The width of the joint spaces; `channels` if not given.
        phrase_branch: A `PhraseBranch`, if any.
        contrastive: Add a contrastive space, which `ContrastiveLoss` trains and ranking uses.
    """

    match_sentences = False

    def __init__(
        self,
        channels: int,
        text_channels: int,
        num_maps: int,
        context: dict,
        joint_channels: int | None = None,
        phrase_branch: dict | None = None,
        contrastive: bool = False,
    ) -> None:
        super().__init__()
        joint = joint_channels or channels
        self.contexts = nn.ModuleList(
            MODELS.build(context, default_args={"channels": channels}) for _ in range(num_maps)
        )
        self.reach: int = max(context.reach for context in self.contexts)  # type: ignore[type-var,assignment]
        self.phrase_branch = MODELS.build(phrase_branch, default_args={"channels": joint}) if phrase_branch else None
        self.match = JointSpace(channels, text_channels, joint) if phrase_branch or self.match_sentences else None
        self.contrast = JointSpace(channels, text_channels, joint) if contrastive else None
        self.init_layers(channels, text_channels)

    def init_layers(self, channels: int, text_channels: int) -> None:
        """Add the layers that are particular to this head."""

    def encode(self, maps: list[MomentMap]) -> EncodedMaps:
        """Do the work that no query changes."""
        match = contrast = None
        if self.match or self.contrast:
            cells = torch.cat([m.flatten(m.features) for m in maps], 1)
            match = self.match.embed(cells) if self.match else None
            contrast = self.contrast.embed(cells) if self.contrast else None
        return EncodedMaps(Candidates.of(maps), maps, match, contrast)

    def sentence_logits(self, encoded: EncodedMaps, sentences: Tensor, video: Tensor) -> Tensor:
        """(Q, M), before the phrases refine them."""
        raise NotImplementedError

    def forward(self, encoded: EncodedMaps, texts: Texts, video: Tensor) -> Scores:
        """Score each query against the candidates of its `video` (Q,)."""
        scores = Scores(encoded.candidates, video, self.sentence_logits(encoded, texts.sentences, video).float())
        if self.phrase_branch and self.match:
            phrases = self.phrase_branch(encoded.match, self.match.texts(texts.phrases), texts.phrase_mask, video)
            scores.phrases, scores.logits = phrases, scores.logits + self.phrase_branch.refinement(phrases)
        if self.contrast and encoded.contrast is not None:
            scores.contrast = self.contrast.meet(encoded.contrast, texts.sentences)
        return scores

    def log_scores(self, scores: Scores) -> Tensor:
        """(Q, M), the logarithms of the scores to rank by. Sigmoids themselves tie at 1."""
        result = F.logsigmoid(scores.logits)
        if scores.contrast is not None:
            result = result + ((scores.contrast.cosines(scores.video)[:, 0] + 1) / 2).clamp(1e-12, 1).log() / 2
        return result


@MODELS.register_module()
class TANHead(Head):
    """Early fusion: the sentence multiplies the maps, and the context then runs for each query."""

    def init_layers(self, channels: int, text_channels: int) -> None:
        self.fusion = JointSpace(channels, text_channels, channels)
        self.predictors = nn.ModuleList(nn.Linear(channels, 1) for _ in self.contexts)

    def encode(self, maps: list[MomentMap]) -> EncodedMaps:
        encoded = super().encode(maps)
        encoded.maps = [replace(m, features=self.fusion.cells(m.features)) for m in maps]
        return encoded

    def sentence_logits(self, encoded: EncodedMaps, sentences: Tensor, video: Tensor) -> Tensor:
        text = self.fusion.texts(sentences)
        logits = []
        for m, context, predictor in zip(encoded.maps, self.contexts, self.predictors, strict=True):
            # Rows and columns outermost: the order in which the spectral convolution reads.
            fused = m.features.permute(1, 2, 0, 3).index_select(2, video) * text
            valid = m.valid[video]
            x = context(_unit(fused, valid.permute(1, 2, 0)).permute(2, 0, 1, 3), valid, m.heights[video])
            logits.append(m.flatten(predictor(x.permute(1, 2, 0, 3))[..., 0].permute(2, 0, 1)))
        return torch.cat(logits, 1)


@MODELS.register_module()
class MatchHead(Head):
    """Late fusion: the context runs once for a video, and every score is a cosine."""

    match_sentences = True

    def encode(self, maps: list[MomentMap]) -> EncodedMaps:
        pairs = zip(maps, self.contexts, strict=True)
        encoded = super().encode([replace(m, features=context(m.features, m.valid, m.heights)) for m, context in pairs])
        encoded.maps = []
        return encoded

    def sentence_logits(self, encoded: EncodedMaps, sentences: Tensor, video: Tensor) -> Tensor:
        assert self.match is not None and encoded.match is not None
        return COSINE_SCALE * self.match.meet(encoded.match, sentences).cosines(video)[:, 0]
