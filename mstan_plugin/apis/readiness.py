"""Whether a config can run: every file that it lacks, and then whether its data is in order."""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from mmengine.config import Config

from ..config import load_config
from ..datasets import papers
from ..datasets.readers.durations import duration_files
from ..datasets.wrappers import annotation_splits, dataset_configs
from ..errors import InputError
from ..features.streams import listed
from ..files import PathLike
from ..models.backbones import glove
from . import configs
from .data import Data
from .data_check import CheckResult, check

_OWN_FILE = "Correct the path"


@dataclasses.dataclass
class Readiness:
    """What `check_config` found.

    Attributes:
        missing: The files that are not there, each with how to get it.
        downloads: Those that a run fetches by itself, each with where from.
        checks: Once none is missing, what `check` says of each annotation file.
    """

    missing: dict[str, str]
    downloads: dict[str, str]
    checks: list[CheckResult]

    def to_dict(self) -> dict[str, Any]:
        checks = {result.annotations.path: result.to_dict() for result in self.checks}
        return {"missing": self.missing, "downloads": self.downloads, "annotations": checks}


def _missing(dataset: dict) -> Iterator[str]:
    files = annotation_splits(dataset["ann_file"]).values()
    places = listed(dataset.get("features") or dataset["videos"])
    for path in filter(None, [*files, *places, dataset.get("durations")]):
        if not os.path.exists(os.path.expanduser(papers.resolve_path(path))):
            yield path
    for file in files:
        if table := papers.DURATIONS.get(file):
            beside = duration_files(papers.resolve_path(file), dataset.get("durations"))
            if not dataset.get("durations") and os.path.basename(table) not in [path.name for path in beside]:
                yield table


def _check_options(cfg: Config, dataset: dict) -> dict[str, Any]:
    """The keywords of `check` that hold a dataset to what a run would."""
    shared = "feature_pattern", "feature_key", "durations", "label_fps", "encoding"
    options = {key: dataset.get(key) for key in shared}
    if not dataset.get("features"):
        return options | {"videos": dataset["videos"]}
    spec, features = cfg.data_preprocessor, [papers.resolve_path(path) for path in listed(dataset["features"])]
    width = None if cfg.get("fit_features") else (spec.get("streams") or [spec])[0].get("width")
    spanning = spec.get("rows_span_video") or (spec.get("width") and not spec.get("clip_seconds"))
    if spanning or not dataset.get("check_lengths", True):
        options["rows_span_video"] = True
    elif spec.get("clip_seconds"):
        options["clip_seconds"] = spec.clip_seconds / spec.get("clip_pool", 1)
    return options | {"features": features, "width": width}


def check_config(config: PathLike, **data: Any) -> Readiness:
    """List all the files that a config lacks or, if it has them, check its annotations against their features.

    Args:
        data: The fields of `Data`, as `train` would be given them.
    """
    cfg = load_config(config)
    configs.set_data(cfg, Data(**data))
    datasets = [
        dataset
        for dataset in dataset_configs(cfg, "train", "val", "test")
        if dataset.get("ann_file") and (dataset.get("features") or dataset.get("videos"))
    ]
    if not datasets:
        raise InputError(f"{config}: names no annotations with their features. Give your annotations in its place.")
    missing = {path: papers.how_to_get(path) or _OWN_FILE for dataset in datasets for path in _missing(dataset)}
    downloads, text = {}, cfg.get("model", {}).get("text_backbone", {})
    if text.get("type") == "GloveLSTM" and not os.path.isfile(
        os.path.expanduser(file := text.get("vectors", glove.FILE))
    ):
        if glove.is_on_hub(file):
            downloads[file] = glove.HUB_NAME
        else:
            missing[file] = _OWN_FILE
    files = {file: dataset for dataset in datasets for file in annotation_splits(dataset["ann_file"]).values()}
    checks = [check(papers.resolve_path(file), **_check_options(cfg, files[file])) for file in files if not missing]
    return Readiness(missing, downloads, checks)
