"""Filling in what a config leaves open, from its checkpoint and its data.

`GroundingRunner` applies these once, before it builds the model. Nothing edits the config after that.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence

from mmengine.config import Config

from ..compat.hub import split_revision
from ..datasets.grounding import GroundingDataset
from ..datasets.wrappers import dataset_configs
from ..errors import InputError
from ..features.checks import rows_per_clip
from ..features.recipe import Recipe
from ..features.rows import FeatureError, Rows
from ..features.streams import streams_of
from ..models import SimilarityBranch
from ..registry import MODELS

_CLIP_SECONDS = 1.0  # to pool faster rows into, unless the config says otherwise


def _same_model(one: object, other: object) -> bool:
    """Whether two text models differ at most in their commit on the hub."""
    return split_revision(str(one))[0] == split_revision(str(other))[0]


def fit_to_checkpoint(cfg: Config, stored: dict) -> None:
    """Take from a checkpoint's model config its tokenizer, its text model, and its features if none are stated.

    Values are taken singly and by name: a whole part could name code to run.
    """
    model = cfg.get("model", {})
    if "tokenizer" in stored["text_backbone"] and "tokenizer" in model.get("text_backbone", {}):
        model.text_backbone.tokenizer = stored["text_backbone"]["tokenizer"]

    # A shipped config has these, and its older checkpoints lack them.
    for key in ("untrained_weight", "tidy_queries"):
        if key in model and key not in stored:
            model[key] = None
    if model.get("span_embedding") and "placeless" not in (stored.get("span_embedding") or {}):
        model.span_embedding.pop("placeless", None)

    if (branch := model.get("similarity")) and not branch.get("text_model"):
        if not stored.get("similarity"):
            model.similarity = None
        elif "text_model" in stored["similarity"]:
            branch.text_model = stored["similarity"]["text_model"]
    elif branch and _same_model(branch.text_model, (stored.get("similarity") or {}).get("text_model")):
        branch.text_model = stored["similarity"]["text_model"]

    spec = cfg.get("data_preprocessor")
    if spec is not None and spec.get("width") is None:
        stated_rate = {key: spec[key] for key in ("clip_seconds", "rows_span_video") if spec.get(key)}
        spec.update(stored["data_preprocessor"] | stated_rate)
        if "rows_span_video" in stated_rate:
            spec.clip_seconds = stated_rate.get("clip_seconds")
        if cfg.get("fit_scales") and "scales" in model.neck and "scales" in stored["neck"]:
            model.neck.scales = stored["neck"]["scales"]
            model.time_axis.clips = stored["time_axis"]["clips"]


def fit_features(cfg: Config, rows: Rows, duration: float) -> None:
    """Take the width and the streams, and the rate and recipe where they are recorded, from one video's features."""
    spec = cfg.data_preprocessor
    stated, open_config = spec.get("clip_seconds"), spec.get("width") is None
    spec.width = rows.shape[1]
    spec.pop("streams", None)
    if len(rows.parts) > 1:
        spec.streams = [stream.to_dict() for stream in streams_of(rows)]
    if rows.info:
        spec.extractor = rows.info.recipe.to_dict()
    if spec.get("rows_span_video"):
        return
    if rows.info:
        if stated or open_config:
            spec.clip_pool = rows_per_clip(stated or _CLIP_SECONDS, rows.info.row_seconds)
            spec.clip_seconds = stated or spec.clip_pool * rows.info.row_seconds
    elif open_config and not stated:
        raise InputError(
            f"{rows.place}: these features do not record their rate. Give the seconds a row as `clip_seconds` "
            f"(this video has about {duration / len(rows):.2g}), or `rows_span_video` if every video has {len(rows)}."
        )


def _takes_text_model(branch: dict) -> bool:
    kind = MODELS.get(branch["type"]) if isinstance(branch.get("type"), str) else None
    return isinstance(kind, type) and issubclass(kind, SimilarityBranch)


def fit_text_model(cfg: Config) -> None:
    """Give a similarity branch the text model that made the features, at their commit, unless it names another."""
    branch, extractor = cfg.model.get("similarity"), cfg.data_preprocessor.get("extractor")
    if branch and extractor and (recipe := Recipe.from_dict(extractor)).text_model and _takes_text_model(branch):
        named = branch.get("text_model")
        if named is None or (recipe.revision and _same_model(named, recipe.name)):
            branch.text_model = recipe.text_model


def _spanning_lengths(dataset: GroundingDataset) -> Iterator[float]:
    """The moments' lengths in rows, where rows span their video."""
    for query in dataset.queries:
        assert query.duration
        with contextlib.suppress(FeatureError):  # the checks report it
            yield from (len(dataset.features[query.vid]) * (b - a) / query.duration for a, b in query.windows)


def missing_scales(cfg: Config, datasets: Sequence[GroundingDataset]) -> int:
    """How many scales `fit_scales` has to add to bring the longest moment within reach."""
    spec, neck = cfg.data_preprocessor, cfg.model.neck
    if not (cfg.get("fit_scales") and cfg.model.time_axis.type == "Window" and {"scales", "anchors"} <= neck.keys()):
        return 0
    if spec.get("rows_span_video"):
        if not all(dataset.get("features") for dataset in dataset_configs(cfg, "train")):
            raise InputError(
                "config: rows_span_video describes ready `features`, but `videos` are given. Give features."
            )
        rows = max((length for dataset in datasets for length in _spanning_lengths(dataset)), default=1)
        clips = rows / spec.get("clip_pool", 1)
    elif (spec.get("clip_seconds") or 0) > 0:
        windows = (window for dataset in datasets for query in dataset.queries for window in query.windows)
        clips = max(end - start for start, end in windows) / spec.clip_seconds
    else:
        return 0
    return max(0, 1 + math.ceil(math.log2(clips / neck.anchors)) - neck.scales)


def fit_scales(cfg: Config, datasets: Sequence[GroundingDataset]) -> None:
    """Add scales, and widen the window, until the longest training moment is within reach."""
    if missing := missing_scales(cfg, datasets):
        neck, axis, loader = cfg.model.neck, cfg.model.time_axis, cfg.train_dataloader
        neck.scales += missing
        clips = max(axis.clips, neck.anchors * 2**neck.scales)
        # A batch keeps its clips, and so its memory.
        loader.batch_size = max(min(2, loader.batch_size), loader.batch_size * axis.clips // clips)
        axis.clips = clips
