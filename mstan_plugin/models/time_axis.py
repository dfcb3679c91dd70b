"""From feature rows to clips on a time axis: the same steps in training, testing and inference."""

import dataclasses
import math
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from ..errors import InputError, suggest
from ..features.checks import Expected
from ..features.recipe import Recipe
from ..features.streams import Stream
from ..ops.devices import send
from ..registry import MODELS
from ..structures.sample import Sample

_NUMBERS_AT_ONCE = 1 << 20  # that are summed in double precision
_LEAST_SPREAD = 0.01  # of unit rows; a still video's noise is not blown up past this


@MODELS.register_module()
class FeatureSpec(BaseDataPreprocessor):
    """What a dataset's features are. The Runner hands it to the model as `data_preprocessor`.

    Args:
        width: The numbers in a feature row.
        clip_seconds: The length of a clip; None if rows are spread evenly over each video.
        clip_pool: The feature rows in a clip.
        extractor: The recipe that made the features, where they record it.
        rows_span_video: The rows cover each video evenly, whatever their number or recorded rate.
        streams: Where rows are joined from several streams, each one's `width`, and its `extractor` and `name`
            if they are known. The rate and the `extractor` above are then the first one's.

    Attributes:
        widths, recipes: Of each stream, in the order of their columns.
    """

    def __init__(
        self,
        width: int,
        clip_seconds: float | None = None,
        clip_pool: int = 1,
        extractor: dict | None = None,
        rows_span_video: bool = False,
        streams: list[dict] | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(width, int) or min(width, clip_pool) < 1:
            raise InputError("config: data_preprocessor needs a width and a clip_pool of 1 or more.")
        if clip_seconds is not None and not 0 < clip_seconds < math.inf:
            raise InputError(f"config: clip_seconds is {clip_seconds}. Give a positive number of seconds.")
        if rows_span_video and clip_seconds:
            raise InputError(
                "config: this model's rows span their video, so they have no `clip_seconds`. Leave it out."
            )
        self.rows_span_video = rows_span_video
        self.width, self.clip_seconds, self.clip_pool = width, clip_seconds, clip_pool
        self.recipe = Recipe.from_dict(extractor) if extractor else None
        self.row_seconds = None if clip_seconds is None else clip_seconds / clip_pool
        first, *others = [Stream.from_dict(keys) for keys in streams or [{"width": width}]]
        self.streams = (first._replace(recipe=self.recipe), *others)
        self.widths = tuple(stream.width for stream in self.streams)
        self.recipes = tuple(stream.recipe for stream in self.streams)
        if sum(self.widths) != width:
            raise InputError(f"config: the streams are {self.widths} wide, but the width is {width}. Give their sum.")

    @property
    def expected(self) -> Expected:
        return Expected(self.width, self.row_seconds, self.recipe, self.rows_span_video, self.streams)

    def forward(self, data: dict, training: bool = False) -> dict:
        for rows in data["inputs"]:
            if isinstance(rows, InputError):  # from a loader's worker
                raise rows
        return data  # rows may still be on disk; the time axis reads those it needs


def _read(rows: Any, device: torch.device) -> Tensor:
    return F.normalize(send(rows, device, torch.float32), dim=1)


def centred(features: Tensor, size: int) -> Tensor:
    """Take from each row the mean of the `size` rows around it, and scale it by their spread.

    What is left is what changes in a video, not its room or its people. A video of up to `size`
    rows has one mean, and a longer one looks everywhere as a training window does.
    """
    size = min(size, len(features))
    first = (torch.arange(len(features), device=features.device) - size // 2).clamp(0, len(features) - size)

    def local_mean(values: Tensor) -> Tensor:
        sums = F.pad(values.cumsum(0, dtype=torch.float64), (0, 0, 1, 0))
        return ((sums[size:] - sums[:-size]) / size).float()[first]

    columns = features.split(max(1, _NUMBERS_AT_ONCE // len(features)), 1)
    features = torch.cat([part - local_mean(part) for part in columns], 1)
    spread = local_mean(features.square().sum(1, keepdim=True)).clamp(min=_LEAST_SPREAD**2).sqrt()
    return features.mul_(features.shape[1] ** 0.5 / spread)


@MODELS.register_module()
class Window:
    """Clips of a fixed length. Training takes `clips` of them at random, inference all.

    Args:
        centre: Centre and rescale the rows within each stretch of `clips`.
    """

    def __init__(self, spec: FeatureSpec, clips: int, centre: bool = False) -> None:
        self.spec, self.clips, self.clip_pool, self.centre = spec, clips, spec.clip_pool, centre

    def __call__(self, rows: Any, sample: Sample, training: bool) -> tuple[Tensor, Sample]:
        """Unit-length rows (clips * clip_pool, width), and the sample with its timing."""
        pool = self.clip_pool
        row_seconds = self.spec.row_seconds or sample.duration / len(rows)
        clips, start = max(1, len(rows) // pool), 0
        if training and clips > self.clips:
            clips, start = self.clips, int(torch.randint(len(rows) - self.clips * pool + 1, ()))
        features = _read(rows[start : start + clips * pool], self.spec.device)
        if len(features) < pool:  # a video shorter than a clip is one clip
            features = features[torch.arange(pool, device=features.device) * len(features) // pool]
        timing: dict[str, Any] = {"clips": clips, "clip_seconds": row_seconds * pool, "offset": start * row_seconds}
        return features, dataclasses.replace(sample, **timing)


@MODELS.register_module()
class EveryRow:
    """Each row is a clip, at whatever rate its features record: for a model that has learnt no rate."""

    clips = clip_pool = 1

    def __init__(self, spec: FeatureSpec) -> None:
        self.spec = spec

    def __call__(self, rows: Any, sample: Sample, training: bool) -> tuple[Tensor, Sample]:
        seconds = rows.info.row_seconds if getattr(rows, "info", None) else sample.duration / len(rows)
        return _read(rows[:], self.spec.device), dataclasses.replace(sample, clips=len(rows), clip_seconds=seconds)


@MODELS.register_module()
class Resample:
    """Every video is `clips` clips of `clip_pool` rows.

    Args:
        reduce: "mean" averages the rows of a bin; "middle" takes the one in its middle.
        centre: Centre and rescale the rows within each video.
    """

    def __init__(
        self, spec: FeatureSpec, clips: int, clip_pool: int = 1, reduce: str = "mean", centre: bool = False
    ) -> None:
        if reduce not in ("mean", "middle"):
            raise InputError(f"config: Resample cannot reduce by {reduce!r}. {suggest(reduce, ['mean', 'middle'])}")
        self.spec, self.clips, self.clip_pool, self.reduce, self.centre = spec, clips, clip_pool, reduce, centre

    def __call__(self, rows: Any, sample: Sample, training: bool) -> tuple[Tensor, Sample]:
        features = _read(rows[:], self.spec.device)
        bins = self.clips * self.clip_pool
        edges = (torch.arange(bins + 1).double() * len(rows) / bins).round().long().clamp(max=len(rows) - 1)
        last, edges = int(edges[-1]), send(edges, features.device)
        if self.reduce == "middle":
            features = features[(edges[:-1] + edges[1:]) // 2]
        else:
            index = torch.arange(last, device=features.device)
            means = F.embedding_bag(index, features, edges[:-1], mode="mean")
            features = torch.where((edges[1:] > edges[:-1])[:, None], means, features[edges[:-1]])
        return features, dataclasses.replace(sample, clips=self.clips, clip_seconds=sample.duration / self.clips)
