"""From videos and sentences to moments."""

import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.config import Config
from mmengine.infer import BaseInferencer

from ..errors import InputError
from ..extraction.presets import Choices
from ..features.rows import SUFFIXES, Rows, open_features
from ..features.streams import JoinedRows
from ..files import PathLike
from ..models.encoded import EncodedVideos
from ..predictor import QUERIES_AT_ONCE, EncodedQueries, Predictor
from ..structures.data_sample import GroundingDataSample
from ..structures.query import checked_queries
from ..structures.sample import Sample
from ..video.discovery import find_videos


class NamedRows(NamedTuple):
    """A video's features, its id in predictions, and its file if it came as one."""

    rows: Rows
    vid: str
    file: Path | None = None


@dataclasses.dataclass
class ReadyVideos:
    """A batch of videos that is ready for queries. Pass it back in place of the videos, as often as you like."""

    encoded: EncodedVideos = dataclasses.field(repr=False)
    files: list[Path | None]
    owner: "GroundingInferencer" = dataclasses.field(repr=False)


class GroundingInferencer(BaseInferencer):
    """Finds the moments of videos that sentences describe.

    Args:
        model: A config, its file, or a shipped one's name. The checkpoint's own serves without it.
        weights: A checkpoint. Without one, a pretrained image-text model scores the moments.
        device: By default the GPU, if there is one.
        extractor: What makes features of a video file, as a name or the keys of a recipe, or a list
            with one for each stream. By default it is what the checkpoint records, or else "siglip2".
        amp: Run the trained model in bf16.
    """

    def __init__(
        self,
        model: PathLike | Config | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        extractor: Choices = None,
        amp: bool = False,
        show_progress: bool = True,
    ) -> None:
        # The base class's own would unpickle freely, and run the checkpoint's config as Python.
        self.predictor = Predictor(model, weights, device, extractor, amp)
        self.model, self.cfg, self.scope = self.predictor.model, self.predictor.cfg, "mstan_plugin"
        self.show_progress = show_progress

    def _init_pipeline(self, cfg: Any) -> None:
        """The model's time axis is the pipeline."""

    def read(self, video: Any) -> NamedRows:
        """The features of a video file, a feature file or an array."""
        if isinstance(video, NamedRows):
            return video
        if isinstance(video, Mapping) and video:
            first, *others = (self.read(stream) for stream in video.values())
            parts = [each.rows for each in (first, *others)]
            return first._replace(rows=JoinedRows(parts, list(video))) if others else first
        if not isinstance(video, str | os.PathLike):
            array = video.detach().float().cpu().numpy() if isinstance(video, torch.Tensor) else np.asarray(video)
            return NamedRows(Rows.of_array("The array", array), "video")
        path = Path(video)
        if path.suffix.lower() in SUFFIXES:
            return NamedRows(open_features(path), path.stem)
        return NamedRows(self.predictor.source(path, None if self.show_progress else lambda _: None), path.stem, path)

    def _ready(self, videos: list, duration: float | None) -> ReadyVideos:
        named = [self.read(video) for video in videos]
        samples = [Sample(each.vid, self.predictor.checked_duration(each.rows, duration)) for each in named]
        with self.predictor.running():
            encoded = self.model.encode([each.rows for each in named], samples)
        return ReadyVideos(encoded, [each.file for each in named], self)

    def _inputs_to_list(self, inputs: Any) -> list:
        if isinstance(inputs, str | os.PathLike) and os.path.isdir(inputs):
            return find_videos([inputs], or_else=SUFFIXES)
        return list(inputs) if type(inputs) in (list, tuple) else [inputs]

    def _batches(self, inputs: Any, batch_size: int, duration: float | None) -> Iterator[ReadyVideos]:
        if batch_size < 1:
            raise InputError(f"The `batch_size` is {batch_size}. Give 1 or more.")
        for ready, run in itertools.groupby(self._inputs_to_list(inputs), lambda each: isinstance(each, ReadyVideos)):
            if ready:
                yield from run
            else:
                yield from (self._ready(videos, duration) for videos in self._get_chunk_data(run, batch_size))

    def preprocess(self, inputs: Any, batch_size: int = 1, duration: float | None = None) -> list[ReadyVideos]:
        """Batches of videos. Their tiles are encoded as they are scored, so that memory stays flat."""
        return list(self._batches(inputs, batch_size, duration))

    def encode(self, video: Any, duration: float | None = None) -> ReadyVideos:
        """Do a video's work once, for any number of later calls. See `__call__` for the arguments."""
        ready = video if isinstance(video, ReadyVideos) else self._ready(self._inputs_to_list(video), duration)
        self.predictor.expect_more()
        with self.predictor.running():
            return dataclasses.replace(ready, encoded=ready.encoded.kept())

    def forward(
        self, videos: ReadyVideos, groups: list[EncodedQueries], top: int | None = None, min_score: float = 0.0
    ) -> Iterator[tuple[int, GroundingDataSample]]:
        """For each group of queries and each video, that video's place in the batch and its data sample."""
        if videos.owner is not self:
            raise InputError("This video was encoded by another inferencer. Encode it with this one.")
        if top is not None and top < 1:
            raise InputError(f"The `top` is {top}. Ask for at least one moment.")
        encoded = (self.encode(videos) if len(groups) > 1 else videos).encoded
        for group in groups:
            with self.predictor.answering():
                found = group.ask(self.model, encoded, [range(len(group.queries))] * len(videos.files))
            yield from enumerate(self.model.decoder(found, top, min_score))

    def visualize(self, file: Path | None, data_sample: GroundingDataSample) -> list[np.ndarray]:
        """A picture of each query: frames if there is a video file, timeline, maps and phrases."""
        from ..visualization.visualizer import picture

        return [picture(data_sample, query, file) for query in range(len(data_sample.sample.queries))]

    def postprocess(self, data_sample: GroundingDataSample, return_datasamples: bool = False) -> list:
        return [data_sample] if return_datasamples else data_sample.predictions

    def __call__(
        self,
        video: Any,
        queries: str | Sequence[str],
        top: int | None = None,
        min_score: float = 0.0,
        duration: float | None = None,
        return_vis: bool = False,
        return_datasamples: bool = False,
        batch_size: int = 1,
    ) -> dict[str, list]:
        """Find moments.

        Args:
            video: A video file, a feature file, an array (rows, width), or what `encode` returned.
                Ready features of several streams are a dict, such as `{"rgb": file, "flow": file}`.
                Or a list of them, or a folder; each is then asked every query.
            top: The most moments for each query; 10 by default.
            min_score: Leave out moments that score less, which can be all of them.
            duration: The video's seconds, for features that do not record it.
            return_vis: Draw a picture of each query too.
            return_datasamples: In place of lines, a `GroundingDataSample` for each video and 64 queries.
            batch_size: How many videos to encode together.

        Returns:
            "predictions", a line for each video and query in that order, and "visualization", RGB arrays.
        """
        sentences = checked_queries(queries)
        firsts = range(0, len(sentences), QUERIES_AT_ONCE)
        groups = [self.predictor.encode_queries(sentences[first : first + QUERIES_AT_ONCE], first) for first in firsts]
        result: dict[str, list] = {"predictions": [], "visualization": []}
        for videos in self._batches(video, batch_size, duration):
            predictions: list[list] = [[] for _ in videos.files]
            pictures: list[list] = [[] for _ in videos.files]
            for place, data_sample in self.forward(videos, groups, top, min_score):
                predictions[place] += self.postprocess(data_sample, return_datasamples)
                if return_vis:
                    pictures[place] += self.visualize(videos.files[place], data_sample)
            result["predictions"] += itertools.chain.from_iterable(predictions)
            result["visualization"] += itertools.chain.from_iterable(pictures)
        return result
