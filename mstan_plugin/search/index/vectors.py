"""The keys of feature rows at four bits a number, so that a thousand hours are scanned from memory.

Keys are coded in blocks. Each column of a block is one entry of a quantised embedding table: 16 steps between its
least and its most. A bag of a block's columns, weighted by a query's key, then sums to the products of its keys.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

BLOCK = 80  # keys
_ENTRY_BYTES = BLOCK // 2 + 4  # with its step and its least, in fp16
_BLOCKS_AT_ONCE = 128
_SLAB_BYTES = 16 << 20


def encode(keys: Tensor) -> bytes:
    """Keys (N, D) as blocks. The last key fills the last block."""
    keys = keys.float().cpu()
    blocks = torch.cat([keys, keys[-1:].expand(-len(keys) % BLOCK, -1)]).unflatten(0, (-1, BLOCK))
    return torch.ops.quantized.embedding_bag_4bit_prepack(blocks.mT.flatten(0, 1).contiguous()).numpy().tobytes()


class Codes(NamedTuple):
    """The coded keys of many videos, end to end. It never changes, so threads can share it.

    Attributes:
        slabs: Runs of blocks. Short videos lie together, so that they cost no more than long ones.
        places: The first key of each video, by its id in the index.
    """

    slabs: tuple[bytearray, ...] = ()
    places: dict[int, int] = {}  # noqa: RUF012  (never changed)
    size: int = 0

    def extended(self, videos: Iterable[tuple[int, bytes]], width: int) -> "Codes":
        """With further videos, each as its id and its blocks of keys that are `width` wide."""
        slabs = [*self.slabs[:-1], bytearray(*self.slabs[-1:])]
        places, size = dict(self.places), self.size
        for video, blocks in videos:
            if len(slabs[-1]) > _SLAB_BYTES:
                slabs.append(bytearray())
            slabs[-1] += blocks
            places[video] = size
            size += len(blocks) // (width * _ENTRY_BYTES) * BLOCK
        return Codes(tuple(slabs), places, size)

    def products(self, key: Tensor) -> np.ndarray:
        """(size,), nearly the product of a query's key (D,) and each of these."""
        weights = key.float().cpu().repeat(_BLOCKS_AT_ONCE)
        entries, parts = torch.arange(len(weights), dtype=torch.int32), [torch.empty(0)]
        for slab in filter(None, self.slabs):
            for table in torch.frombuffer(slab, dtype=torch.uint8).view(-1, _ENTRY_BYTES).split(len(weights)):
                own = entries[: len(table)]
                sums = torch.ops.quantized.embedding_bag_4bit_rowwise_offsets(
                    table, own, own[:: len(key)].contiguous(), per_sample_weights=weights[: len(table)]
                )
                parts.append(sums.flatten())
        return torch.cat(parts).numpy()
