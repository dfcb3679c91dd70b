import copy
import dataclasses
import hashlib
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset, Compose
from mmengine.logging import print_log
from torch.utils.data import get_worker_info

from ..errors import InputError
from ..extraction.presets import Choices
from ..extraction.source import video_features
from ..features import checks
from ..features.rows import Rows
from ..features.sets import FeatureSet
from ..features.streams import listed, open_streams
from ..registry import DATASETS
from ..structures.query import Query
from ..structures.sample import Sample
from ..video.decoding import Video
from ..video.discovery import VideoFolder
from . import papers
from .annotations import read_annotations
from .footage import Media
from .wrappers import annotation_splits, leaf_datasets

_CACHE_BYTES = 1 << 30
_SENT_BYTES = 1 << 20  # a video this small crosses a pipe as fast as it is read


def _shuffled(vid: str) -> bytes:
    return hashlib.sha256(vid.encode(errors="surrogatepass")).digest()  # a file's name need not be UTF-8


@DATASETS.register_module()
class GroundingDataset(BaseDataset):
    """A sample is a video with up to `max_queries` of its queries.

    Args:
        ann_file: Annotations in any supported format, or a dict of named splits.
        features, feature_pattern, feature_key: See `open_feature_set`. Lists give several streams.
        videos: A folder of videos, in place of `features`. Their features come from the store.
        extractor: What makes those: a name, or the keys of a recipe, or a list of them. SigLIP 2 by default.
        durations: A table, for annotations without durations. Without it, the videos or features tell them.
        row_seconds: The rate by which features that record nothing tell them. Our Runner fills it in.
        label_fps: The rate at which Label Studio counted frames.
        encoding: Of annotations that are not Unicode.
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
        features: str | list[str] | None = None,
        feature_pattern: str | list[str] | None = None,
        feature_key: str | list[str] | None = None,
        videos: str | None = None,
        extractor: Choices = None,
        durations: str | None = None,
        row_seconds: float | None = None,
        clip: bool = True,
        holdout: float = 0.0,
        max_queries: int = 64,
        check_lengths: bool = True,
        pipeline: Sequence[dict] = (),
        indices: int | Sequence[int] | None = None,
        test_mode: bool = False,
        label_fps: float | None = None,
        encoding: str | None = None,
    ) -> None:
        if not ann_file:
            raise InputError(f"This config names no annotations. Give them as `{'ann' if test_mode else 'train_ann'}`.")
        self.features: FeatureSet
        if features:
            self.features = open_streams(
                [papers.require_path(path) for path in listed(features)], feature_pattern, feature_key
            )
        elif videos:
            self.features = video_features(videos, extractor)
        else:
            raise InputError("This config names no features. Give `videos` or `features`.")
        self._media: Media = VideoFolder(videos) if videos and not features else self.features
        self.splits = {split: papers.require_path(path) for split, path in annotation_splits(ann_file).items()}
        self.durations, self.row_seconds = durations, row_seconds
        self.notes: list[str] = []  # what had to be corrected in the files
        self.clip, self.holdout, self.max_queries, self.check_lengths = clip, holdout, max_queries, check_lengths
        self.label_fps, self.encoding = label_fps, encoding
        self._cache: dict[str, np.ndarray] = {}
        self._cached_bytes = 0
        metainfo = {"clipped": clip, "counts": {}}
        super().__init__(
            None, metainfo, None, {}, indices=indices, serialize_data=False, test_mode=test_mode, lazy_init=True
        )
        self.pipeline = Compose(list(pipeline))
        super().full_init()  # the annotations alone

    def full_init(self) -> None:
        """Extract the features that the store lacks. A Runner calls this as it builds a loader."""
        self.features.prepare(self.video_durations)

    def _measure(self, labelled_until: Mapping[str, float]) -> dict[str, float]:
        if isinstance(self._media, VideoFolder):
            return {vid: Video(self._media[vid]).measure() for vid in labelled_until}
        return {vid: checks.measure(self.features[vid], self.row_seconds, end) for vid, end in labelled_until.items()}

    def _holdout_split(self, queries: list[Query], path: str) -> list[Query]:
        """The held-out videos' queries in `test_mode`, and otherwise the rest."""
        vids = sorted({query.vid for query in queries}, key=_shuffled)
        count = math.ceil(self.holdout * len(vids))
        if count >= len(vids):
            raise InputError(f"{path}: too few videos to hold some out for validation. Give `val_ann`.")
        held = set(vids[:count])
        return [query for query in queries if (query.vid in held) == self.test_mode]

    def _read(self, split: str, path: str) -> list[Query]:
        annotations = read_annotations(
            path, self.durations, self.clip, self._measure, self.label_fps, self.encoding, self._media
        )
        if not (self.holdout and self.test_mode):  # the training set has said it of the same file
            print_log(annotations.summary(), "current")
        if annotations.is_remarkable:
            self.notes.append(annotations.summary())
        if self.holdout:
            split = ""  # the videos held out of several files make one validation set
        counts = self._metainfo["counts"].setdefault(split, {})
        counts |= {name: counts.get(name, 0) + count for name, count in annotations.counts().items()}
        if not self.test_mode:
            annotations.require_moments()
        queries = self._holdout_split(annotations.queries, path) if self.holdout else annotations.queries
        return [dataclasses.replace(query, split=split) for query in queries] if split else queries

    def load_data_list(self) -> list[dict]:
        return self._samples(query for split, path in self.splits.items() for query in self._read(split, path))

    def _samples(self, queries: Iterable[Query]) -> list[dict]:
        videos: dict[tuple[str, float], list[Query]] = {}
        for query in queries:
            assert query.duration is not None
            videos.setdefault((query.vid, query.duration), []).append(query)
        # Videos of like length share a test batch, which then needs little padding.
        order = sorted(videos, key=lambda video: video[1]) if self.test_mode else videos
        return [
            {"sample": Sample(*video, tuple(videos[video][i : i + self.max_queries]))}
            for video in order
            for i in range(0, len(videos[video]), self.max_queries)
        ]

    def of_videos(self, vids: Container[str], like: "GroundingDataset") -> "GroundingDataset":
        """The labelled queries of these videos, grouped and transformed as in another dataset."""
        subset = copy.copy(self)
        subset.pipeline, subset.max_queries, subset.test_mode = like.pipeline, like.max_queries, like.test_mode
        subset.data_list = subset._samples(query for query in self.queries if query.windows and query.vid in vids)
        subset._cache = dict(self._cache)
        return subset

    def get_data_info(self, index: int) -> dict:
        return self.data_list[index]  # samples are immutable, so MMEngine's deep copy is not needed

    @property
    def queries(self) -> list[Query]:
        return [query for item in self.data_list for query in item["sample"].queries]

    @property
    def video_durations(self) -> dict[str, float]:
        return {item["sample"].vid: item["sample"].duration for item in self.data_list}

    def check(self, expected: checks.Expected) -> None:
        """Make the cheap checks of the features, and raise on the first problem."""
        durations = self.video_durations if self.check_lengths else dict.fromkeys(self.video_durations)
        checks.raise_first(checks.find_problems(self.features, durations, expected))

    def _rows(self, vid: str) -> Rows | np.ndarray:
        """From memory for as many videos as fit in a gigabyte. Of the others, the time axis reads what it needs."""
        rows = self.features[vid]
        if vid not in self._cache and self._cached_bytes + rows.nbytes <= _CACHE_BYTES:
            self._cache[vid] = rows[:]
            self._cached_bytes += rows.nbytes
        return self._cache.get(vid, rows)

    def _rows_to_send(self, vid: str) -> Rows | np.ndarray:
        """From a worker. Training may use only a window of a long video, and the model draws which.

        So such a video is sent unread, and a seed gives the same windows with any number of workers.
        """
        rows = self.features[vid]
        return rows[:] if self.test_mode or rows.nbytes <= _SENT_BYTES else rows

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self.data_list[index]["sample"]
        if get_worker_info() is None:
            return self.pipeline({"inputs": self._rows(sample.vid), "data_samples": sample})
        try:
            return self.pipeline({"inputs": self._rows_to_send(sample.vid), "data_samples": sample})
        except InputError as error:  # torch would bury it in a traceback, so the model's preprocessor raises it
            return {"inputs": error, "data_samples": sample}


def grounding_datasets(dataset: Any) -> list[GroundingDataset]:
    """Those inside any of MMEngine's wrappers."""
    return [leaf for leaf in leaf_datasets(dataset) if isinstance(leaf, GroundingDataset)]
