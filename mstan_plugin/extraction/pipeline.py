"""Running an extractor over videos, with decoding overlapped with the model."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets.features import FeatureInfo
from ..errors import InputError
from ..files import stamp
from .base import Extractor
from .video import Video

Progress = Callable[[Path, float, float], None]  # a video, the seconds done and its duration


class Extracted(NamedTuple):
    path: Path
    rows: np.ndarray
    info: FeatureInfo


class Failed(NamedTuple):
    path: Path
    error: InputError


class _Batch(NamedTuple):
    path: Path
    inputs: Tensor
    duration: float


def _decode(extractor: Extractor, paths: Sequence[Path], size: int) -> Iterator[_Batch | Failed | FeatureInfo]:
    """Each video's batches, and then its record or what went wrong."""
    for path in paths:
        try:
            video = Video(path)
            source = stamp(path)
            rows = map(extractor.preprocess, video.rows(extractor.seconds, extractor.frames))
            while batch := list(itertools.islice(rows, size)):
                yield _Batch(path, torch.stack(batch), video.duration)
            yield FeatureInfo(extractor.recipe, extractor.seconds, video.duration, source)
        except InputError as error:
            yield Failed(path, error)


def _ahead(items: Iterator, count: int) -> Generator:
    """Make the next few items in another thread while this one is used."""
    pool = ThreadPoolExecutor(1)
    try:
        pending = [pool.submit(next, items, None) for _ in range(count)]
        while (item := pending.pop(0).result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def extract(
    extractor: Extractor, paths: Sequence[Path], device: str, progress: Progress | None = None
) -> Iterator[Extracted | Failed]:
    """One result for each video, in order. A broken one does not stop the rest."""
    gpu = torch.device(device).type == "cuda"
    parts: list[np.ndarray] = []
    done = 0
    with contextlib.closing(_ahead(_decode(extractor, paths, extractor.rows_at_once * (8 if gpu else 1)), 3)) as items:
        for item in items:
            if isinstance(item, _Batch):
                with torch.no_grad(), torch.autocast("cuda", torch.float16) if gpu else contextlib.nullcontext():
                    parts.append(extractor(item.inputs.to(device)).float().cpu().numpy())
                path, done = item.path, done + len(item.inputs)
                if progress:
                    progress(path, done * extractor.seconds, item.duration)
            else:
                yield item if isinstance(item, Failed) else Extracted(path, np.concatenate(parts), item)
                parts, done = [], 0
