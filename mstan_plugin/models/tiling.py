"""Inference on videos of any length, in tiles that give the same scores as one piece."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import InputError
from ..structures.maps import VideoScores
from ..structures.sample import Sample
from .heads.heads import EncodedMaps

if TYPE_CHECKING:
    from .grounder import Grounder

TILE_CLIPS = 1024
# The numbers in one pass's maps: enough to fill a matrix product, few enough to bound memory.
_NUMBERS_AT_ONCE = {"cpu": 1 << 25}
_GPU_NUMBERS_AT_ONCE = 1 << 27


class Tile(NamedTuple):
    """Clips `start` to `stop` of a video. It answers for the moments that start in `keep`."""

    video: int
    start: int
    stop: int
    keep: tuple[int, int]


class EncodedTiles(NamedTuple):
    tiles: list[Tile]
    maps: EncodedMaps


def _tiles(model: "Grounder", video: int, clips: int) -> list[Tile]:
    """Cut a video, with margins as wide as the coarsest map's cells can see."""
    unit, window = model.neck.unit, model.time_axis.clips
    before = max(model.head.reach, -(-model.similarity.reach // unit) if model.similarity else 0) * unit
    after = before + model.neck.longest
    step = -(-max(TILE_CLIPS, 2 * (before + after), window) // unit) * unit
    if clips <= step + before + after:
        return [Tile(video, 0, clips, (0, clips))]
    # A tile shorter than the window would be padded, and the padding would be seen.
    latest = (clips - window) // unit * unit
    return [
        Tile(video, min(max(0, first - before), latest), min(clips, first + step + after), (first, first + step))
        for first in range(0, clips, step)
    ]


def _at_once(model: "Grounder", clips: int) -> int:
    """How many videos or queries of this length one pass takes."""
    budget = _NUMBERS_AT_ONCE.get(torch.device(model.data_preprocessor.device).type, _GPU_NUMBERS_AT_ONCE)
    return max(1, budget // (model.neck.cells(clips) * model.backbone.channels))


def encode(model: "Grounder", features: list[Tensor], samples: list[Sample]) -> Iterator[EncodedTiles]:
    """Encode placed videos, a group of similar tiles at a time."""
    tiles = [tile for video, sample in enumerate(samples) for tile in _tiles(model, video, sample.clips)]
    tiles.sort(key=lambda tile: tile.start - tile.stop)
    pool = model.time_axis.clip_pool
    while tiles:
        longest = tiles[0].stop - tiles[0].start
        similar = itertools.takewhile(lambda t: 2 * max(t.stop - t.start, 32) >= longest, tiles)  # noqa: B023
        # A long video's tiles go one at a time, so that three hours take the memory of twenty minutes.
        group = list(itertools.islice(similar, max(1, min(_at_once(model, longest), 2 * TILE_CLIPS // longest))))
        del tiles[: len(group)]
        parts = [
            dataclasses.replace(s, clips=t.stop - t.start, offset=s.offset + t.start * s.clip_seconds)
            for t in group
            for s in [samples[t.video]]
        ]
        rows = [features[t.video][t.start * pool : t.stop * pool] for t in group]
        yield EncodedTiles(group, model.encode_clips(rows, parts))


def score(model: "Grounder", encoded: Iterable[EncodedTiles], samples: list[Sample]) -> list[VideoScores]:
    """Score each sample's queries on the encoded tiles of its video."""
    queries = [query for sample in samples for query in sample.queries]
    first = [0, *itertools.accumulate(len(sample.queries) for sample in samples)]
    texts = model.encode_texts(queries)
    device = texts.sentences.device
    weights = torch.zeros(len(queries), 0 if texts.phrases is None else texts.phrases.shape[1], device=device)
    found: list[list[tuple[Tensor, Tensor, Tensor]]] = [[] for _ in samples]
    for tiles, maps in encoded:
        pairs = [(i, query) for i, t in enumerate(tiles) for query in range(first[t.video], first[t.video + 1])]
        chunks = -(-len(pairs) // _at_once(model, tiles[0].stop - tiles[0].start))
        outputs = []
        for chunk in torch.tensor(pairs, device=device).tensor_split(chunks):
            scores = model.score(maps, texts[chunk[:, 1]], chunk[:, 0])
            output = [model.head.log_scores(scores)[:, None]]  # (queries, sentence and phrases and presence, M)
            if scores.phrases is not None:
                weights[chunk[:, 1]] = scores.phrases.weights
                output.append(F.logsigmoid(scores.phrases.logits))
            if scores.presence is not None:
                output.append(F.logsigmoid(scores.presence.of_candidates(scores.video, maps.candidates.spans))[:, None])
            outputs.append(torch.cat(output, 1))
        by_tile = torch.cat(outputs).split([len(samples[tile.video].queries) for tile in tiles])
        for tile, valid, output in zip(tiles, maps.candidates.valid, by_tile, strict=True):
            spans, sample = maps.candidates.spans + tile.start, samples[tile.video]
            # Features can run a little past the video's end; no moment may start there.
            last = min(tile.keep[1], max(sample.to_clips(sample.duration) - 1e-6, 1e-6))
            kept = valid & (spans[:, 0] >= tile.keep[0]) & (spans[:, 0].double() < last)
            found[tile.video].append((spans[kept], maps.candidates.maps[kept], output[..., kept]))
    return [
        _join(model, s, parts, weights[a : a + len(s.queries)])
        for s, parts, a in zip(samples, found, first[:-1], strict=True)
    ]


def _join(
    model: "Grounder", sample: Sample, parts: list[tuple[Tensor, Tensor, Tensor]], weights: Tensor
) -> VideoScores:
    spans, maps, outputs = (torch.cat(part, dim) for part, dim in zip(zip(*parts, strict=True), (0, 0, 2), strict=True))
    if outputs.isnan().any():
        raise InputError(f"The scores of video {sample.vid} are not numbers. Use a checkpoint that has not diverged.")
    video = VideoScores(sample, spans, maps, outputs[:, 0])
    if model.similarity:  # the best moment scores the chance that it shows the sentence, and the others their share
        top, best = video.log_scores.max(1, keepdim=True)
        video.log_scores = video.log_scores - top + outputs[:, -1].gather(1, best)
    if weights.shape[1]:
        phrases = [model.phrases_of(query) for query in sample.queries]
        video.phrases = [
            list(zip(texts, row, strict=False)) for texts, row in zip(phrases, weights.tolist(), strict=True)
        ]
        video.phrase_log_scores = torch.cat(
            [out[1 : 1 + len(texts)] for out, texts in zip(outputs, phrases, strict=True)]
        )
    return video
