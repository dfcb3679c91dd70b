"""Running an extractor over videos: several are decoded at once, and a batch can hold rows of several."""

import contextlib
import dataclasses
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.utils import apply_to
from torch import Tensor
from torch.utils.data import default_collate

from ..errors import InputError
from ..ops.devices import send
from ..video.decoding import Video
from .base import Extractor, precision

_MAX_DECODERS = 16
_BATCHES_AHEAD = 3


class Extracted(NamedTuple):
    rows: np.ndarray
    duration: float


@dataclasses.dataclass(eq=False)
class _Job:
    """A video on its way. `decoded` counts its rows, of which `rows` holds those that the model has done."""

    path: Path
    duration: float = 0.0
    decoded: int = 0
    error: Exception | None = None
    rows: list[np.ndarray] = dataclasses.field(default_factory=list)

    def result(self) -> Extracted | InputError:
        if self.error is None:
            return Extracted(np.stack(self.rows), self.duration)
        if isinstance(self.error, InputError):
            return self.error
        raise self.error


class _Row(NamedTuple):
    job: _Job
    inputs: Any


def _decoded(extractor: Extractor, paths: list[Path], ahead: int) -> Generator[_Row | _Job]:
    """The videos' rows as they come. After a video's last comes its job."""
    made: queue.Queue[_Row | _Job] = queue.Queue(ahead)
    stopped = threading.Event()

    def decode(job: _Job) -> None:
        try:
            video = Video(job.path)
            for images in video.rows(extractor.seconds, extractor.frames):
                if stopped.is_set():
                    break
                job.decoded += 1
                made.put(_Row(job, extractor.preprocess(images)))
            job.duration = video.duration
        except Exception as error:  # the main thread raises what is not the video's fault
            job.error = error
        made.put(job)

    # Each decoder has threads of its own too.
    with ThreadPoolExecutor(min(max(2, (os.cpu_count() or 1) // 2), _MAX_DECODERS)) as pool:
        tasks, unfinished = [pool.submit(decode, _Job(path)) for path in paths], len(paths)
        try:
            while unfinished:
                item = made.get()
                unfinished -= isinstance(item, _Job)
                yield item
        finally:
            stopped.set()
            unfinished -= sum(task.cancel() for task in tasks)
            while unfinished:
                unfinished -= isinstance(made.get(), _Job)


def _shapes(inputs: Any) -> list:
    return [tensor.shape for tensor in (inputs.values() if isinstance(inputs, dict) else [inputs])]


@torch.no_grad()
def run(extractor: Extractor, batch: Any, device: torch.device) -> Tensor:
    """The rows of a batch from the host. A GPU is not waited for."""
    batch = apply_to(batch, torch.is_tensor, lambda tensor: send(tensor, device))
    with precision(device):
        return extractor(batch).float()


class _Batcher:
    """Gathers rows into batches. A GPU works on one while the next is gathered."""

    def __init__(self, extractor: Extractor, device: torch.device) -> None:
        self.extractor, self.device = extractor, device
        self.size = extractor.rows_at_once * (1 if device.type == "cpu" else 8)
        self.waiting: list[_Row] = []
        self.running: tuple[list[_Job], Tensor] | None = None

    def add(self, row: _Row) -> None:
        if self.waiting and _shapes(row.inputs) != _shapes(self.waiting[0].inputs):
            self.start()
        self.waiting.append(row)
        if len(self.waiting) == self.size:
            self.start()

    def start(self) -> None:
        jobs, batch = [row.job for row in self.waiting], default_collate([row.inputs for row in self.waiting])
        self.collect()
        self.waiting, self.running = [], (jobs, run(self.extractor, batch, self.device))

    def collect(self) -> None:
        if self.running:
            (jobs, rows), self.running = self.running, None
            for job, row in zip(jobs, rows.cpu().numpy(), strict=True):
                job.rows.append(row.copy())


def extract(
    extractor: Extractor, paths: Iterable[Path], device: str, on_row: Callable[[Path, float], None]
) -> Iterator[tuple[Path, Extracted | InputError]]:
    """One result for each video, as they finish. A broken one does not stop the rest.

    Args:
        on_row: Is told a video and how many of its seconds are done.
    """
    batcher = _Batcher(extractor, torch.device(device))
    ended: list[_Job] = []
    with contextlib.closing(_decoded(extractor, list(paths), _BATCHES_AHEAD * batcher.size)) as items:
        for item in items:
            if isinstance(item, _Row):
                batcher.add(item)
                on_row(item.job.path, len(item.job.rows) * extractor.seconds)
            else:
                ended.append(item)
            while ended and (ended[0].error or len(ended[0].rows) == ended[0].decoded):
                job = ended.pop(0)
                yield job.path, job.result()
    if batcher.waiting:
        batcher.start()
    batcher.collect()
    yield from ((job.path, job.result()) for job in ended)
