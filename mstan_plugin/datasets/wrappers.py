"""Datasets and their configs, inside MMEngine's wrappers."""

from collections.abc import Iterator
from typing import Any


def leaf_datasets(dataset: Any) -> Iterator[Any]:
    """The datasets inside any wrappers, in order. Built ones and their configs name their parts alike."""
    fields = dataset if isinstance(dataset, dict) else vars(dataset)
    if "datasets" in fields:
        for inner in fields["datasets"]:
            yield from leaf_datasets(inner)
    elif "dataset" in fields:
        yield from leaf_datasets(fields["dataset"])
    else:
        yield dataset


def as_config(dataset: Any) -> dict:
    """A config that builds this very dataset. Given the dataset itself, a Runner would copy it."""
    return {"type": lambda: dataset}


def dataset_configs(cfg: Any, *parts: str) -> Iterator[dict]:
    """The configs of the datasets of a config's "train", "val" or "test" loaders."""
    for part in parts:
        if loader := cfg.get(f"{part}_dataloader"):
            yield from leaf_datasets(loader["dataset"])


def annotation_splits(ann_file: str | dict[str, str] | None) -> dict[str, str]:
    """A dataset's annotation files by the names of their splits. A single one has no name."""
    return {"": ann_file} if isinstance(ann_file, str) else dict(ann_file or {})
