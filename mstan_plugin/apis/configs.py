"""Loading configs, and fitting them to a user's own data."""

import difflib
import inspect
import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from ..datasets.annotations import read_annotations
from ..datasets.features import FeatureStore
from ..errors import InputError, suggest
from ..extraction.extractors import recipe_of
from ..files import PathLike
from ..models.time_axis import FeatureSpec
from ..structures.query import Query

SHIPPED = (Path(__file__).parents[1] / ".mim" / "configs").resolve()
_TOP_KEYS = {*inspect.signature(Runner.__init__).parameters} - {"self", "cfg"} | {
    "activation_checkpointing", "compile", "custom_imports", "efficient_conv_bn_eval", "find_unused_parameters",
    "fit_scales", "model_wrapper_cfg", "runner_type", "sync_bn",
}  # fmt: skip
_VALIDATION_SHARE = 0.1


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("[!_]*/*.py"))}


def load_config(config: PathLike, options: dict[str, Any] | None = None) -> Config:
    """Read a config from its file or by a shipped one's name, with `--cfg-options` applied."""
    path = Path(config)
    if not path.is_file():
        shipped = shipped_configs()
        if path.stem not in shipped or path.parent.name not in ("", shipped[path.stem].parent.name):
            close = difflib.get_close_matches(path.stem, shipped, 1, 0)
            raise InputError(f"{config}: no such config file or shipped config. Did you mean {close[0]!r}?")
        path = shipped[path.stem]
    # `custom_imports` finds modules beside the config, as a script does.
    if not path.resolve().is_relative_to(SHIPPED) and (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        cfg = Config.fromfile(path)
        cfg.merge_from_dict(options or {})
    except Exception as error:  # a config is a program, and can raise anything
        raise InputError(f"{path}: cannot load this config ({type(error).__name__}: {error}). Correct it.") from None
    # A config may have variables of its own, so only a near miss counts as a typing error there.
    overridden = {key.partition(".")[0] for key in options or {}}
    for key in set(cfg) - _TOP_KEYS:
        if key in overridden or difflib.get_close_matches(key, _TOP_KEYS, 1, 0.88):
            raise InputError(f"{path}: nothing reads the config key {key!r}. {suggest(key, _TOP_KEYS)}")
    return cfg


def datasets_of(cfg: Config, *parts: str) -> Iterator[dict]:
    """The configs of the datasets of the "train", "val" or "test" loaders, inside any wrappers."""
    stack = [cfg[f"{part}_dataloader"]["dataset"] for part in reversed(parts) if cfg.get(f"{part}_dataloader")]
    while stack:
        dataset = stack.pop()
        inner = dataset.get("datasets") or ([dataset["dataset"]] if "dataset" in dataset else [])
        stack += reversed(inner)
        if not inner:
            yield dataset


def set_annotations(cfg: Config, part: str, files: Sequence[str]) -> None:
    """Use these files for the "train", "val" or "test" loader. Several become named splits."""
    names = [Path(file).stem for file in files]
    if len(set(names)) < len(names):
        raise InputError(f"{', '.join(files)}: splits are named after their files. Give each file its own name.")
    if (dataset := next(datasets_of(cfg, part), None)) is None:
        raise InputError(f"{cfg.filename}: has no {part}_dataloader. Start from a shipped config.")
    paths = [os.path.abspath(file) for file in files]
    dataset.pop("holdout", None)
    dataset["ann_file"] = paths[0] if len(paths) == 1 else dict(zip(names, paths, strict=True))
    cfg[f"{part}_dataloader"]["dataset"] = dataset


def hold_out_validation(cfg: Config) -> None:
    """Validate on a share of the training videos."""
    train = next(datasets_of(cfg, "train"))
    train["holdout"] = _VALIDATION_SHARE
    for dataset in datasets_of(cfg, "val"):
        dataset.update(ann_file=train["ann_file"], holdout=_VALIDATION_SHARE)


def _queries(dataset: dict) -> list[Query]:
    files = dataset.get("ann_file") or {}
    paths = [files] if isinstance(files, str) else files.values()
    return [query for path in paths for query in read_annotations(path, dataset.get("durations")).queries]


def fit_features(cfg: Config, part: str, clip_seconds: float | None) -> None:
    """Take the width, and the rate and extractor where they are recorded, from the features."""
    dataset, spec = next(datasets_of(cfg, part)), cfg.data_preprocessor
    if clip_seconds is not None:
        spec.update(clip_seconds=clip_seconds)
    if not dataset.get("features") or not (queries := _queries(dataset)):
        return  # the dataset says what is missing
    store = FeatureStore(dataset["features"], dataset.get("feature_pattern"), dataset.get("feature_key"))
    first = next((query for query in queries if query.vid in store), queries[0])
    rows = store[first.vid]
    unset = spec.get("width") is None
    spec.update(width=rows.shape[1])
    if rows.info:
        spec.update(extractor=rows.info.extractor)
        if clip_seconds is not None:  # a longer clip pools rows
            spec.update(clip_pool=max(1, round(clip_seconds / rows.info.row_seconds)))
        elif unset:
            pool = max(1, round(1 / rows.info.row_seconds))
            spec.update(clip_seconds=rows.info.row_seconds * pool, clip_pool=pool)
    elif unset and spec.get("clip_seconds") is None:
        raise InputError(
            f"{store.path}: these features do not record their rate. Give the seconds a row with --clip-seconds "
            f"(video {first.vid} has about {(first.duration or 0) / len(rows):.2g})."
        )


def fit_text_model(cfg: Config, name: str | None) -> None:
    """Tell a similarity branch the features' image-text model: the one named, or the one that they record."""
    branch = cfg.model.get("similarity")
    recipe = recipe_of(name) if name else cfg.data_preprocessor.get("extractor") or {}
    reads_text = recipe.get("type") == "HuggingFace"
    if name and not reads_text:
        raise InputError(f"--text-model {name}: it reads no text. Name an image-text model, or leave the flag out.")
    if name and not branch:
        raise InputError(f"{cfg.filename}: has no model.similarity to use --text-model. Try mstrm-small_custom.")
    if branch and reads_text and (name or branch.get("text_model") is None):
        branch.text_model = recipe["name"]


def fit_scales(cfg: Config) -> None:
    """Add scales, and widen the window, until the longest training moment is within reach."""
    seconds, neck, axis = cfg.data_preprocessor.get("clip_seconds"), cfg.model.neck, cfg.model.time_axis
    lengths = [b - a for dataset in datasets_of(cfg, "train") for query in _queries(dataset) for a, b in query.windows]
    if cfg.get("fit_scales") and axis.type == "Window" and seconds and seconds > 0 and lengths:
        needed = 1 + math.ceil(math.log2(max(lengths) / seconds / neck.anchors))
        if needed > neck.scales:
            clips, loader = max(axis.clips, neck.anchors * 2**needed), cfg.train_dataloader
            # A batch keeps its clips, and so its memory.
            loader.batch_size = max(min(2, loader.batch_size), loader.batch_size * axis.clips // clips)
            neck.scales, axis.clips = needed, clips


def adopt(cfg: Config, stored: dict) -> None:
    """Take from a checkpoint's model its way to split words, and what a config for users' data leaves open.

    Values are taken by name and never as whole parts, since MMEngine would import and call a part's `type`.
    """
    if "tokenizer" in stored["text_backbone"] and "tokenizer" in cfg.get("model", {}).get("text_backbone", {}):
        cfg.model.text_backbone.tokenizer = stored["text_backbone"]["tokenizer"]
    if (branch := cfg.get("model", {}).get("similarity")) and not branch.get("text_model"):
        theirs = stored.get("similarity")
        cfg.model.similarity = {**branch, "text_model": theirs.get("text_model")} if theirs else None
    if "data_preprocessor" in cfg and cfg.data_preprocessor.get("width") is None:
        spec = stored["data_preprocessor"]
        cfg.data_preprocessor.update(
            {key: spec[key] for key in inspect.signature(FeatureSpec).parameters if key in spec}
        )
        if cfg.get("fit_scales"):
            cfg.model.neck.scales, cfg.model.time_axis.clips = stored["neck"]["scales"], stored["time_axis"]["clips"]
