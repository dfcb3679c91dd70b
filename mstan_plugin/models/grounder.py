"""The one model class. Every method is a config of it.

It encodes videos, encodes queries, and scores them against each other. Training does that for a batch of
windows. Inference does it for the tiles of whole videos, and decodes the scores into moments.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..errors import InputError, suggest
from ..extraction.text import TextEncoder
from ..features.recipe import Recipe
from ..ops.clips import batched, ceil_div, pooled
from ..ops.devices import send, without_autocast
from ..ops.moments import span_sums
from ..registry import MODELS
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import CandidateScores, Scores, Targets, Texts, VideoScores
from ..structures.query import Query, tidied
from ..structures.sample import Sample
from . import tiling
from .branches.base import Branch, Streams
from .branches.similarity import SimilarityBranch
from .calibration import EVEN_ODDS
from .encoded import EncodedBatch, EncodedVideos, Repeatable
from .heads.context import Context
from .heads.heads import EncodedMaps
from .occurrences import Evidence
from .time_axis import centred
from .zero_shot import ZeroShot, candidates

_MODES = ("loss", "predict", "tensor")
# The numbers in one pass's maps: enough to fill a matrix product, few enough to bound memory.
_CPU_NUMBERS_AT_ONCE, _GPU_NUMBERS_AT_ONCE = 1 << 25, 1 << 27
# A trained log-score that is clearly below its video's likely ones lowers a moment's log-odds, but only so far: the
# query may be of a kind that no label taught.
_LIKELY_QUANTILE, _CLEARLY_BELOW, _MOST_DOUBT = 0.99, 1.0, 3.0


def _optional(config: dict | None, **given: Any) -> Any:
    return MODELS.build(config, default_args=given) if config else None


def _support(log_scores: Tensor) -> Tensor:
    """(Q, M), what trained log-scores add to their candidates' log-odds."""
    likely = log_scores.where(log_scores.isfinite(), torch.nan).nanquantile(_LIKELY_QUANTILE, dim=1, keepdim=True)
    return (log_scores - likely + _CLEARLY_BELOW).clamp(-_MOST_DOUBT, 0)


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
        untrained_weight: If that branch has a text model, start from its `ZeroShot` ranking. This is the weight that
            its similarity keeps beside the trained scores.
        augmentation: Varies the videos in training.
        tidy_queries: Let case, spacing and a final stop make no difference.
        zero_shot: In place of all the parts that are trained: see `untrained`.

    Attributes:
        trust: From 0, the untrained model, to 1, the trained one. In the state dict only beside a text model.
    """

    adjustable = ("data_preprocessor", "losses", "decoder", "augmentation")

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
        untrained_weight: float | None = None,
        augmentation: dict | None = None,
        tidy_queries: bool = False,
        zero_shot: ZeroShot | None = None,
    ) -> None:
        spec = MODELS.build(data_preprocessor, default_args={"type": "FeatureSpec"})
        super().__init__(spec)
        self.time_axis = axis = MODELS.build(time_axis, default_args={"spec": spec})
        self.untrained_weight, self.tidy_queries = untrained_weight or 0.0, tidy_queries
        self.augmentation = _optional(augmentation, window=axis.clips, clip_pool=axis.clip_pool)
        self.head: Any = None
        self.text_backbone: Any = None
        self.similarity: Any = None
        if zero_shot is None:
            self._build_network(backbone, text_backbone, neck, span_embedding, head, similarity)
        if untrained_weight is not None and (text_encoder := getattr(self.similarity, "pretrained", None)):
            zero_shot = ZeroShot(text_encoder)
        self.zero_shot: Any = zero_shot
        self.trust = nn.Buffer(torch.tensor(float(self.head is not None)), persistent=zero_shot is not None)
        self.losses = nn.ModuleDict({name: MODELS.build(loss) for name, loss in losses.items() if loss})
        self.decoder = MODELS.build(decoder)

    def _build_network(
        self,
        backbone: dict,
        text_backbone: dict,
        neck: dict,
        span_embedding: dict | None,
        head: dict,
        similarity: dict | None,
    ) -> None:
        spec, axis = self.data_preprocessor, self.time_axis
        self.backbone = MODELS.build(backbone, default_args={"in_channels": spec.width, "clip_pool": axis.clip_pool})
        channels = self.backbone.channels
        self.text_backbone = MODELS.build(text_backbone, default_args={"channels": channels})
        text_channels = self.text_backbone.out_channels
        self.neck = MODELS.build(neck, default_args={"channels": channels, "window": axis.clips})
        self.span_embedding = _optional(span_embedding, channels=channels)
        sizes = {"channels": channels, "text_channels": text_channels, "num_maps": self.neck.num_maps}
        self.head = MODELS.build(head, default_args=sizes)
        for context, rows in zip(self.head.contexts, self.neck.window_rows, strict=False):
            if isinstance(context, Context):
                context.expect(rows)
        width = spec.widths[0] if similarity and similarity.get("text_model") else spec.width
        self.similarity = _optional(similarity, width=width, text_channels=text_channels)

    @classmethod
    def untrained(cls, text_encoder: TextEncoder, recipe: Recipe | None = None) -> "Grounder":
        """MS-TRM before training. The network has no trust yet, so it is not built."""
        zero_shot = ZeroShot(text_encoder)
        features = {"width": zero_shot.width, "extractor": recipe.to_dict() if recipe else None}
        decoder = {"type": "ExpectedOverlap"}
        model = cls(features, {"type": "EveryRow"}, {}, {}, {}, {}, {}, decoder, tidy_queries=True, zero_shot=zero_shot)
        return model.eval()

    def init_weights(self) -> None:
        """The parts keep PyTorch's initialisation, as in the papers, or their pretrained weights."""

    @property
    def branches(self) -> dict[str, Branch]:
        return {name: part for name, part in self.named_children() if isinstance(part, Branch)}

    @property
    def supports_index(self) -> bool:
        """Whether it can judge a row alone, through `embed_rows` and `embed_queries`."""
        return self.zero_shot is not None or isinstance(self.similarity, SimilarityBranch)

    @property
    def tells_absence(self) -> bool:
        """Whether a low score means that a thing is not there. The papers' models learn only from what is."""
        return self.zero_shot.calibration.look_alike is not None if self.zero_shot else self.supports_index

    def threshold(self, log_odds: np.ndarray, scenes: np.ndarray) -> float:
        """The score from which a moment counts as found. See `Calibration.threshold`."""
        if self.zero_shot:
            return self.zero_shot.calibration.threshold(log_odds, scenes)
        return EVEN_ODDS if self.supports_index else 0.0

    def forward(self, inputs: list, data_samples: list[Sample], mode: str = "tensor") -> Any:
        """Run a batch: each video's feature rows, and its sample.

        Returns:
            The losses ("loss"), a `GroundingDataSample` for each video ("predict") or `Scores` ("tensor").
        """
        if mode not in _MODES:
            raise InputError(f"The model has no mode {mode!r}. {suggest(mode, _MODES)}")
        if mode == "predict":
            return self.predict(inputs, data_samples)
        streams, samples = self.place(inputs, data_samples)
        videos = self.encode_videos(streams, samples)
        texts = self.encode_texts([query for sample in samples for query in sample.queries])
        owners = [index for index, sample in enumerate(samples) for _ in sample.queries]
        scores = self.score(videos, texts, send(owners, texts.sentences.device))
        return self.loss(scores, samples) if mode == "loss" else scores

    def place(self, inputs: list, samples: list[Sample]) -> tuple[list[Streams], list[Sample]]:
        """Put videos on the time axis: their streams of rows, and their samples with the timing."""
        axis = self.time_axis
        placed = [axis(rows, sample, self.training) for rows, sample in zip(inputs, samples, strict=True)]
        videos, timed = [rows for rows, _ in placed], [sample for _, sample in placed]
        if self.training and self.augmentation:
            videos, timed = self.augmentation(videos, timed)
        centre, size = getattr(axis, "centre", False), axis.clips * axis.clip_pool
        return [{"main": centred(plain, size) if centre else plain, "plain": plain} for plain in videos], timed

    def encode_clips(self, rows: list[Tensor], samples: list[Sample]) -> EncodedMaps:
        """From each video's rows to the head's maps."""
        lengths = [sample.clips for sample in samples]
        clips = batched(self.backbone(torch.cat(rows)[None])[0], lengths)
        maps = self.neck(clips, send(lengths, clips.device))
        return self.head.encode(self.span_embedding(maps, samples) if self.span_embedding else maps)

    def encode_videos(self, streams: list[Streams], samples: list[Sample]) -> EncodedBatch:
        """All the work on a batch of placed videos that no query changes."""
        maps = self.encode_clips([each["main"] for each in streams], samples)
        lengths = [sample.clips for sample in samples]
        branches = {name: branch.encode_videos(streams, lengths) for name, branch in self.branches.items()}
        return EncodedBatch(maps, branches)

    def _as_read(self, query: Query) -> Query:
        return dataclasses.replace(query, text=tidied(query.text)) if self.tidy_queries else query

    def phrases_of(self, query: Query) -> list[str]:
        branch = self.head and self.head.phrase_branch
        return branch.phrases_of(self._as_read(query)) if branch else []

    def unknown_words(self, text: str) -> list[str]:
        find = getattr(self.text_backbone, "unknown_words", None)
        return find(self._as_read(Query(0, "", text)).text) if find else []

    def prepare(self, queries: Sequence[Query]) -> None:
        """Have frozen encoders read all of a dataset's texts at once, or find them in the cache."""
        queries = [self._as_read(query) for query in queries]
        if prepare := getattr(self.text_backbone, "prepare", None):
            prepare(text for query in queries for text in (query.text, *self.phrases_of(query)))
        for branch in self.branches.values():
            branch.prepare([query.text for query in queries], torch.device(self.data_preprocessor.device))

    def encode_texts(self, queries: Sequence[Query]) -> Texts:
        """Encode sentences and their phrases together, each distinct text once."""
        queries = [self._as_read(query) for query in queries]
        sentences, device = [query.text for query in queries], torch.device(self.data_preprocessor.device)
        pretrained = self.zero_shot.encode_texts(sentences, device) if self.zero_shot else {}
        if self.head is None:
            return Texts(pretrained["zero_shot"], branches=pretrained)
        texts = [[query.text, *self.phrases_of(query)] for query in queries]
        rows = {text: row for row, text in enumerate(dict.fromkeys(itertools.chain.from_iterable(texts)))}
        vectors = self.text_backbone(list(rows))
        index = pad_sequence([torch.tensor([rows[text] for text in group]) for group in texts], True, -1)
        index = send(index, vectors.device)
        vectors = F.embedding(index.clamp(min=0), vectors)  # unlike indexing, it sums its gradient in a fixed order
        result = Texts(vectors[:, 0], branches=pretrained)
        if self.head.phrase_branch:
            result.phrases, result.phrase_mask = vectors[:, 1:], index[:, 1:] >= 0
        for name, branch in self.branches.items():
            result.branches[name] = branch.encode_texts(sentences, result.sentences)
        return result

    def embed_rows(self, rows: Tensor) -> Tensor:
        """(N, D). The dot product of a row's embedding and a query's is the log-odds that the row shows it."""
        rows = send(rows, self.data_preprocessor.device)
        unit = self.zero_shot.embed_rows(rows) if self.zero_shot else self.similarity.embed_rows(rows)
        return F.pad(unit, (0, 1), value=1)

    def embed_queries(self, texts: Texts) -> Tensor:
        """(Q, D), to go with `embed_rows`."""
        return (
            texts.branches["presence"]
            if self.zero_shot
            else self.similarity.embed_queries(texts.branches["similarity"])
        )

    def score(self, videos: EncodedBatch, texts: Texts, video: Tensor) -> Scores:
        """Score each query against the candidates of its `video` (Q,)."""
        scores = self.head(videos.maps, texts, video)
        for name, branch in self.branches.items():
            scores = branch(scores, videos.branches[name], texts.sentences, texts.branches[name])
        return scores

    def loss(self, scores: Scores, samples: list[Sample]) -> dict[str, Tensor]:
        targets = Targets.of(samples, scores.candidates.spans)
        return {
            f"loss_{name}": loss.weight * term
            for loss in self.losses.values()
            for name, term in loss(scores, targets).items()
        }

    def predict(self, inputs: list, samples: list[Sample]) -> list[GroundingDataSample]:
        queries = [query for sample in samples for query in sample.queries]
        edges = [0, *itertools.accumulate(len(sample.queries) for sample in samples)]
        asked = [range(first, stop) for first, stop in itertools.pairwise(edges)]
        return self.decoder(self.ask(self.encode(inputs, samples), queries, self.encode_texts(queries), asked))

    def _at_once(self, clips: int) -> int:
        """How many videos or queries of this length one pass takes."""
        on_cpu = torch.device(self.data_preprocessor.device).type == "cpu"
        budget = _CPU_NUMBERS_AT_ONCE if on_cpu else _GPU_NUMBERS_AT_ONCE
        return max(1, budget // (self.neck.cells(clips) * self.backbone.channels))

    @property
    def reach(self) -> tiling.Reach:
        margin = max([self.head.reach * self.neck.unit, *(branch.reach for branch in self.branches.values())])
        return tiling.Reach(self.neck.unit, margin, self.neck.longest, self.time_axis.clips)

    def encode(self, inputs: list, samples: list[Sample]) -> EncodedVideos:
        """Whole videos, as tiles that are encoded a group at a time whenever they are needed."""
        streams, samples = self.place(inputs, samples)
        pool = self.time_axis.clip_pool

        def rows_of(tile: tiling.Tile) -> Streams:
            return {name: rows[tile.start * pool : tile.stop * pool] for name, rows in streams[tile.video].items()}

        def encode_groups() -> Iterator[tuple[list[tiling.Tile], EncodedBatch]]:
            reach = self.reach
            tiles = [tile for video, sample in enumerate(samples) for tile in tiling.cut(video, sample.clips, reach)]
            for group in tiling.groups(tiles, self._at_once):
                parts = [tile.part_of(samples[tile.video]) for tile in group]
                yield group, self.encode_videos([rows_of(tile) for tile in group], parts)

        rows = [each["plain"] for each in streams] if self.supports_index else []
        return EncodedVideos(samples, Repeatable(encode_groups) if self.head else [], rows)

    def rank(self, videos: EncodedBatch, texts: Texts, video: Tensor) -> CandidateScores:
        """What `score` finds, as the numbers that moments are ranked by."""
        scores = self.score(videos, texts, video)
        ranked = CandidateScores(self.head.log_scores(scores))
        if scores.phrases is not None:
            ranked.phrases, ranked.phrase_weights = F.logsigmoid(scores.phrases.logits), scores.phrases.weights
        return ranked

    def rank_tiles(self, videos: EncodedVideos, texts: Texts, asked: list[range]) -> list[tiling.Piece]:
        """The scores of each whole video. A GPU is given all this work without ever being waited for."""
        pieces: list[list[tiling.Piece]] = [[] for _ in videos.samples]
        for tiles, batch in videos.parts:
            pairs = [(place, query) for place, tile in enumerate(tiles) for query in asked[tile.video]]
            places, queries = send(pairs, texts.sentences.device).T
            passes = ceil_div(len(pairs), self._at_once(tiles[0].clips))
            chunks = zip(places.tensor_split(passes), queries.tensor_split(passes), strict=True)
            scores = CandidateScores.join_queries([self.rank(batch, texts[query], place) for place, query in chunks])
            counts = [len(asked[tile.video]) for tile in tiles]
            found = tiling.pieces(tiles, videos.samples, batch.maps.candidates, scores, places, counts)
            for tile, piece in zip(tiles, found, strict=True):
                pieces[tile.video].append(piece)
        return [tiling.stitch(own) for own in pieces]

    def ask(
        self, videos: EncodedVideos, queries: Sequence[Query], texts: Texts, asked: list[range]
    ) -> list[VideoScores]:
        """Score encoded queries on encoded videos.

        Args:
            asked: For each video, which of the queries to ask of it.
        """
        trust = float(self.trust) if self.zero_shot else 1.0
        pieces = self.rank_tiles(videos, texts, asked) if trust else []
        found = []
        for index, own in enumerate(asked):
            sample = videos.samples[index].asked(queries[i] for i in own)
            scores = self._trained(sample, pieces[index]) if trust else self._blank(sample, texts.sentences.device)
            if self.supports_index:
                with without_autocast(scores.spans.device):  # bf16 would round the differences away
                    self._weigh(scores, videos.rows[index], texts[own.start : own.stop], trust)
            found.append(scores)
        return found

    def _blank(self, sample: Sample, device: torch.device) -> VideoScores:
        spans, maps = (send(each, device) for each in candidates(min(sample.clips, sample.clips_within)))
        return VideoScores(sample, spans, maps, torch.zeros(len(sample.queries), len(spans), device=device))

    def _trained(self, sample: Sample, whole: tiling.Piece) -> VideoScores:
        scores = whole.scores
        result = VideoScores(sample, whole.spans, whole.maps, scores.sentences)
        if scores.phrases is not None and scores.phrase_weights is not None:
            phrases = [self.phrases_of(query) for query in sample.queries]
            weights = scores.phrase_weights.tolist()
            result.phrases = [list(zip(own, row, strict=False)) for own, row in zip(phrases, weights, strict=True)]
            result.phrase_log_scores = torch.cat(
                [row[: len(own)] for own, row in zip(phrases, scores.phrases, strict=True)]
            )
        return result

    @torch.no_grad()
    def _weigh(self, scores: VideoScores, rows: Tensor, texts: Texts, trust: float) -> None:
        """Join the trained scores with the presence, which the rows themselves give."""
        sample, trained = scores.sample, scores.log_scores
        embedded = pooled(self.embed_rows(rows), self.time_axis.clip_pool)[: sample.clips_within]
        presence, clips = self.embed_queries(texts).float() @ embedded.T, embedded[:, :-1]
        spans, mean = scores.spans.clamp(max=len(clips)), clips.mean(0)  # a batch's spans can go past this video's end
        ranking, support = trained, trust * _support(trained) if trust else torch.zeros_like(trained)
        if self.zero_shot:
            given = clips - mean, texts.branches["zero_shot"], spans, sample.clip_seconds
            if trust:
                ranking = trust * (trained + self.untrained_weight * self.zero_shot.hint(*given))
            if trust < 1:
                ranking = ranking + (1 - trust) * self.zero_shot.logits(*given)
        # For pictures of the maps: the chance that a candidate shows the query, times that of its ends.
        scores.log_scores = F.logsigmoid(span_sums(presence, spans) / spans.diff()[:, 0].clamp(min=1)) + trained
        shared = {
            "clips": clips.cpu().numpy(),
            "mean": mean.cpu().numpy(),
            "clip_seconds": sample.clip_seconds,
            "calibration": self.zero_shot and self.zero_shot.calibration,
            "is_trained": trust > 0,
            "allowed": np.ones(len(clips), bool),
        }
        each_query = zip(*(values.cpu().numpy() for values in (ranking, support, presence)), strict=True)
        host_spans = spans.cpu().numpy()
        scores.evidence = [Evidence(host_spans, *own, **shared) for own in each_query]
