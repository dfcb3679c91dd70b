"""From a video and sentences to moments."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.infer import BaseInferencer

from ..compat import checkpoints
from ..datasets import checks, features
from ..datasets.features import Rows, open_features
from ..engine import record
from ..errors import InputError
from ..extraction import pipeline
from ..extraction import video as videos
from ..extraction.base import Extractor
from ..extraction.extractors import build_extractor, recipe_of
from ..extraction.recognizer import SHIPPED_PREFIX
from ..files import PathLike, cache_path
from ..models import tiling
from ..models.zero_shot import ZeroShot
from ..structures.maps import VideoScores
from ..structures.query import Prediction, Query, checked_queries
from ..structures.sample import Sample
from .configs import adopt, load_config
from .extract import choose_device, extract_to, is_current

_QUERIES_AT_ONCE = 64


@dataclasses.dataclass
class EncodedVideo:
    """A video with the work done that no query changes. Pass it back in place of the video."""

    sample: Sample
    state: Any = dataclasses.field(repr=False)
    file: Path | None
    owner: "GroundingInferencer" = dataclasses.field(repr=False)


class GroundingInferencer(BaseInferencer):
    """Finds the moments of a video that sentences describe.

    Args:
        model: A config, its file, or a shipped one's name. The checkpoint's own serves without it.
        weights: A checkpoint. Without one, a pretrained image-text model scores the moments.
        device: By default the GPU, if there is one.
        extractor: What makes features of a video file, as a name or the keys of a config. By
            default it is what the checkpoint records, or "siglip2" without a checkpoint.
        amp: Run the trained model in bf16.
    """

    def __init__(
        self,
        model: PathLike | Config | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        extractor: str | dict | None = None,
        amp: bool = False,
        show_progress: bool = True,
    ) -> None:
        if model is not None and weights is None:
            raise InputError("A config without weights would answer at random. Give its checkpoint as `weights`.")
        self.device, self.amp, self.weights = choose_device(device), amp, weights
        self._chosen = recipe_of(extractor) if isinstance(extractor, str) else dict(extractor or {})
        cfg = load_config(model) if isinstance(model, str | os.PathLike) else model
        super().__init__({} if cfg is None else cfg, weights, self.device, "mstan_plugin", show_progress)

    def _init_model(self, cfg: Any, weights: PathLike | None, device: str = "cpu") -> Any:
        # MMEngine's own would unpickle freely, and run the checkpoint's config as Python.
        if weights is None:
            if (embed_texts := getattr(self.extractor, "embed_texts", None)) is None:
                raise InputError("Without a checkpoint, the extractor must read text too. Use siglip2, xclip or clip.")
            with torch.no_grad():
                return ZeroShot(embed_texts)
        checkpoint = checkpoints.load(weights)
        stored = record.read(checkpoint, weights)
        if cfg:
            adopt(cfg, stored["model"])
        config = record.model_config(cfg) if cfg else record.stored_config(stored, weights)
        model = record.build(config, stored)
        record.verify(config, model, checkpoint, weights)
        model.load_state_dict(checkpoint["state_dict"])
        return model.to(device).eval()

    def _init_pipeline(self, cfg: Any) -> None:
        """The model's time axis is the pipeline."""

    def _init_visualizer(self, cfg: Any) -> None:
        """`visualize` draws its own figure."""

    @functools.cached_property
    def extractor(self) -> Extractor:
        if self.weights is None:
            return build_extractor(
                {**recipe_of("siglip2"), **self._chosen} if "type" not in self._chosen else self._chosen, self.device
            )
        spec = self.model.data_preprocessor
        if "type" in self._chosen:
            recipe = {"seconds": spec.row_seconds, **self._chosen} if not spec.extractor else self._chosen
        elif spec.extractor:
            recipe = {**spec.extractor, **self._chosen}
            if "config" not in self._chosen and not recipe.get("config", SHIPPED_PREFIX).startswith(SHIPPED_PREFIX):
                raise InputError(  # a config is a program, so a checkpoint may not choose one to run
                    f"{self.weights}: its features came from {recipe['config']}. Name it with --extractor-config."
                )
        else:
            raise InputError(
                f"{self.weights}: does not record what made its features. Give a feature file in place of the video, "
                "or name the extractor with --extractor."
            )
        extractor = build_extractor(recipe, self.device)
        if not checks.same_recipe(extractor.recipe, spec.extractor):
            raise InputError(
                f"{self.weights}: trained on features from {checks.describe(spec.extractor)}, "
                f"not {checks.describe(extractor.recipe)}. Leave out --extractor."
            )
        return extractor

    def recipe(self) -> dict:
        """The extractor's config, without loading its weights if that can be helped."""
        stored = self.weights and not self._chosen and self.model.data_preprocessor.extractor
        return dict(stored or self.extractor.recipe)

    def _extracted(self, path: Path) -> Rows:
        videos.Video(path)  # a wrong path should not wait for a model to load
        cached = cache_path("features", os.path.realpath(path), sorted(self.recipe().items())).with_suffix(".npz")
        if not is_current(cached, path):
            (result,) = extract_to(self.extractor, {path: cached}, self.device, self.show_progress)
            if isinstance(result, pipeline.Failed):
                raise result.error
        rows = open_features(cached)
        rows.place = f"The features of {path}"
        return rows

    def _rows(self, video: Any) -> tuple[Rows, Path | None]:
        """The features, and the video file if there is one."""
        if not isinstance(video, str | os.PathLike):
            array = video.detach().float().cpu().numpy() if isinstance(video, torch.Tensor) else np.asarray(video)
            return Rows("The array", array.shape, array.__getitem__), None
        path = Path(video)
        return (
            (open_features(path), None) if path.suffix.lower() in features.SUFFIXES else (self._extracted(path), path)
        )

    @torch.no_grad()
    def preprocess(self, video: Any, duration: float | None = None) -> EncodedVideo:
        """Get a video ready. Its tiles are encoded as they are scored, and so can be scored once."""
        if isinstance(video, EncodedVideo):
            if video.owner is not self:
                raise InputError("This video was encoded by another inferencer. Encode it with this one.")
            return video
        rows, file = self._rows(video)
        if self.weights is None:
            width, row_seconds, recipe = self.model.anything.shape[1], self.extractor.seconds, self.extractor.recipe
            row_seconds = rows.info.row_seconds if rows.info else row_seconds
            recipe = {**recipe, "seconds": row_seconds}
        else:
            spec = self.model.data_preprocessor
            width, row_seconds, recipe = spec.width, spec.row_seconds, spec.extractor
        if duration is None:
            duration = rows.info.duration if rows.info else row_seconds and len(rows) * row_seconds
        if not duration or not 0 < duration < float("inf"):
            raise InputError(f"{rows.place}: the video's length is unknown. Give its seconds with --duration.")
        if problem := checks.mismatch(rows, width, row_seconds, recipe, duration):
            raise InputError(problem[1])
        sample = Sample(Path(video).stem if isinstance(video, str | os.PathLike) else "video", duration)
        if self.weights is None:
            sample = dataclasses.replace(sample, clips=len(rows), clip_seconds=row_seconds)
            return EncodedVideo(sample, torch.from_numpy(rows[:]), file, self)
        placed, samples = self.model.place([rows], [sample])
        return EncodedVideo(samples[0], tiling.encode(self.model, placed, samples), file, self)

    def _precision(self) -> torch.autocast:
        return torch.autocast(torch.device(self.device).type, torch.bfloat16, self.amp and self.weights is not None)

    @torch.no_grad()
    def encode(self, video: Any, duration: float | None = None) -> EncodedVideo:
        """Do a video's work once, for any number of later calls. See `__call__` for the arguments."""
        encoded = self.preprocess(video, duration)
        if self.weights is not None:
            with self._precision():
                encoded.state = list(encoded.state)
        return encoded

    @torch.no_grad()
    def forward(self, video: EncodedVideo, texts: Sequence[str]) -> Iterable[VideoScores]:
        """Score the queries, a group at a time."""
        video = self.encode(video) if len(texts) > _QUERIES_AT_ONCE else video
        queries = [Query(f"{video.sample.vid}-{i}", video.sample.vid, text) for i, text in enumerate(texts)]
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            sample = dataclasses.replace(video.sample, queries=tuple(queries[first : first + _QUERIES_AT_ONCE]))
            with self._precision():
                scores = (
                    tiling.score(self.model, video.state, [sample])[0]
                    if self.weights
                    else self.model(video.state, sample)
                )
            yield scores

    def postprocess(self, scores: VideoScores, top: int | None = None, min_score: float = 0.0) -> list[Prediction]:
        predictions = self.model.decoder(scores, top)
        for prediction in predictions:
            prediction["pred_relevant_windows"] = [w for w in prediction["pred_relevant_windows"] if w[2] >= min_score]
        return predictions

    def visualize(self, file: Path | None, scores: VideoScores, index: int, prediction: Prediction) -> np.ndarray:
        """A picture of query `index`: frames if there is a video file, timeline, maps and phrases."""
        from ..visualization import figure

        frames = videos.thumbnails(file, figure.frame_times(scores, prediction)) if file else []
        return figure.to_image(figure.draw(scores, index, prediction, frames))

    def __call__(
        self,
        video: Any,
        queries: str | Sequence[str],
        top: int | None = None,
        min_score: float = 0.0,
        duration: float | None = None,
        return_vis: bool = False,
    ) -> dict[str, list]:
        """Find moments.

        Args:
            video: A video file, a feature file, an array (rows, width), or what `encode` returned.
            top: The most moments for each query; 10 by default.
            min_score: Leave out moments that score less, which can be all of them.
            duration: The video's seconds, for features that do not record it.
            return_vis: Draw a picture of each query too.

        Returns:
            "predictions", a prediction line for each query, and "visualization", RGB arrays.
        """
        texts = checked_queries(queries)
        if top is not None and top < 1:
            raise InputError(f"top is {top}. Ask for at least one moment.")
        encoded = self.preprocess(video, duration)
        result: dict[str, list] = {"predictions": [], "visualization": []}
        for scores in self.forward(encoded, texts):
            predictions = self.postprocess(scores, top, min_score)
            result["predictions"] += predictions
            if return_vis:
                result["visualization"] += [
                    self.visualize(encoded.file, scores, i, p) for i, p in enumerate(predictions)
                ]
        return result
