"""The dataset: videos with their queries."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence
from typing import Any

from mmengine.dataset import BaseDataset, Compose
from mmengine.logging import print_log
from torch.utils.data import get_worker_info

from ..errors import InputError
from ..registry import DATASETS
from ..structures.query import Query
from ..structures.sample import Sample
from . import checks
from .annotations import read_annotations
from .features import FeatureStore


@DATASETS.register_module()
class GroundingDataset(BaseDataset):
    """A sample is a video with up to `max_queries` of its queries.

    Args:
        ann_file: Annotations in any supported format, or a dict of named splits.
        features, feature_pattern, feature_key: See `FeatureStore`.
        durations: A CSV file, for annotations without durations.
        clip: Clip the annotated moments to their video.
        holdout: The share of the file's videos that serve as a validation set. They are the
            dataset in `test_mode`, and are left out otherwise.
        check_lengths: Refuse features whose length contradicts their video's duration.
        pipeline: Transforms of `{"inputs": rows, "data_samples": Sample}`.
        indices: Keep only this many samples, or these.
    """

    def __init__(
        self,
        ann_file: str | dict[str, str],
        features: str,
        feature_pattern: str | None = None,
        feature_key: str | None = None,
        durations: str | None = None,
        clip: bool = True,
        holdout: float = 0.0,
        max_queries: int = 64,
        check_lengths: bool = True,
        pipeline: Sequence[dict] = (),
        indices: int | Sequence[int] | None = None,
        test_mode: bool = False,
    ) -> None:
        if not ann_file or not features:
            flag = "--features" if ann_file else "--ann" if test_mode else "--train-ann"
            raise InputError(
                f"This config names no {'features' if ann_file else 'annotations'}. Give them with {flag}."
            )
        self.splits = {"": ann_file} if isinstance(ann_file, str) else dict(ann_file)
        self.durations, self.clip, self.holdout = durations, clip, holdout
        self.max_queries, self.check_lengths = max_queries, check_lengths
        self.store = FeatureStore(features, feature_pattern, feature_key)
        metainfo = {"clipped": clip}
        super().__init__(None, metainfo, None, {}, indices=indices, serialize_data=False, test_mode=test_mode)
        self.pipeline = Compose(list(pipeline))

    def _read(self, split: str, path: str) -> list[Query]:
        annotations = read_annotations(path, self.durations, self.clip)
        print_log(annotations.summary(), "current")
        queries = annotations.queries
        if not self.test_mode:
            annotations.require_moments()
        if self.holdout:
            vids = sorted({query.vid for query in queries}, key=lambda vid: hashlib.sha256(vid.encode()).digest())
            if (count := math.ceil(self.holdout * len(vids))) >= len(vids):
                raise InputError(f"{path}: too few videos to hold some out for validation. Give --val-ann.")
            held = set(vids[:count])
            queries = [query for query in queries if (query.vid in held) == self.test_mode]
        return [dataclasses.replace(query, split=split) for query in queries] if split else queries

    def load_data_list(self) -> list[dict]:
        videos: dict[tuple[str, float], list[Query]] = {}
        for split, path in self.splits.items():
            for query in self._read(split, path):
                if query.duration is None:
                    raise InputError(f"{path}: video {query.vid} has no duration. Add 'duration'.")
                videos.setdefault((query.vid, query.duration), []).append(query)
        # Videos of like length share a test batch, which then needs little padding.
        order = sorted(videos, key=lambda video: video[1]) if self.test_mode else videos
        return [
            {"sample": Sample(*video, tuple(videos[video][i : i + self.max_queries]))}
            for video in order
            for i in range(0, len(videos[video]), self.max_queries)
        ]

    def get_data_info(self, index: int) -> dict:
        return self.data_list[index]  # samples are immutable, so MMEngine's deep copy is not needed

    @property
    def queries(self) -> list[Query]:
        return [query for item in self.data_list for query in item["sample"].queries]

    def check(self, width: int, row_seconds: float | None, extractor: dict | None) -> None:
        """Make the cheap checks of the features, and raise on the first problem."""
        problems = checks.find_problems(self.store, self.queries, width, row_seconds, extractor, self.check_lengths)
        checks.raise_first(problems)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self.data_list[index]["sample"]
        # In the main process the time axis reads only the rows it needs; a worker must send them all.
        rows = self.store[sample.vid][:] if get_worker_info() else self.store.load(sample.vid)
        return self.pipeline({"inputs": rows, "data_samples": sample})
