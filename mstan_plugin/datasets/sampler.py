"""Batches that need little padding."""

import itertools
import random
from collections.abc import Iterator

from mmengine.dataset import DefaultSampler
from torch.utils.data import BatchSampler

from ..registry import DATA_SAMPLERS

_POOLED_BATCHES = 6


@DATA_SAMPLERS.register_module()
class SimilarLengths(BatchSampler):
    """Deal each few batches' worth of shuffled videos out by length."""

    def __init__(self, sampler: DefaultSampler, batch_size: int) -> None:
        super().__init__(sampler, batch_size, drop_last=False)
        self.dataset = sampler.dataset

    def __iter__(self) -> Iterator[list[int]]:
        indices, size = iter(self.sampler), self.batch_size
        while pool := list(itertools.islice(indices, size * _POOLED_BATCHES)):
            pool.sort(key=lambda index: self.dataset.get_data_info(index)["sample"].duration)
            batches = [pool[i : i + size] for i in range(0, len(pool), size)]
            yield from random.sample(batches, len(batches))
