"""From videos and sentences to moments."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.config import Config
from mmengine.infer import BaseInferencer

from ..config import load_config
from ..engine.checkpoint import ModelCheckpoint
from ..engine.work_folder import config_files
from ..errors import InputError, InputWarning, some
from ..extraction.presets import Choices, choose_recipe, choose_recipes
from ..extraction.source import FeatureSource, JoinedSource, Source, choose_device
from ..extraction.text import TextEncoder
from ..features import checks
from ..features.rows import SUFFIXES, Rows, open_features
from ..features.streams import JoinedRows
from ..files import PathLike
from ..models.encoded import EncodedVideos
from ..models.spectra import Spectra
from ..models.zero_shot import ZeroShot
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import Texts
from ..structures.query import Query, checked_queries, tidied
from ..structures.sample import Sample
from ..video.discovery import find_videos

_QUERIES_AT_ONCE = 64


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


class ReadyQueries(NamedTuple):
    """A group of queries, encoded once for all videos. Their ids are their places among all the queries."""

    typed: list[str]
    queries: list[Query]
    texts: Texts


def _without_training(choice: Choices, device: str) -> ZeroShot:
    recipe = choose_recipe(choice)
    if recipe.text_model is None:
        raise InputError("Without a checkpoint, the `extractor` must read text too. Use siglip2, xclip or clip.")
    return ZeroShot(functools.partial(TextEncoder(recipe.text_model), device=torch.device(device)), recipe)


def _as_query_of(vid: str, query: Query, typed: str) -> Query:
    return Query(f"{vid}-{query.qid}", vid, typed)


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
        self.device, self.amp, self.show_progress, self.scope = (
            choose_device(device),
            amp,
            show_progress,
            "mstan_plugin",
        )
        self.cfg = load_config(model) if isinstance(model, str | os.PathLike) else model
        self.files = list[PathLike](config_files(self.cfg) if self.cfg else [])  # that no output may replace
        self.model: Any
        if weights is not None:
            self.files.append(weights)
            checkpoint = ModelCheckpoint.load(weights)
            self.model = checkpoint.restore(self.cfg).to(self.device)
            self._recipes = functools.partial(checkpoint.recipes_for, extractor)
        elif model is None:
            self.model = _without_training(extractor, self.device)
            self._recipes = functools.partial(choose_recipes, extractor)
        else:
            raise InputError("A config without weights would answer at random. Give its checkpoint too.")
        self._spectra, self._keeps_spectra, self._has_answered = Spectra(), False, False

    def _init_pipeline(self, cfg: Any) -> None:
        """The model's time axis is the pipeline."""

    @functools.cached_property
    def source(self) -> Source:
        """What gives video files their features. It is made only when one comes."""
        sources = [FeatureSource(recipe, self.device, self.show_progress) for recipe in self._recipes()]
        for source, trained_on in zip(sources, self.model.data_preprocessor.recipes, strict=True):
            if trained_on and not source.recipe.matches(trained_on):
                raise InputError(
                    f"The model was trained on features from {trained_on}, not {source.recipe}. Extract with that one."
                )
        return JoinedSource(sources) if len(sources) > 1 else sources[0]

    @contextlib.contextmanager
    def running(self, more_to_come: bool = False) -> Iterator[None]:
        """The scope in which the model runs.

        Kernels' spectra take seconds to make, and pay only over many passes. They are kept from the first scope that
        expects more.
        """
        self._keeps_spectra |= more_to_come
        precision = torch.autocast(torch.device(self.device).type, torch.bfloat16, self.amp)
        with torch.no_grad(), precision, self._spectra.scope() if self._keeps_spectra else contextlib.nullcontext():
            yield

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
        return NamedRows(self.source(path), path.stem, path)

    def duration_of(self, rows: Rows, given: float | None) -> float:
        """A video's seconds: those given, those that its features record, or else from the model's rate."""
        if given is not None:
            if not 0 < given < math.inf:
                raise InputError(f"{rows.place}: the `duration` is {given}. Give the video's seconds.")
            return given
        if rows.info:
            return rows.info.duration
        spec = self.model.data_preprocessor
        row_seconds = spec.row_seconds or (spec.recipe.seconds if spec.recipe else None)
        if row_seconds is None:
            raise InputError(f"{rows.place}: the video's length is unknown. Give its seconds as `duration`.")
        warnings.warn(
            f"These features record no rate, so they are taken to have the model's: a row every {row_seconds:g} s. "
            "Give the video's `duration` to have that checked.",
            InputWarning,
            stacklevel=1,
        )
        return len(rows) * row_seconds

    def _ready(self, videos: list, duration: float | None) -> ReadyVideos:
        named = [self.read(video) for video in videos]
        samples = []
        for rows, vid, _ in named:
            samples.append(Sample(vid, self.duration_of(rows, duration)))
            checks.check_rows(rows, self.model.data_preprocessor.expected, samples[-1].duration)
        with self.running():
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
        with self.running(more_to_come=True):
            return dataclasses.replace(ready, encoded=ready.encoded.kept())

    def _name_unknown_words(self, queries: list[Query]) -> None:
        find: Any = getattr(getattr(self.model, "text_backbone", None), "unknown_words", lambda text: [])
        if words := list(dict.fromkeys(word for query in queries for word in find(query.text))):
            message = f"The model does not know {some([repr(word) for word in words], 10)}. Try other words."
            warnings.warn(message, InputWarning, stacklevel=1)

    def encode_queries(self, queries: str | Sequence[str]) -> list[ReadyQueries]:
        typed = checked_queries(queries)
        numbered = [Query(index, "", tidied(text)) for index, text in enumerate(typed)]
        self._name_unknown_words(numbered)
        groups = zip(*(self._get_chunk_data(each, _QUERIES_AT_ONCE) for each in (typed, numbered)), strict=True)
        with self.running():
            return [ReadyQueries(texts, group, self.model.encode_texts(group)) for texts, group in groups]

    def forward(
        self, videos: ReadyVideos, queries: list[ReadyQueries], top: int | None = None, min_score: float = 0.0
    ) -> Iterator[tuple[int, GroundingDataSample]]:
        """For each group of queries and each video, that video's place in the batch and its data sample."""
        if videos.owner is not self:
            raise InputError("This video was encoded by another inferencer. Encode it with this one.")
        if top is not None and top < 1:
            raise InputError(f"The `top` is {top}. Ask for at least one moment.")
        encoded = (self.encode(videos) if len(queries) > 1 else videos).encoded
        for typed, group, texts in queries:
            with self.running(self._has_answered or len(queries) > 1):
                found = self.model.ask(encoded, group, texts, [range(len(group))] * len(videos.files))
            self._has_answered = True
            for scores in found:
                own = tuple(_as_query_of(scores.sample.vid, *pair) for pair in zip(group, typed, strict=True))
                scores.sample = dataclasses.replace(scores.sample, queries=own)
            for place, result in enumerate(self.model.decoder(found, top)):
                result.pred_instances = result.pred_instances[result.pred_instances.scores >= min_score]
                yield place, result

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
        ready_queries = self.encode_queries(queries)
        result: dict[str, list] = {"predictions": [], "visualization": []}
        for videos in self._batches(video, batch_size, duration):
            predictions: list[list] = [[] for _ in videos.files]
            pictures: list[list] = [[] for _ in videos.files]
            for place, data_sample in self.forward(videos, ready_queries, top, min_score):
                predictions[place] += self.postprocess(data_sample, return_datasamples)
                if return_vis:
                    pictures[place] += self.visualize(videos.files[place], data_sample)
            result["predictions"] += itertools.chain.from_iterable(predictions)
            result["visualization"] += itertools.chain.from_iterable(pictures)
        return result
