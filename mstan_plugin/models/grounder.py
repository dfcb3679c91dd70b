"""The one model class. Every method is a config of it."""

from typing import Any

import torch
from mmengine.model import BaseModel
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..errors import InputError, some
from ..registry import MODELS
from ..structures.maps import Scores, Targets, Texts
from ..structures.query import Prediction, Query
from ..structures.sample import Sample
from . import tiling
from .heads.heads import EncodedMaps
from .time_axis import centred


@MODELS.register_module()
class Grounder(BaseModel):
    """Finds the moments of a video that sentences describe.

    Each width is stated once: the features' by `data_preprocessor`, the model's by `backbone`.

    Args:
        data_preprocessor: The keys of `FeatureSpec`, which a dataset's config gives.
        time_axis: `Window` or `Resample`.
        losses: Losses by name. None switches an inherited one off.
        decoder: Turns scores into moments.
        span_embedding: Tells each cell of the maps where and how long it is.
        similarity: A `SimilarityBranch`, if any.
    """

    def __init__(
        self,
        data_preprocessor: dict,
        time_axis: dict,
        backbone: dict,
        text_backbone: dict,
        neck: dict,
        head: dict,
        losses: dict[str, dict | None],
        decoder: dict,
        span_embedding: dict | None = None,
        similarity: dict | None = None,
    ) -> None:
        spec = MODELS.build(data_preprocessor, default_args={"type": "FeatureSpec"})
        super().__init__(spec)
        self.time_axis = axis = MODELS.build(time_axis, default_args={"spec": spec})
        self.backbone = MODELS.build(backbone, default_args={"in_channels": spec.width, "clip_pool": axis.clip_pool})
        channels = self.backbone.channels
        self.text_backbone = MODELS.build(text_backbone, default_args={"channels": channels})
        self.neck = MODELS.build(neck, default_args={"channels": channels, "window": axis.clips})
        self.span_embedding = span_embedding and MODELS.build(span_embedding, default_args={"channels": channels})
        sizes = {"channels": channels, "text_channels": self.text_backbone.out_channels, "num_maps": self.neck.num_maps}
        self.head = MODELS.build(head, default_args=sizes)
        sizes = {"width": spec.width, "text_channels": self.text_backbone.out_channels}
        self.similarity = similarity and MODELS.build(similarity, default_args=sizes)
        self.losses = nn.ModuleDict({name: MODELS.build(loss) for name, loss in losses.items() if loss})
        self.decoder = MODELS.build(decoder)

    def init_weights(self) -> None:
        """The parts keep PyTorch's initialisation, as in the papers, or their pretrained weights."""

    def forward(self, inputs: list, data_samples: list[Sample], mode: str = "tensor") -> Any:
        """Run a batch: each video's feature rows, and its sample.

        Returns:
            The losses ("loss"), each sample with its predictions ("predict") or `Scores` ("tensor").
        """
        features, samples = self.place(inputs, data_samples)
        if mode == "predict":
            return self.predict(features, samples)
        queries = [query for sample in samples for query in sample.queries]
        counts = torch.tensor([len(sample.queries) for sample in samples], device=features[0].device)
        scores = self.score(
            self.encode_clips(features, samples), self.encode_texts(queries), torch.repeat_interleave(counts)
        )
        return self.loss(scores, samples) if mode == "loss" else scores

    def place(self, inputs: list, samples: list[Sample]) -> tuple[list[Tensor], list[Sample]]:
        """Put videos on the time axis. For a similarity branch, each row is followed by itself uncentred."""
        axis, features, timed = self.time_axis, [], []
        for video in zip(inputs, samples, strict=True):
            plain, sample = axis(*video, self.training)
            rows = centred(plain, axis.clips * axis.clip_pool) if getattr(axis, "centre", False) else plain
            features.append(torch.cat([rows, plain], 1) if self.similarity else rows)
            timed.append(sample)
        return features, timed

    def encode_clips(self, features: list[Tensor], samples: list[Sample]) -> EncodedMaps:
        """The work on a batch of placed videos that no query changes."""
        lengths = [sample.clips for sample in samples]
        rows = torch.cat(features).chunk(2 if self.similarity else 1, 1)
        clips = pad_sequence(list(self.backbone(rows[0][None])[0].split(lengths)), batch_first=True)
        clips = nn.functional.pad(clips, (0, 0, 0, max(0, self.time_axis.clips - clips.shape[1])))
        maps = self.neck(clips, torch.tensor(lengths, device=clips.device))
        encoded = self.head.encode(self.span_embedding(maps, samples) if self.span_embedding else maps)
        if self.similarity:
            encoded.rows = self.similarity.encode_rows(*rows, lengths)
        return encoded

    def phrases_of(self, query: Query) -> list[str]:
        return self.head.phrase_branch.phrases_of(query) if self.head.phrase_branch else []

    def encode_texts(self, queries: list[Query]) -> Texts:
        """Encode sentences and their phrases together, each distinct text once."""
        texts = [[query.text, *self.phrases_of(query)] for query in queries]
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for group in texts for text in group))}
        vectors = self.text_backbone(list(rows))
        index = pad_sequence([torch.tensor([rows[text] for text in group]) for group in texts], True, -1)
        index = index.to(vectors.device)
        # Unlike indexing, `embedding` sums its gradient in a fixed order.
        vectors = nn.functional.embedding(index.clamp(min=0), vectors)
        result = Texts(vectors[:, 0])
        if index.shape[1] > 1:
            result.phrases, result.phrase_mask = vectors[:, 1:], index[:, 1:] >= 0
        if self.similarity:
            result.vectors = self.similarity.encode_texts([query.text for query in queries], result.sentences)
        return result

    def score(self, encoded: EncodedMaps, texts: Texts, video: Tensor) -> Scores:
        """Score each query against the candidates of its `video` (Q,)."""
        scores = self.head(encoded, texts, video)
        return self.similarity(scores, encoded.rows, texts) if self.similarity else scores

    def loss(self, scores: Scores, samples: list[Sample]) -> dict[str, Tensor]:
        targets = Targets.of(samples, scores.candidates.spans)
        terms = {
            f"loss_{name}": loss.weight * term
            for loss in self.losses.values()
            for name, term in loss(scores, targets).items()
        }
        if not torch.stack(list(terms.values())).isfinite().all():
            names = [name for name, term in terms.items() if not term.isfinite()]
            qids = [str(query.qid) for sample in samples for query in sample.queries]
            raise InputError(
                f"{some(names)} is not finite on the batch of queries {some(qids, 64)}. "
                "Lower optim_wrapper.optimizer.lr, or look at these queries with `mstan check`."
            )
        return terms

    def predict(self, features: list[Tensor], samples: list[Sample]) -> list[tuple[Sample, list[Prediction]]]:
        videos = tiling.score(self, tiling.encode(self, features, samples), samples)
        return [(video.sample, self.decoder(video)) for video in videos]
