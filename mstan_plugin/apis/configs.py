"""Writing a call's arguments into a config. What follows from the data is left to `engine.fitting`."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..config import nested_values
from ..datasets import papers
from ..datasets.readers.durations import duration_files
from ..datasets.wrappers import annotation_splits, dataset_configs
from ..engine.checkpoint import ModelCheckpoint
from ..engine.hooks.visualization import picture_files
from ..engine.work_folder import config_files
from ..errors import InputError
from ..extraction.presets import choose_recipe, choose_recipes
from ..features import rows
from ..features.recipe import Recipe
from ..features.streams import listed
from ..files import PathLike, check_output, walk
from ..video import formats
from .data import Data

_VALIDATION_SHARE = 0.1
_PARTS = ("train", "val", "test")


def set_annotations(cfg: Config, part: str, files: PathLike | Sequence[PathLike]) -> None:
    """Use these files for the "train", "val" or "test" loader. Several become named splits."""
    paths = [os.path.abspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    names = [Path(path).stem for path in paths]
    if len(set(names)) < len(names):
        raise InputError(f"{', '.join(paths)}: splits are named after their files. Give each file its own name.")
    if (dataset := next(dataset_configs(cfg, part), None)) is None:
        raise InputError(f"{cfg.filename}: has no {part}_dataloader. Start from a shipped config.")
    dataset.pop("holdout", None)
    dataset["ann_file"] = paths[0] if len(paths) == 1 else dict(zip(names, paths, strict=True))
    cfg[f"{part}_dataloader"]["dataset"] = dataset


def hold_out_validation(cfg: Config) -> None:
    train = next(dataset_configs(cfg, "train"))
    train["holdout"] = _VALIDATION_SHARE
    for dataset in dataset_configs(cfg, "val"):
        dataset.update(ann_file=train["ann_file"], holdout=_VALIDATION_SHARE)


def _one_or_list(values: list) -> Any:
    return values if len(values) > 1 else values[0]


def _recipes_for_videos(cfg: Config, data: Data, checkpoint: ModelCheckpoint | None) -> list[Recipe]:
    """The extractors that the user names, or else the config's or the checkpoint's."""
    dataset, spec = next(dataset_configs(cfg, *_PARTS)), cfg.data_preprocessor
    if not data.extractor and dataset.get("extractor") and not checkpoint:
        return choose_recipes(dataset["extractor"])
    if checkpoint and spec.get("width") is None:
        spec = checkpoint.config["data_preprocessor"]
    stored = [stream.get("extractor") for stream in [spec, *(spec.get("streams") or [])[1:]]]
    if checkpoint is None:
        return choose_recipes(data.extractor, [Recipe.from_dict(keys) for keys in stored] if all(stored) else [])
    if not data.extractor and all(stored) and listed(dataset.get("extractor")) == stored:
        # The user's own config already names them as the ones to run.
        return checkpoint.recipes_for([{"config": keys.get("config")} for keys in stored])
    return checkpoint.recipes_for(data.extractor)


def set_data(cfg: Config, data: Data, checkpoint: ModelCheckpoint | None = None, options: dict | None = None) -> None:
    """Point all of a config's datasets at these videos or features, to which the Runner then fits it.

    Args:
        options: The overrides that the config was loaded with.
    """
    if "data_preprocessor" not in cfg or not any(dataset_configs(cfg, *_PARTS)):
        raise InputError(f"{cfg.filename}: names no dataset. Start from a shipped config.")
    given = {key: _one_or_list(listed(getattr(data, key) or None)) for key in ("feature_pattern", "feature_key")}
    given["durations"] = os.path.abspath(data.durations) if data.durations else None
    given |= {"label_fps": data.label_fps, "encoding": data.encoding}
    changes = {key: value for key, value in given.items() if value}
    if data.features:
        changes |= {"features": _one_or_list([os.path.abspath(path) for path in listed(data.features)]), "videos": None}
    if data.videos:
        changes |= {"features": None, "videos": os.path.abspath(data.videos)}
    if data.videos or data.extractor:
        changes["extractor"] = _one_or_list([recipe.to_dict() for recipe in _recipes_for_videos(cfg, data, checkpoint)])
    for dataset in dataset_configs(cfg, *_PARTS):
        dataset.update(changes)
        if data.extractor and dataset.get("features"):
            raise InputError(f"{cfg.filename}: reads ready features, so an `extractor` has no use. Give `videos` too.")
    if data.clip_seconds is not None:
        cfg.data_preprocessor.clip_seconds = data.clip_seconds
        # A config's pool is for its own features. The Runner pools those that record their rate anew.
        as_trained = checkpoint and math.isclose(checkpoint.spec.clip_seconds or 0, data.clip_seconds, rel_tol=0.005)
        if "data_preprocessor.clip_pool" not in (options or {}):
            cfg.data_preprocessor.clip_pool = checkpoint.spec.clip_pool if checkpoint and as_trained else 1
    if data.rows_span_video:
        cfg.data_preprocessor.update(rows_span_video=True, clip_seconds=None, clip_pool=1)
    if data.features or data.videos or data.extractor or data.clip_seconds:
        cfg.fit_features = True


def set_text_model(cfg: Config, name: str) -> None:
    """Tell the similarity branch which image-text model made the features."""
    text_model = choose_recipe(name).text_model
    if text_model is None:
        raise InputError(f"{name}: it reads no text. Name an image-text model, or leave out `text_model`.")
    if not cfg.model.get("similarity"):
        raise InputError(f"{cfg.filename}: has no model.similarity to use a `text_model`. Try mstrm-small_custom.")
    cfg.model.similarity.text_model = text_model


def set_show_dir(cfg: Config, folder: PathLike, checkpoint: ModelCheckpoint | None) -> None:
    """Have a test draw its worst and its best queries."""
    for file in (*picture_files(folder, "worst"), *picture_files(folder, "best")):
        check_output(file, input_files(cfg, checkpoint))
    cfg.custom_hooks = [*(cfg.get("custom_hooks") or []), {"type": "ExtremesHook", "folder": os.fspath(folder)}]


def _named_files(config: Any) -> Iterator[PathLike]:
    """The files that the values of a config name, and those in the folders that they name."""
    for name in (value for value in nested_values(config) if isinstance(value, str)):
        if os.path.isfile(path := os.path.expanduser(papers.resolve_path(name))):
            yield path
        elif os.path.isfile(os.path.join(path, "config.json")):  # a pretrained model
            yield from walk(path)


def input_files(cfg: Config, checkpoint: ModelCheckpoint | None = None) -> Iterator[PathLike]:
    """Every file that a run of this config could read."""
    yield from config_files(cfg)
    if checkpoint:
        yield from _named_files(checkpoint.config)
    yield from _named_files([cfg[key] for key in cfg if not key.endswith("_evaluator")])
    for dataset in dataset_configs(cfg, *_PARTS):
        for file in annotation_splits(dataset.get("ann_file")).values():
            yield from duration_files(papers.resolve_path(file), dataset.get("durations"))
        for key, endings in (("features", rows.SUFFIXES), ("videos", formats.SUFFIXES)):
            for folder in listed(dataset.get(key) or []):
                paths = walk(os.path.expanduser(papers.resolve_path(folder)))
                yield from (path for path in paths if path.suffix.lower() in endings)
